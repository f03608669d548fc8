import { existsSync, readdirSync, statSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, isAbsolute, join, normalize, relative, sep } from 'node:path';
import { build } from 'esbuild';
import { isWithin, packageName, projectOf } from '../inputs/installed-packages.ts';
import { filesAt, isPrivate } from '../inputs/list-files.ts';
import { UNKNOWN } from './path-values.ts';

interface Reached {
  files: string[];
  packages: string[];
}

/** What exists at the paths that a module builds, and what the scripts among that import. */
export async function reachedFrom(
  module: string,
  patterns: string[],
  strings: string[],
  loadsByName: boolean,
): Promise<Reached> {
  const found = patterns
    .flatMap((pattern) => matches(pattern, strings))
    .filter((path) => mayShip(module, path));
  // Such a module may load every script of a folder.
  const loadable = loadsByName ? found.flatMap((path) => filesAt(path, isPrivate)) : found;
  const imported = await Promise.all(loadable.filter((path) => /\.[cm]?[jt]s$/.test(path)).map(importsOf));
  return {
    files: [...found, ...imported.flatMap(({ files }) => files)],
    packages: imported.flatMap(({ packages }) => packages),
  };
}

/** What exists at a path. An unknown part may be any name that fits, or one of the module's strings. */
function matches(pattern: string, strings: string[]): string[] {
  const [start = '', ...others] = normalize(pattern).split(UNKNOWN);
  if (others.length === 0) return existsSync(start) ? [start] : [];
  const folder = start.slice(0, start.lastIndexOf(sep) + 1);
  if (!existsSync(folder) || !statSync(folder).isDirectory()) return [];
  const [prefix, suffix] = [start.slice(folder.length), others.at(-1)!];
  const named = strings
    .map((text) => normalize(start + text + suffix))
    .filter((path) => existsSync(path) && statSync(path).isFile());
  if (suffix.includes(sep) || prefix + suffix === '') return [folder, ...named];
  const fitting = readdirSync(folder).filter((name) => name.startsWith(prefix) && name.endsWith(suffix));
  return [...fitting.map((name) => join(folder, name)), ...named];
}

/** Not the module, a folder that holds it, the installed packages as a whole, or anything hidden such as `.env`. */
function mayShip(file: string, path: string): boolean {
  const parts = relative(dirname(file), path).split(sep);
  return (
    !isWithin(path, file) &&
    basename(path) !== 'node_modules' &&
    !parts.some((part) => /^\.(?!\.$)/.test(part))
  );
}

/** What Node needs to run a script, such as a worker thread's. A file that does not build is only data. */
async function importsOf(script: string): Promise<Reached> {
  const absWorkingDir = dirname(script);
  const options = { bundle: true, write: false, metafile: true, format: 'esm', platform: 'node' } as const;
  const inputs = await build({
    ...options,
    entryPoints: [script],
    absWorkingDir,
    packages: 'external',
    logLevel: 'silent',
  }).then(
    ({ metafile }) => metafile.inputs,
    () => ({}),
  );
  const external = Object.values(inputs)
    .flatMap(({ imports }) => imports)
    .filter(({ external, path }) => external && /^[@\w]/.test(path) && !isBuiltin(path) && !isAbsolute(path));
  // Its `type` says how Node reads a .js file.
  const manifest = join(projectOf(script), 'package.json');
  return {
    files: [...Object.keys(inputs).map((path) => join(absWorkingDir, path)), manifest].filter((path) =>
      existsSync(path),
    ),
    packages: external.map(({ path }) => packageName(path)),
  };
}
