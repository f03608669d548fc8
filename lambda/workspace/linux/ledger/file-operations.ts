// Moves files between a workspace and its Linux sandbox, many at a time.
import { constants, type Stats } from 'node:fs';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Changes, inBatches } from '../../files/commit.ts';
import { type ContextFolder, plainPath } from '../../files/context-folder.ts';
import { errorCode, freshStats, unlessMissing } from '../../files/disk.ts';
import type { Lock } from '../../files/lock.ts';
import { WorkspaceError } from '../../limits.ts';
import type { CallChanges, Entry, Piece } from '../../linux-protocol.ts';
import { type InputOf, type ResultOf, SHELL_FOLDER } from '../../protocol.ts';
import { LINUX_FOLDER } from './ledger.ts';

/** All that a sandbox gets of a workspace, by the name that it has there. */
const HOMES = new Map([
  ['work', SHELL_FOLDER],
  ['state', 'repl/linux'],
]);

/** A file is replaced whole and never edited, so this changes with its content. A rename keeps it. */
const versionOf = ({ ino, mtimeMs, size }: Stats): string => `${ino}-${mtimeMs}-${size}`;

const stagesOf = (folder: ContextFolder): string => join(folder.root, LINUX_FOLDER, 'stages');

function inWorkspace(path: string): string {
  const [top = '', ...names] = path.split('/');
  const home = HOMES.get(top);
  const plain = home && plainPath([home, ...names].join('/'));
  if (plain?.startsWith(`${home}/`)) return plain;
  throw new WorkspaceError(
    `The path ${JSON.stringify(path.slice(0, 200))} is outside the sandbox's folders.`,
  );
}

export async function listEntries(folder: ContextFolder): Promise<Entry[]> {
  const listings = [...HOMES].map(async ([top, home]) => {
    await folder.locate(home);
    return (await folder.entries(home)).map(({ path, stats }) => ({
      path: top + path.slice(home.length),
      ...(stats.isFile() && {
        size: stats.size,
        executable: (stats.mode & 0o100) !== 0,
        version: versionOf(stats),
      }),
    }));
  });
  return (await Promise.all(listings)).flat();
}

export async function readRanges(
  folder: ContextFolder,
  { ranges }: InputOf<'readRanges'>,
): Promise<ResultOf<'readRanges'>> {
  const contents = new Map<number, string>();
  await inBatches([...ranges.entries()], async ([index, { path, offset, length, version }]) => {
    // A link on the way leads to another file, which has another version.
    const file = await unlessMissing(open(join(folder.root, inWorkspace(path)), constants.O_NONBLOCK));
    try {
      if (!file || versionOf(await file.stat()) !== version) return;
      const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, offset);
      if (bytesRead === length) contents.set(index, buffer.toString('base64'));
    } finally {
      await file?.close();
    }
  });
  return contents.size === ranges.length ? ranges.map((_, index) => contents.get(index)!) : 'stale';
}

/** It makes no folder above its own, which would outlast an erasure. */
export async function stagePieces(
  folder: ContextFolder,
  { stageId, isFirst, pieces }: InputOf<'stagePieces'>,
): Promise<ResultOf<'stagePieces'>> {
  const stage = join(stagesOf(folder), plainPath(stageId));
  try {
    for (const path of isFirst ? [stagesOf(folder), stage] : []) await mkdir(path).catch(unlessPresent);
    await freshStats(stagesOf(folder));
    await writePieces(stage, pieces);
    return 'staged';
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return 'stale';
    throw error;
  }
}

export function clearStages(folder: ContextFolder): Promise<void> {
  return rm(stagesOf(folder), { recursive: true, force: true, maxRetries: 2 });
}

/** Brings a call's files into the lock's stage. Resolves to undefined if some were lost, and must be sent again. */
export async function takeStaged(
  folder: ContextFolder,
  lock: Lock,
  { removed, written, stageId, pieces }: CallChanges,
): Promise<{ changes: () => Changes; versions: [string, string][] } | undefined> {
  const stage = join(lock.stage, 'sent');
  if (!stageId) await mkdir(stage);
  else {
    await freshStats(stagesOf(folder));
    await unlessMissing(rename(join(stagesOf(folder), plainPath(stageId)), stage));
    if (!(await freshStats(stage))) return undefined;
  }
  await writePieces(stage, pieces);

  const files = [...written.entries()].filter(([, { size }]) => size !== undefined);
  const versions: [string, string][] = [];
  await inBatches(files, async ([index, { path, size }]) => {
    const stats = await freshStats(join(stage, String(index)));
    if (stats && stats.size === size) versions.push([path, versionOf(stats)]);
  });
  if (versions.length < files.length) return undefined;

  const changes = (): Changes => ({
    removed: removed.map(inWorkspace),
    written: written.map(({ path, size, executable }, index) => ({
      path: inWorkspace(path),
      content: size === undefined ? undefined : { staged: join(stage, String(index)), length: size },
      executable,
    })),
  });
  return { changes, versions };
}

/** No truncation: a repeated piece writes the same bytes to the same place. */
function writePieces(stage: string, pieces: Piece[]): Promise<void> {
  return inBatches(pieces, async ({ index, offset, base64 }) => {
    const file = await open(join(stage, String(Number(index))), constants.O_WRONLY | constants.O_CREAT);
    await pipeline([Buffer.from(base64, 'base64')], file.createWriteStream({ start: offset }));
  });
}

function unlessPresent(error: unknown): void {
  if (errorCode(error) !== 'EEXIST') throw error;
}
