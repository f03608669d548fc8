import { assetFolder, bundleOwnHandler } from './own-assets.ts';
import { addSandbox } from './sandbox-bundle.ts';

export const WORKSPACE_HANDLER = 'index.handler';
/** What the schedule sends. It repeats lambda/workspace/protocol.ts, which lib/ does not import. */
export const WORKSPACE_SWEEP_EVENT = { operation: 'sweep' } as const;
/** Covers the longest program, the wait for its lock and its commit. */
export const WORKSPACE_TIMEOUT_SECONDS = 690;
/** Holds the child's heap, Python's memory and a call's changes, and buys a whole CPU. */
export const SANDBOX_MEMORY_MIB = 2048;

/** Builds the workspace function's code, once in a process, and gives its folder. */
export function buildWorkspaceAsset({ sandbox }: { sandbox: boolean }): string {
  return assetFolder('workspace', sandbox, (folder) => {
    bundleOwnHandler('lambda/hosts/lambda/workspace', folder);
    if (sandbox) addSandbox(folder);
  });
}
