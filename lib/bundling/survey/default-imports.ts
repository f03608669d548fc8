import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { manifestIn, type Package } from '../inputs/installed-packages.ts';

/**
 * In Node, the default import of compiled CommonJS is all of its exports. Code that was written for a bundler
 * expects the default export instead, and works only with the package's `module` build. Gives that build's path.
 */
export function buildForBundlers(
  importer: string,
  { name, root }: Package,
  main: string,
): string | undefined {
  const manifest = manifestIn(root);
  if (!manifest.module || manifest.exports) return undefined;
  const compiled = readFileSync(main, 'utf8');
  if (!compiled.includes('__esModule')) return undefined;

  const source = readFileSync(importer, 'utf8');
  const imports = source.matchAll(/\bimport\s+([\w$]+)\s*(?:,[^'"]*?)?\s*from\s*['"]([^'"]+)/g);
  const binding = [...imports].find(([, , specifier]) => specifier === name)?.[1];
  const uses = source.matchAll(/(?<![\w$.])([\w$]+)(?:\s*[(<]|\.([\w$]+))/g);
  const isExported = (member: string): boolean =>
    /exportStar|Object\.keys/.test(compiled) ||
    [`exports.${member}`, `"${member}"`, `${member}:`].some((form) => compiled.includes(form));
  const failsInNode = [...uses].some(
    ([, used, member]) => used === binding && member !== 'default' && !(member && isExported(member)),
  );
  return failsInNode ? join(root, manifest.module) : undefined;
}
