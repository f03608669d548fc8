// Assets that hold only our own code, and so are the same for every construct in an app.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type BuildOptions, buildSync } from 'esbuild';
import { packageModule } from './inputs/package-files.ts';

const built = new Map<string, string>();
/** Also those whose filling failed. */
const made: string[] = [];

/** Fills a folder once in a process. `variant` tells apart the folders of one name. */
export function assetFolder(name: string, variant: unknown, fill: (folder: string) => void): string {
  const key = JSON.stringify([name, variant]);
  const earlier = built.get(key);
  if (earlier) return earlier;
  const folder = mkdtempSync(join(tmpdir(), `a2a-${name}-`));
  if (made.push(folder) === 1) process.once('exit', removeFolders);
  fill(folder);
  built.set(key, folder);
  return folder;
}

function removeFolders(): void {
  for (const folder of made) rmSync(folder, { recursive: true, force: true });
}

/** Bundles one of our handlers as the folder's `index.mjs`. */
export function bundleOwnHandler(module: string, folder: string, banner?: BuildOptions['banner']): void {
  buildSync({
    entryPoints: [packageModule(module)],
    outfile: join(folder, 'index.mjs'),
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node22',
    mainFields: ['module', 'main'],
    banner,
    logLevel: 'error',
  });
}
