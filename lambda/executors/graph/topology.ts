const MAX_NODES = 100;

export interface Link {
  from: string;
  to: string;
}

/** Refuses what is not a directed acyclic graph. `noun` is what the caller calls a node. */
export function checkTopology(ids: string[], links: Link[], noun = 'node'): void {
  if (ids.length === 0) throw new Error(`There must be at least one ${noun}.`);
  if (ids.length > MAX_NODES)
    throw new Error(`There are ${ids.length} ${noun}s, and the limit is ${MAX_NODES}.`);
  const next = new Map<string, string[]>();
  for (const id of ids) {
    if (next.has(id)) throw new Error(`Two ${noun}s have the id '${id}'.`);
    next.set(id, []);
  }
  for (const { from, to } of links) {
    const unknown = [from, to].find((id) => !next.has(id));
    if (unknown !== undefined) {
      throw new Error(
        `${from} -> ${to} names an unknown ${noun}, '${unknown}'. The ${noun}s are: ${ids.join(', ')}.`,
      );
    }
    next.get(from)?.push(to);
  }

  const cleared = new Set<string>();
  const visit = (id: string, path: string[]): void => {
    if (cleared.has(id)) return;
    if (path.includes(id)) {
      throw new Error(`The ${noun}s form a cycle: ${[...path.slice(path.indexOf(id)), id].join(' -> ')}.`);
    }
    for (const to of next.get(id) ?? []) visit(to, [...path, id]);
    cleared.add(id);
  };
  for (const id of ids) visit(id, []);
}
