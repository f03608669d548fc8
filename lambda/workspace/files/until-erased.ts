import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ERASED, WorkspaceError } from '../limits.ts';
import { type ContextFolder, USED_MARKER } from './context-folder.ts';
import { freshStats } from './disk.ts';

const POLL_MS = 500;

/**
 * Runs work that takes the lock in `locks`, and aborts its signal if the workspace is erased. Only that removes
 * `locks`, and with it the stage that the work would commit. The work then ends as a refusal, because its caller
 * would try again after a fault, in a new workspace.
 */
export async function untilErased<Result>(
  folder: ContextFolder,
  locks: string,
  work: (erased: AbortSignal) => Promise<Result>,
): Promise<Result> {
  await mkdir(locks, { recursive: true });
  const erased = new AbortController();
  async function look(): Promise<void> {
    await freshStats(folder.privatePath());
    if (!(await freshStats(locks))) erased.abort(new WorkspaceError(ERASED));
  }
  const watch = setInterval(() => void Promise.allSettled([look()]), POLL_MS);
  const [outcome] = await Promise.allSettled([work(erased.signal)]);
  clearInterval(watch);
  await Promise.allSettled([look()]);

  // A commit that was under way has made its folders again. A workspace with a marker is a new one.
  if (erased.signal.aborted && !(await freshStats(join(folder.root, USED_MARKER)))) await folder.erase();
  erased.signal.throwIfAborted();
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}
