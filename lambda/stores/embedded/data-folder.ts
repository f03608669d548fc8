import { access, constants, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createFolder } from './replace-file.ts';

const CAUSES: Record<string, string> = {
  EEXIST: 'it is a file',
  EACCES: 'this user may not write there',
  ENOSPC: 'its disk is full',
  EROFS: 'the disk is read-only',
};

/** Creates a folder for run-time data that only its owner can read and that git ignores. */
export async function createDataFolder(path: string): Promise<void> {
  try {
    if (await createFolder(path)) await writeFile(join(path, '.gitignore'), '*\n');
    await access(path, constants.W_OK);
  } catch (cause) {
    const { code = '', message } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot use ${path} as the data folder: ${CAUSES[code] ?? message}.`, { cause });
  }
}
