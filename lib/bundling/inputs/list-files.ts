import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';

/** What a folder of the user's own holds beside its content: secrets, installs and builds. */
export function isPrivate(path: string): boolean {
  return /^(\.|node_modules$|cdk\.out$)/.test(basename(path));
}

/** The file at this path, or those under it, through links. */
export function filesAt(
  path: string,
  skip: (path: string) => boolean = () => false,
  above: string[] = [],
): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.isFile() ? [path] : [];
  const real = realpathSync(path);
  if (above.includes(real)) return [];
  return readdirSync(path)
    .sort()
    .map((name) => join(path, name))
    .flatMap((child) => (skip(child) ? [] : filesAt(child, skip, [...above, real])));
}
