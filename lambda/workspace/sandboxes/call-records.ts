// What every kind of sandbox keeps of a call: its result, which is committed with its changes, and its cancel.
import { lstat, mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { asStored } from '../../core/record-format.ts';
import { type Changes, commit, finishCommits } from '../files/commit.ts';
import { type ContextFolder, plainPath, PRIVATE_FOLDER } from '../files/context-folder.ts';
import { freshStats, namesIn, readRecord, unlessMissing } from '../files/disk.ts';
import { dropAbandonedUploads } from '../files/files.ts';
import { type Lock, takeLock } from '../files/lock.ts';
import { claimRoom, confirmCommit } from '../files/quota.ts';
import type { Tally } from '../files/tally.ts';
import { untilErased } from '../files/until-erased.ts';
import { MARKER_FORMAT, workspaceFormat } from '../formats.ts';
import { checkFileSize, WorkspaceError } from '../limits.ts';
import type { InputOf, RunResult } from '../protocol.ts';

const RUN_FORMAT = workspaceFormat<{ result: RunResult }>('A record in the workspace', {
  readers: { 1: asStored },
});

const LOCK_PATIENCE_MS = 20_000;
/** Longer than any turn, so a call's record outlives every retry of it. */
const RECORD_LIFETIME_MS = 24 * 3_600_000;

export interface Accepted {
  result: RunResult;
  /** Absent when nothing of the call is kept. */
  changes?: Changes;
  tally?: Tally;
}

const recordOf = (callKey: string): string => `${PRIVATE_FOLDER}/calls/${plainPath(callKey)}`;

/** Runs `work` as the context's only call, on files that no crash has left half changed. */
export function underLock<Result>(
  folder: ContextFolder,
  signal: AbortSignal | undefined,
  work: (lock: Lock, signal: AbortSignal) => Promise<Result>,
): Promise<Result | 'busy'> {
  const locks = folder.privatePath('locks');
  return untilErased(folder, locks, async (erased) => {
    const stop = signal ? AbortSignal.any([signal, erased]) : erased;
    const lock = await takeLock(locks, LOCK_PATIENCE_MS, stop);
    if (!lock) return 'busy';
    try {
      await finishCommits(folder);
      return await work(lock, stop);
    } finally {
      await lock.release();
    }
  });
}

export async function recordedResult(folder: ContextFolder, callKey: string): Promise<RunResult | undefined> {
  // NFS may remember that the record was missing, and another instance may have made it since.
  await freshStats(folder.privatePath('calls'));
  return (await readRecord(join(folder.root, recordOf(callKey)), RUN_FORMAT))?.result;
}

export async function cancelRun(folder: ContextFolder, { callKey }: InputOf<'cancel'>): Promise<null> {
  await folder.create();
  await mkdir(folder.privatePath('calls'), { recursive: true });
  await writeFile(join(folder.root, `${recordOf(callKey)}.canceled`), MARKER_FORMAT.write({}));
  return null;
}

export async function isCanceled(folder: ContextFolder, callKey: string): Promise<boolean> {
  await freshStats(folder.privatePath('calls'));
  return Boolean(await freshStats(join(folder.root, `${recordOf(callKey)}.canceled`)));
}

export function asStopped({ output, cwd }: RunResult, stopped: string): RunResult {
  return { output, cwd, stopped };
}

/** Untrusted code made the changes, so they are checked like any tool's. A refusal stops the call. */
export async function accept(
  folder: ContextFolder,
  result: RunResult,
  changesOf: () => Changes,
): Promise<Accepted> {
  try {
    const changes = changesOf();
    const sizes = new Map<string, number>();
    for (const { path, content } of changes.written) {
      if (!path.startsWith(PRIVATE_FOLDER)) sizes.set(path, content?.length ?? 0);
      checkFileSize(path, content?.length ?? 0);
    }
    const tally = await claimRoom(folder, { written: sizes, removed: changes.removed });
    for (const parent of new Set([...changes.removed, ...sizes.keys()].map((path) => dirname(path))))
      await folder.locate(parent);
    return { result, changes, tally };
  } catch (error) {
    if (!(error instanceof WorkspaceError)) throw error;
    return { result: asStopped(result, error.message) };
  }
}

/** A repeat of the call then finds its result, its changes and `records`, or none of them. */
export async function commitCall(
  folder: ContextFolder,
  lock: Lock,
  callKey: string,
  { result, changes = { removed: [], written: [] }, tally }: Accepted,
  ...records: Changes['written']
): Promise<RunResult> {
  const record = { path: recordOf(callKey), content: RUN_FORMAT.write({ result }) };
  await commit(folder, lock, { ...changes, written: [...changes.written, record, ...records] });
  if (tally) await confirmCommit(folder, lock, tally);
  return result;
}

export async function dropLeftovers(folder: ContextFolder): Promise<void> {
  await Promise.all([dropOldRecords(folder), dropAbandonedUploads(folder)]);
}

/** Once in a record's lifetime, so that a call does not pay for all the calls before it. */
async function dropOldRecords(folder: ContextFolder): Promise<void> {
  const marker = folder.privatePath('pruned');
  const pruned = await freshStats(marker);
  if (pruned && Date.now() - pruned.mtimeMs < RECORD_LIFETIME_MS) return;
  const removals = (await namesIn(folder.privatePath('calls'))).map(async (name) => {
    const record = folder.privatePath('calls', name);
    const stats = await unlessMissing(lstat(record));
    if (stats && Date.now() - stats.mtimeMs > RECORD_LIFETIME_MS) await rm(record, { force: true });
  });
  await Promise.all(removals);
  await writeFile(marker, MARKER_FORMAT.write({}));
}
