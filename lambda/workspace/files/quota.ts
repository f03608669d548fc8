// The tally bounds a workspace's use from above. The folder is walked only when that bound shows no room, or is void.
import { basename, dirname, join } from 'node:path';
import { inMib, MAX_ENTRIES, WorkspaceError } from '../limits.ts';
import { ALL_UPLOADS_FOLDER, type ContextFolder, UPLOADS_FOLDER } from './context-folder.ts';
import { type Found, freshStats, walk } from './disk.ts';
import type { Lock } from './lock.ts';
import { type Tally, updateTally } from './tally.ts';

/** Each path's size. A folder's is 0. */
type Sizes = Map<string, number>;
type Times = Pick<Tally, 'uploadsTime' | 'commitsTime'>;

interface Change {
  written: Sizes;
  removed: string[];
  /** Holds the bytes of this very change, which must not count twice. */
  upload?: string;
}

/** The name tells a count how many entries the upload may become, with its folders. */
export function uploadPathOf(uploadId: string, target: string): string {
  return `${UPLOADS_FOLDER}/${target.split('/').length}_${uploadId}`;
}

/**
 * Refuses a change that would grow the workspace past its quota. Uploads under way count, so writers that race see
 * each other. One that shrinks a full workspace is allowed. Resolves to a tally that covers the change, if any does.
 */
export async function claimRoom(folder: ContextFolder, change: Change): Promise<Tally | undefined> {
  const added = withFolders(change.written);
  const claim = { bytes: bytesIn(added), entries: added.size };
  await freshStats(folder.privatePath());
  const tally = await updateTally(folder, (earlier) => ({
    ...earlier,
    claimedBytes: earlier.claimedBytes + claim.bytes,
    claimedEntries: earlier.claimedEntries + claim.entries,
  }));
  const { uploadsTime, commitsTime } = await timesOf(folder);
  const surelyFits =
    uploadsTime === tally.uploadsTime &&
    commitsTime === tally.commitsTime &&
    tally.offsetBytes + tally.claimedBytes <= folder.quotaBytes &&
    tally.offsetEntries + tally.claimedEntries <= MAX_ENTRIES;
  if (surelyFits) return tally;

  const { sizes, entriesToCome, times } = await count(folder, change.upload);
  const counted =
    times &&
    (await updateTally(folder, (latest) => ({
      ...latest,
      ...times,
      offsetBytes: bytesIn(sizes) + claim.bytes - tally.claimedBytes,
      offsetEntries: sizes.size + entriesToCome + claim.entries - tally.claimedEntries,
    })));
  checkRoom(sizes, added, change.removed, folder.quotaBytes);
  return counted;
}

/** A commit voids the tally, as it must if its maker dies. One whose claim is still in the tally restores it. */
export async function confirmCommit(folder: ContextFolder, lock: Lock, claimed: Tally): Promise<void> {
  const { commitsTime } = await timesOf(folder);
  // After a takeover, that time may be of another's commit.
  if (!(await freshStats(dirname(lock.stage)))) return;
  await updateTally(folder, (tally) =>
    tally.offsetBytes === claimed.offsetBytes && tally.offsetEntries === claimed.offsetEntries
      ? { ...tally, commitsTime }
      : tally,
  );
}

/** Release 0.1.0 keeps no tally, but each of its changes passes through one of these folders, and so moves its time. */
async function timesOf(folder: ContextFolder): Promise<Times> {
  const [uploads, commits] = await Promise.all([
    freshStats(join(folder.root, ALL_UPLOADS_FOLDER)),
    freshStats(folder.privatePath('commits')),
  ]);
  return { uploadsTime: uploads?.mtimeMs ?? 0, commitsTime: commits?.mtimeMs ?? 0 };
}

/** Gives `times` only if every change that the count missed will be claimed, or will move them. */
async function count(
  folder: ContextFolder,
  ownUpload: string | undefined,
): Promise<{ sizes: Sizes; entriesToCome: number; times?: Times }> {
  const now = await folder.fileSystemTime();
  const times = await timesOf(folder);
  // Uploads come first: one that lands between the two walks is then counted twice, and never missed.
  const uploads = (await walk(folder.root, ALL_UPLOADS_FOLDER)).filter(
    ({ path }) => path !== UPLOADS_FOLDER && path !== ownUpload,
  );
  const found = [...uploads, ...(await folder.entries())];
  // A second change within one tick of the clock would leave a time as it is.
  const settled = Math.max(times.uploadsTime, times.commitsTime) < now;
  const allClaimed = uploads.every(({ path }) => path.startsWith(`${UPLOADS_FOLDER}/`));
  return {
    sizes: new Map(found.map(({ path, stats }) => [path, stats.isFile() ? stats.size : 0])),
    entriesToCome: uploads.reduce((sum, upload) => sum + foldersAbove(upload), 0),
    times: settled && allClaimed ? times : undefined,
  };
}

function foldersAbove(upload: Found): number {
  return Number(/^(\d{1,3})_/.exec(basename(upload.path))?.[1] ?? 1) - 1;
}

function checkRoom(before: Sizes, added: Sizes, removed: string[], quotaBytes: number): void {
  const after = new Map(before);
  for (const path of removed) after.delete(path);
  for (const [path, size] of added) after.set(path, size);
  if (bytesIn(after) > Math.max(quotaBytes, bytesIn(before))) {
    throw new WorkspaceError(
      `The workspace is full: this needs ${inMib(bytesIn(after))} and the quota is ${inMib(quotaBytes)}. Remove some files.`,
    );
  }
  if (after.size > Math.max(MAX_ENTRIES, before.size)) {
    throw new WorkspaceError(`The workspace is full: it holds at most ${MAX_ENTRIES} files and folders.`);
  }
}

function withFolders(written: Sizes): Sizes {
  const sizes = new Map(written);
  for (const path of written.keys())
    for (const slash of path.matchAll(/\//g)) sizes.set(path.slice(0, slash.index), 0);
  return sizes;
}

function bytesIn(sizes: Sizes): number {
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}
