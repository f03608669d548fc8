// Changes only the nodes that differ, so that a selection outlasts a stream.

/** Setting a text node's whole value would end a selection in it. */
function patchText(text: Text, wanted: string): void {
  const { data } = text;
  let same = 0;
  while (same < data.length && data[same] === wanted[same]) same++;
  text.replaceData(same, data.length - same, wanted.slice(same));
}

/** Makes the children of `parent` equal these. One that is null stays as it is. */
export function patch(parent: Node, wanted: (Node | null)[]): void {
  const nodes = [...parent.childNodes];
  for (const [index, next] of wanted.entries()) {
    const node = nodes[index];
    if (!next || node?.isEqualNode(next)) continue;
    if (!node) parent.appendChild(next);
    else if (node instanceof Text && next instanceof Text) patchText(node, next.data);
    else if (node.cloneNode().isEqualNode(next.cloneNode())) patch(node, [...next.childNodes]);
    else node.replaceWith(next);
  }
  for (const node of nodes.slice(wanted.length)) node.remove();
}

function pointAt(parent: Node, offset: number): [Node, number] {
  const walker = document.createTreeWalker(parent, NodeFilter.SHOW_TEXT);
  let left = offset;
  for (let node; (node = walker.nextNode() as Text | null); left -= node.length)
    if (left <= node.length) return [node, left];
  return [parent, parent.childNodes.length];
}

/** Markup that closes, as `**bold` does, gives its text new nodes. The same words are then selected there. */
export function keepingSelection(parent: HTMLElement, change: () => void): void {
  const selection = getSelection();
  const range = selection?.type === 'Range' ? selection.getRangeAt(0) : undefined;
  if (!range || !parent.contains(range.commonAncestorContainer)) return change();
  const before = new Range();
  before.setStart(parent, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const [start, selected] = [before.toString().length, range.toString()];
  change();
  // The marks before it have gone, so it can only have moved up.
  const found = range.toString() === selected ? -1 : parent.textContent.lastIndexOf(selected, start);
  if (found >= 0)
    selection?.setBaseAndExtent(...pointAt(parent, found), ...pointAt(parent, found + selected.length));
}
