import { createHash } from 'node:crypto';

/** What the names of a server's outputs start with. `path` is the server's in its stack, such as `Shop/Orders`. */
export function outputPrefix(path: string): string {
  return path.replace(/[^A-Za-z0-9]/g, '');
}

/** The prefix of a server whose usual names are taken. */
export function uniqueOutputPrefix(path: string): string {
  const hash = createHash('sha256').update(path.toLowerCase()).digest('hex');
  return outputPrefix(path) + hash.slice(0, 8).toUpperCase();
}
