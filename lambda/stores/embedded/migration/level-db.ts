import { readdir, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { DataFolderBusy } from '../database/errors.ts';
import { flushFolder } from '../replace-file.ts';

const OWN_FILE = /^(CURRENT|LOCK|LOG|LOG\.old|MANIFEST-\d+|\d{6,}\.(log|ldb|sst|dbtmp))$/;
const BATCH = { rows: 1000, bytes: 1024 * 1024 };

export async function openLevelDb(folder: string, name: string): Promise<ClassicLevel> {
  const level = new ClassicLevel(join(folder, name));
  await level.open().catch((error: Error) => {
    const cause = (error.cause ?? error) as NodeJS.ErrnoException;
    throw cause.code === 'LEVEL_LOCKED' ? new DataFolderBusy(folder) : cause;
  });
  return level;
}

/** Visits the records whose keys start with the prefix, a batch at a time, so that memory does not grow with them. */
export async function forEachRecord(
  level: ClassicLevel,
  prefix: string,
  visit: (key: string, value: string) => Promise<unknown>,
): Promise<void> {
  const records = level.iterator({ gte: prefix, lt: `${prefix}\uffff`, highWaterMarkBytes: BATCH.bytes });
  try {
    for (let batch; (batch = await records.nextv(BATCH.rows)).length > 0;)
      await Promise.all(batch.map(async ([key, value]) => visit(key.slice(prefix.length), value)));
  } finally {
    await records.close();
  }
}

/** Removes only LevelDB's own files, since a data folder may hold a user's too. */
export async function removeLevelDb(folder: string, name: string): Promise<void> {
  const path = join(folder, name);
  const names = await readdir(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
  if (!names) return;
  // Without CURRENT, what a crash leaves of the rest is not taken for a database.
  await rm(join(path, 'CURRENT'), { force: true });
  for (const file of names) if (OWN_FILE.test(file)) await rm(join(path, file), { force: true });
  await flushFolder(path);
  // The folder may be a link or a mount point, and an empty one does no harm.
  await rmdir(path).catch(() => {});
}
