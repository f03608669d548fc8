import { join } from 'node:path';
import { DAY_MS } from '../../core/clock.ts';
import { log } from '../../telemetry/log.ts';
import { USED_MARKER } from './context-folder.ts';
import { discard, freshStats, namesIn } from './disk.ts';

/** A context in use is marked only about once a day, and must outlast its session all the same. */
const MARGIN_DAYS = 2;
const PARALLEL_FOLDERS = 16;

export interface SweepReport {
  removed: number;
  failed: number;
  /** Folders that there was no time to look at. */
  unvisited: number;
}

/** Removes the workspaces that have been idle past their retention. Other things in `rootDir` are left alone. */
export async function sweep(
  rootDir: string,
  retentionDays: number,
  deadline = Infinity,
): Promise<SweepReport> {
  if (!(retentionDays > 0))
    throw new RangeError(`The retention is ${retentionDays} days, but must be positive.`);
  const idleSince = Date.now() - (retentionDays + MARGIN_DAYS) * DAY_MS;
  const names = await namesIn(rootDir);
  // A random start, so that sweeps which run out of time do not all miss the same folders.
  names.push(...names.splice(0, Math.floor(Math.random() * names.length)));
  const report = { removed: 0, failed: 0 };

  async function visit(name: string): Promise<void> {
    const used = await freshStats(join(rootDir, name, USED_MARKER));
    const leftOver = /^\.trash-[\da-f-]{36}$/.test(name);
    if (!leftOver && !(used && used.mtimeMs < idleSince)) return;
    await discard(join(rootDir, name), rootDir);
    report.removed++;
  }

  async function drain(): Promise<void> {
    while (names.length > 0 && Date.now() < deadline) {
      await visit(names.pop()!).catch((error: unknown) => {
        report.failed++;
        log.warn('Could not sweep a workspace.', { error });
      });
    }
  }

  await Promise.all(Array.from({ length: PARALLEL_FOLDERS }, drain));
  return { ...report, unvisited: names.length };
}
