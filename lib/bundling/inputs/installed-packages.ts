import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

export interface Manifest {
  version?: string;
  main?: string;
  module?: string;
  exports?: unknown;
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
  os?: string | string[];
  cpu?: string | string[];
  libc?: string | string[];
}

export interface Package {
  /** What it is imported as, which is the name of its folder. */
  readonly name: string;
  readonly root: string;
}

export interface Need extends Package {
  /** Whether the code that loads it is expected to do without it. */
  readonly optional: boolean;
}

/** With forward slashes, so that it is the same on every machine and can stand in code. */
export function pathFrom(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, '/');
}

export function isWithin(folder: string, path: string): boolean {
  return join(path, sep).startsWith(join(folder, sep));
}

/** The folder, then each one above it. */
export function upFrom(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...upFrom(dirname(folder))];
}

/** The nearest folder with a package.json, else the file's own. */
export function projectOf(file: string): string {
  return upFrom(dirname(file)).find((folder) => existsSync(join(folder, 'package.json'))) ?? dirname(file);
}

export function manifestIn(root: string): Manifest {
  const path = join(root, 'package.json');
  return existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8').trim()) as Manifest) : {};
}

export function packageName(specifier: string): string {
  return specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
}

/** The package in node_modules that holds this file. */
export function packageOf(file: string): Package | undefined {
  const [, root, name] = /^(.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+))[\\/]/.exec(file) ?? [];
  return root && name ? { root, name: name.replace('\\', '/') } : undefined;
}

/** The package that Node finds under this name from a folder. */
export function findPackage(name: string, from: string): Package | undefined {
  const path = upFrom(from)
    .map((folder) => join(folder, 'node_modules', name))
    .find(existsSync);
  return path ? { name, root: realpathSync(path) } : undefined;
}

export function declaredNames(manifest: Manifest): string[] {
  const { dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } = manifest;
  return Object.keys({
    ...dependencies,
    ...optionalDependencies,
    ...peerDependencies,
    ...peerDependenciesMeta,
  });
}

export function requires(manifest: Manifest, name: string): boolean {
  if (manifest.optionalDependencies?.[name] !== undefined) return false;
  if (manifest.dependencies?.[name] !== undefined) return true;
  return manifest.peerDependencies?.[name] !== undefined && !manifest.peerDependenciesMeta?.[name]?.optional;
}

/** The installed packages that a package declares, or that it was `seen` to import. */
export function needsOf({ root }: Package, seen: Iterable<string> = []): Need[] {
  const manifest = manifestIn(root);
  return [...new Set([...declaredNames(manifest), ...seen])].sort().flatMap((name) => {
    const found = name === 'a2a-cdk' ? undefined : findPackage(name, root);
    return found ? { ...found, optional: !requires(manifest, name) } : [];
  });
}

/** Whether a list such as `externalModules` covers an import. As in esbuild, an entry may hold one `*`. */
export function isListed(list: string[], specifier: string): boolean {
  return list.some((entry) => {
    const [start = '', end] = entry.split('*');
    return end === undefined
      ? specifier === entry || specifier.startsWith(`${entry}/`)
      : specifier.startsWith(start) && specifier.endsWith(end);
  });
}
