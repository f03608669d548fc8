import { lstat, mkdir, open, rename, rm, truncate, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inOrder } from '../../core/in-order.ts';
import { checkFileSize, CHUNK_BYTES, WorkspaceError } from '../limits.ts';
import type { InputOf, ResultOf } from '../protocol.ts';
import { ALL_UPLOADS_FOLDER, type ContextFolder, plainPath, UPLOADS_FOLDER } from './context-folder.ts';
import { discard, errorCode, namesIn, unlessMissing } from './disk.ts';
import { claimRoom, uploadPathOf } from './quota.ts';

/** An upload gets a chunk every few seconds, so one this idle has lost its writer. */
const ABANDONED_MS = 10 * 60_000;

function namedPath(path: string): string {
  const plain = plainPath(path);
  if (!plain) throw new WorkspaceError('The path is empty: name a file or folder in the workspace.');
  return plain;
}

export async function readChunk(folder: ContextFolder, input: InputOf<'read'>): Promise<ResultOf<'read'>> {
  const path = namedPath(input.path);
  const file = await unlessMissing(open(await folder.locate(path)));
  if (!file) return null;
  try {
    const stats = await file.stat();
    if (stats.isDirectory()) throw new WorkspaceError(`${JSON.stringify(path)} is a folder, not a file.`);
    checkFileSize(path, stats.size);
    const range = { start: input.offset, end: input.offset + CHUNK_BYTES - 1, autoClose: false };
    const chunk = Buffer.concat(await file.createReadStream(range).toArray());
    return { base64: chunk.toString('base64'), size: stats.size, version: `${stats.ino}-${stats.mtimeMs}` };
  } finally {
    await file.close();
  }
}

export async function writeChunk(folder: ContextFolder, input: InputOf<'write'>): Promise<ResultOf<'write'>> {
  const { uploadId, offset, size } = input;
  const path = namedPath(input.path);
  checkFileSize(path, size);
  const target = await folder.locate(path);
  const uploadPath = uploadPathOf(plainPath(uploadId), path);
  const upload = join(folder.root, uploadPath);
  const chunk = Buffer.from(input.base64, 'base64');

  // One at a time in a process, so that a burst of writes does not race for the tally.
  if (offset === 0)
    await unlessMissing(
      inOrder(`room ${folder.root}`, undefined, () => reserve(folder, uploadPath, path, size)),
    );
  // No truncation: a repeated chunk writes the same bytes to the same place.
  const file = await unlessMissing(open(upload, 'r+'));
  if (!file) return 'lost';
  try {
    try {
      for (let done = 0; done < chunk.length;) {
        done += (await file.write(chunk, done, chunk.length - done, offset + done)).bytesWritten;
      }
      await file.datasync();
    } finally {
      await file.close();
    }
    if (offset + chunk.length >= size) {
      await mkdir(dirname(target), { recursive: true });
      await rename(upload, target);
    }
    return 'stored';
  } catch (error) {
    await rm(upload, { force: true });
    const code = errorCode(error);
    if (code === 'ENOENT') return 'lost';
    if (code === 'EISDIR') throw new WorkspaceError(`${JSON.stringify(path)} is a folder, not a file.`);
    if (code === 'ENOTDIR' || code === 'EEXIST') {
      throw new WorkspaceError(`${JSON.stringify(path)} lies beneath a file, not a folder.`);
    }
    throw error;
  }
}

/** The upload has its full size before it is claimed, so a count that misses the claim finds the file. */
async function reserve(folder: ContextFolder, upload: string, path: string, size: number): Promise<void> {
  await Promise.all([folder.create(), dropAbandonedUploads(folder)]);
  const location = join(folder.root, upload);
  try {
    await writeFile(location, '', { flag: 'a', mode: 0o644 });
    await truncate(location, size);
    await claimRoom(folder, { written: new Map([[path, size]]), removed: [], upload });
  } catch (error) {
    await rm(location, { force: true });
    throw error;
  }
}

export async function dropAbandonedUploads(folder: ContextFolder): Promise<void> {
  const listings = [ALL_UPLOADS_FOLDER, UPLOADS_FOLDER].map(async (parent) =>
    (await namesIn(join(folder.root, parent))).map((name) => `${parent}/${name}`),
  );
  for (const path of (await Promise.all(listings)).flat()) {
    if (path === UPLOADS_FOLDER) continue;
    const upload = join(folder.root, path);
    const stats = await unlessMissing(lstat(upload));
    if (stats && Date.now() - stats.ctimeMs > ABANDONED_MS)
      await rm(upload, { recursive: true, force: true });
  }
}

export async function listFiles(folder: ContextFolder, input: InputOf<'list'>): Promise<ResultOf<'list'>> {
  const parent = plainPath(input.path);
  await folder.locate(parent);
  return (await folder.entries(parent))
    .flatMap(({ path, stats }) => (stats.isFile() ? { path, size: stats.size } : []))
    .sort((left, right) => (left.path < right.path ? -1 : 1));
}

export async function removePath(folder: ContextFolder, input: InputOf<'remove'>): Promise<null> {
  const target = await folder.locate(namedPath(input.path));
  // Release 0.1.0 clears an idle uploads folder away, and the discard then moves nothing.
  while (await unlessMissing(lstat(target))) {
    await folder.create();
    await discard(target, join(folder.root, UPLOADS_FOLDER));
  }
  return null;
}
