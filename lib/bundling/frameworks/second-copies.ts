import { resolve } from 'node:path';
import type { Metafile } from 'esbuild';
import { needsOf, packageOf } from '../inputs/installed-packages.ts';
import { type Adapter, packagesOf } from './frameworks.ts';

/** Warns of each package of a framework that the agent would load twice. An adapter can hook only one copy. */
export function secondCopies(
  adapters: Adapter[],
  project: string,
  inputs: Metafile['inputs'],
  unbundled: Set<string>,
): string[] {
  if (adapters.length === 0) return [];
  const bundled = Object.entries(inputs).flatMap(([path, { format }]) => {
    const owner = packageOf(resolve(project, path));
    return owner && format ? { ...owner, place: owner.root + (format === 'cjs' ? ' by require' : '') } : [];
  });
  const folders = [...unbundled]
    .flatMap((root) => [packageOf(`${root}/`) ?? [], needsOf({ name: '', root })].flat())
    .map((each) => ({ ...each, place: `${each.root} as a folder` }));

  return adapters.flatMap((adapter) =>
    packagesOf(adapter).flatMap((name) => {
      const copies = [...bundled, ...folders].filter((each) => each.name === name);
      const places = [...new Set(copies.map(({ place }) => place))].sort();
      if (places.length < 2) return [];
      return `The agent loads ${name} more than once: from ${places.join(', and from ')}. a2a-cdk/${adapter} works with one copy, and may be unable to journal what another does. See "npm ls ${name}".`;
    }),
  );
}
