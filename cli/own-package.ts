import { existsSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';

/** '.ts' when run from source, '.js' when run from dist. */
export const CODE_EXTENSION = extname(import.meta.filename);

/** The folder that holds cli/ and lambda/. */
export const CODE_ROOT = join(import.meta.dirname, '..');

export const PACKAGE_ROOT = existsSync(join(CODE_ROOT, 'package.json')) ? CODE_ROOT : join(CODE_ROOT, '..');

interface Manifest {
  version: string;
  files: string[];
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
  peerDependencies: Record<string, string>;
}

export function ownManifest(): Manifest {
  return JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as Manifest;
}
