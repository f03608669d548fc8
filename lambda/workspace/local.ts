import { resolve } from 'node:path';
import { StoreUnavailable } from '../core/errors.ts';
import { type SandboxWorkspace, workspaceClient } from './client.ts';
import { quotaFromEnvironment } from './limits.ts';

/** Where this process keeps workspaces, for a sandbox to stay out of. */
export const workspaceRoots = new Set<string>();

const DISK_FAULTS = new Set(['ENOSPC', 'EDQUOT', 'EIO']);

/**
 * Workspaces in folders under `rootDir`, served by the code that the workspace function runs.
 * `assertInPlace` throws when a missing folder would not mean a missing file.
 */
export function localWorkspaces(
  rootDir: string,
  quotaBytes = quotaFromEnvironment(),
  assertInPlace = (): void => {},
): (contextKey: string) => SandboxWorkspace {
  const root = resolve(rootDir);
  const unavailable = (cause: unknown): Error =>
    new StoreUnavailable('Could not use the workspace.', { cause });
  const checkPlace = (): void => {
    try {
      assertInPlace();
    } catch (cause) {
      throw unavailable(cause);
    }
  };
  return (contextKey) =>
    workspaceClient(contextKey, async (request, signal) => {
      const { serveRequest } = await import('./operations.ts');
      workspaceRoots.add(root);
      checkPlace();
      try {
        return await serveRequest({ root, quotaBytes }, request, signal);
      } catch (error) {
        throw DISK_FAULTS.has((error as NodeJS.ErrnoException).code ?? '') ? unavailable(error) : error;
      } finally {
        checkPlace();
      }
    });
}
