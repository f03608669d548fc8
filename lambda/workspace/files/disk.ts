import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { lstat, open, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { WorkspaceError } from '../limits.ts';
import { FORMAT } from '../protocol.ts';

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

export function encodeRecord(record: object): string {
  return JSON.stringify({ format: FORMAT, ...record });
}

export function checkFormat(format: number, subject: string): void {
  if (format <= FORMAT) return;
  throw new WorkspaceError(`${subject} has format ${format}, and this a2a-cdk reads ${FORMAT}. Upgrade it.`);
}

export async function readRecord<Fields>(path: string): Promise<Fields | undefined> {
  const text = await unlessMissing(readFile(path, 'utf8'));
  if (text === undefined) return undefined;
  const record = JSON.parse(text) as Fields & { format: number };
  checkFormat(record.format, 'A record in the workspace');
  return record;
}
