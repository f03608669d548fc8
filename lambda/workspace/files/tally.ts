import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asStored } from '../../core/record-format.ts';
import { workspaceFormat } from '../formats.ts';
import { type ContextFolder, UPLOADS_FOLDER } from './context-folder.ts';
import { errorCode, namesIn, unlessMissing } from './disk.ts';

const BLANK = {
  /** All the room that writers have ever asked for. These only grow. */
  claimedBytes: 0,
  claimedEntries: 0,
  /** What the latest count found, less what had been claimed before it began. */
  offsetBytes: 0,
  offsetEntries: 0,
  /** The times of two folders. The count holds only while they keep them. */
  uploadsTime: -1,
  commitsTime: -1,
};

export type Tally = typeof BLANK;

const TALLY_FORMAT = workspaceFormat<Tally>("The workspace's tally", { readers: { 1: asStored } });
const FIELDS = Object.keys(BLANK) as (keyof Tally)[];

function nameOf(tally: Tally): string {
  return [TALLY_FORMAT.stamp(tally).format, ...FIELDS.map((field) => tally[field])].join('_');
}

function tallyOf(name: string): Tally {
  const [format = 0, ...values] = name.split('_').map(Number);
  if (!format) return BLANK;
  const fields = Object.fromEntries(FIELDS.map((field, index) => [field, values[index]]));
  return TALLY_FORMAT.open({ format, ...fields });
}

/**
 * The tally is the name of an empty file, so a rename changes it in one step and fails if another writer came
 * first. That needs no lock, and a crash leaves nothing to mend.
 */
export async function updateTally(folder: ContextFolder, change: (tally: Tally) => Tally): Promise<Tally> {
  const home = folder.privatePath('tally');
  for (;;) {
    const names = await namesIn(home);
    // A file browser may leave files of its own. One of them serves as a blank tally if ours was deleted.
    const name = names.find((each) => /^\d+_/.test(each)) ?? names[0];
    if (name === undefined) await startTally(folder, home);
    else {
      const tally = change(tallyOf(name));
      const renamed = rename(join(home, name), join(home, nameOf(tally))).then(() => true);
      if (await unlessMissing(renamed)) return tally;
    }
  }
}

/** A folder cannot be renamed onto one that holds something, so only one writer starts it. */
async function startTally(folder: ContextFolder, home: string): Promise<void> {
  const draft = join(folder.root, UPLOADS_FOLDER, randomUUID());
  await mkdir(draft);
  await writeFile(join(draft, nameOf(BLANK)), '');
  try {
    await rename(draft, home);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    const wasStarted = ['ENOTEMPTY', 'EEXIST'].includes(errorCode(error) ?? '');
    if (!wasStarted && (await namesIn(home)).length === 0) throw error;
  }
}
