import { readdir, rm, rmdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { DAY_MS } from '../core/clock.ts';
import { log } from '../telemetry/log.ts';

const SWEEP_EVERY_MS = 6 * 3_600_000;
/** As with the bucket's rules on AWS, a file outlives every task that can name it. */
const MARGIN_DAYS = 2;
const STORED_NAME = /^[\da-f]{16,}$/;

type Sweep = (signal: AbortSignal) => Promise<unknown>;

/**
 * Runs the sweeps in order, now and then every six hours. One that fails does not hold up the others.
 * Returns a function that stops, and waits for a sweep under way.
 */
export function startSweeping(...sweeps: Sweep[]): () => Promise<void> {
  const stop = new AbortController();
  let last: Promise<unknown> = Promise.resolve();
  function next(): void {
    for (const sweep of sweeps) {
      last = last
        .then(() => stop.signal.aborted || sweep(stop.signal))
        .catch((error: unknown) => {
          if (!stop.signal.aborted) log.warn('Could not remove expired data.', { error });
        });
    }
  }
  next();
  const timer = setInterval(next, SWEEP_EVERY_MS).unref();
  return async () => {
    clearInterval(timer);
    stop.abort();
    await last;
  };
}

/** No task can still need what was last written before this time. */
export function unusedSince(retentionDays: number): number {
  return Date.now() - (retentionDays + MARGIN_DAYS) * DAY_MS;
}

/** Removes files past their retention, only from folders that a store named: the data folder may hold a user's own. */
export async function sweepFiles(root: string, retentionDays: number, signal: AbortSignal): Promise<void> {
  const writtenBefore = unusedSince(retentionDays);

  async function visit(path: string): Promise<void> {
    signal.throwIfAborted();
    const stats = await stat(path).catch(unless('ENOENT'));
    if (!stats) return;
    const old = stats.mtimeMs < writtenBefore;
    if (!stats.isDirectory()) return old ? rm(path, { force: true }) : undefined;
    for (const name of await readdir(path)) await visit(join(path, name));
    // A recent folder may be about to get its first file.
    if (old) await rmdir(path).catch(unless('ENOTEMPTY'));
  }

  const names = (await readdir(root).catch(unless('ENOENT'))) ?? [];
  for (const name of names) if (STORED_NAME.test(name)) await visit(join(root, name));
}

function unless(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
  };
}
