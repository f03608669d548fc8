// Every node on the page is made here, and a string only ever becomes a text node.
export type Child = Node | string | false | undefined;

type Tags = HTMLElementTagNameMap;
type Properties<Tag extends keyof Tags> = Partial<Omit<Tags[Tag], 'innerHTML' | 'outerHTML'>>;

/** A string in place of the properties is the class. */
export function h<Tag extends keyof Tags>(
  tag: Tag,
  properties: string | Properties<Tag>,
  ...children: Child[]
): Tags[Tag] {
  const node = document.createElement(tag);
  Object.assign(node, typeof properties === 'string' ? { className: properties } : properties);
  node.append(...children.filter((child) => child !== false && child !== undefined));
  return node;
}

export function button(label: string, onclick: () => void, more: Properties<'button'> = {}): HTMLElement {
  return h('button', { type: 'button', onclick, ...more }, label);
}

export function byId<Type extends HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

/** A live region reads its text out again whenever that is set. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

/** The key must change whenever the node would look different, unless `update` sees to that. */
export type Block = [key: string, make: () => HTMLElement, update?: (node: HTMLElement) => void];

const shown = new WeakMap<HTMLElement, Map<string, HTMLElement>>();

/** Leaves unchanged blocks alone, so that focus, selections and open details outlast each update. */
export function show(parent: HTMLElement, blocks: Block[]): void {
  const before = shown.get(parent);
  const nodes = new Map(blocks.map(([key, make]) => [key, before?.get(key) ?? make()]));
  const focused = document.activeElement;
  for (const [key, node] of before ?? []) if (!nodes.has(key)) node.remove();
  [...nodes.values()].forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
  shown.set(parent, nodes);
  for (const [key, , update] of blocks) update?.(nodes.get(key)!);

  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    const successor = focused.isConnected ? focused : document.getElementById(focused.id);
    successor?.focus({ preventScroll: true });
  }
}

export function facts(rows: [name: string, value: Child][]): HTMLElement {
  return h(
    'dl',
    'facts',
    ...rows.flatMap(([name, value]) => (value ? [h('dt', {}, name), h('dd', {}, value)] : [])),
  );
}
