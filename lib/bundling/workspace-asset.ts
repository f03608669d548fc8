import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { packageModule } from './inputs/package-files.ts';
import { addSandbox } from './sandbox-bundle.ts';

export const WORKSPACE_HANDLER = 'index.handler';
/** What the schedule sends. It repeats lambda/workspace/protocol.ts, which lib/ does not import. */
export const WORKSPACE_SWEEP_EVENT = { operation: 'sweep' } as const;
/** Covers the longest program, the wait for its lock and its commit. */
export const WORKSPACE_TIMEOUT_SECONDS = 690;
/** Holds the child's heap, Python's memory and a call's changes, and buys a whole CPU. */
export const SANDBOX_MEMORY_MIB = 2048;

const built = new Map<boolean, string>();

/** Builds the workspace function's code, once in a process, and gives its folder. */
export function buildWorkspaceAsset({ sandbox }: { sandbox: boolean }): string {
  const earlier = built.get(sandbox);
  if (earlier) return earlier;

  const folder = mkdtempSync(join(tmpdir(), 'a2a-workspace-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  buildSync({
    entryPoints: [packageModule('lambda/hosts/lambda/workspace')],
    outfile: join(folder, 'index.mjs'),
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node22',
    mainFields: ['module', 'main'],
    logLevel: 'error',
  });
  if (sandbox) addSandbox(folder);
  built.set(sandbox, folder);
  return folder;
}
