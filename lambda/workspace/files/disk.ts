import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { lstat, open, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { RecordFormat } from '../../core/record-format.ts';

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export async function unlessMissing<Result>(work: Promise<Result>): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** NFS answers `stat` from a cache, but asks the server on `open`. For a folder, that renews its names too. */
export async function freshStats(path: string): Promise<Stats | undefined> {
  const handle = await unlessMissing(open(path));
  try {
    return await handle?.stat();
  } catch (error) {
    // Another host removed it after it was opened.
    if (errorCode(error) === 'ESTALE') return undefined;
    throw error;
  } finally {
    await handle?.close();
  }
}

export async function namesIn(folder: string): Promise<string[]> {
  return (await unlessMissing(readdir(folder))) ?? [];
}

export interface Found {
  path: string;
  stats: Stats;
}

/** Every file and folder beneath `root/folder`, with paths from `root`. Links are left out. */
export async function walk(root: string, folder: string, except?: string): Promise<Found[]> {
  const branches = (await namesIn(join(root, folder))).map(async (name) => {
    const path = folder ? `${folder}/${name}` : name;
    if (path === except) return [];
    const stats = await unlessMissing(lstat(join(root, path)));
    if (stats?.isDirectory()) return [{ path, stats }, ...(await walk(root, path))];
    return stats?.isFile() ? [{ path, stats }] : [];
  });
  return (await Promise.all(branches)).flat();
}

/** Takes a folder away in one step, so that nobody finds or uses half of it. */
export async function discard(path: string, trashFolder: string): Promise<void> {
  const trash = join(trashFolder, `.trash-${randomUUID()}`);
  await unlessMissing(rename(path, trash));
  await rm(trash, { recursive: true, force: true, maxRetries: 2 });
}

export async function readRecord<Shape>(
  path: string,
  format: RecordFormat<Shape>,
): Promise<Shape | undefined> {
  const text = await unlessMissing(readFile(path, 'utf8'));
  return text === undefined ? undefined : format.open(JSON.parse(text) as object);
}
