import { chmod, lstat, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { asStored } from '../../core/record-format.ts';
import { workspaceFormat } from '../formats.ts';
import type { ContextFolder } from './context-folder.ts';
import { errorCode, freshStats, namesIn, readRecord, unlessMissing } from './disk.ts';
import type { Lock } from './lock.ts';

const BATCH_SIZE = 32;

interface StagedFile {
  staged: string;
  length: number;
}

export interface Changes {
  removed: string[];
  /** One without content is a folder. A content that is `staged` is a file in the lock's stage, and is moved. */
  written: { path: string; content?: Uint8Array | string | StagedFile; executable?: boolean }[];
}

interface CommitPlan {
  removed: string[];
  folders: string[];
  files: string[];
}

const PLAN_FORMAT = workspaceFormat<CommitPlan>('A record in the workspace', { readers: { 1: asStored } });

/**
 * Makes all of the changes or none. They are staged with a journal, and one rename decides: before it a crash
 * leaves nothing, and after it the next holder of the lock finishes the work. The paths must have been checked.
 */
export async function commit(
  folder: ContextFolder,
  lock: Lock,
  { removed, written }: Changes,
): Promise<void> {
  const gone = new Set(removed);
  const journal: CommitPlan = {
    removed: removed.filter((path) => !gone.has(dirname(path))),
    folders: [],
    files: [],
  };
  await inBatches(written, async ({ path, content, executable }) => {
    const present = await unlessMissing(lstat(join(folder.root, path)));
    if (present && present.isDirectory() !== (content === undefined)) journal.removed.push(path);
    if (content === undefined) journal.folders.push(path);
    else {
      const staged = join(lock.stage, `new-${journal.files.push(path) - 1}`);
      const mode = executable ? 0o755 : 0o644;
      if (typeof content === 'string' || !('staged' in content)) return writeFile(staged, content, { mode });
      await rename(content.staged, staged);
      await chmod(staged, mode);
    }
  });
  await writeFile(join(lock.stage, 'journal'), PLAN_FORMAT.write(journal));
  const decided = folder.privatePath('commits', basename(lock.stage));
  await mkdir(dirname(decided), { recursive: true });
  await rename(lock.stage, decided);
  await apply(folder, decided);
}

/** Finishes what a dead holder of the lock had decided. */
export async function finishCommits(folder: ContextFolder): Promise<void> {
  await freshStats(folder.privatePath());
  const commits = folder.privatePath('commits');
  for (const name of await namesIn(commits)) await apply(folder, join(commits, name));
}

/** Every step leaves a trace, so that doing it again is harmless. */
async function apply({ root }: ContextFolder, decided: string): Promise<void> {
  const journal = await readRecord(join(decided, 'journal'), PLAN_FORMAT);
  if (journal) {
    for (const [index, path] of journal.removed.entries()) {
      const old = join(decided, `old-${index}`);
      if (!(await unlessMissing(lstat(old)))) await rename(join(root, path), old).catch(unlessOvertaken);
    }
    for (const path of new Set([...journal.folders, ...journal.files.map((file) => dirname(file))])) {
      await mkdir(join(root, path), { recursive: true }).catch(unlessOvertaken);
    }
    await inBatches([...journal.files.entries()], ([index, path]) =>
      rename(join(decided, `new-${index}`), join(root, path)).catch(unlessOvertaken),
    );
    await rm(join(decided, 'journal'), { force: true });
  }
  await rm(decided, { recursive: true, force: true });
}

/** The step is done already, or a tool has since put something else there. Failing would block every later call. */
function unlessOvertaken(error: unknown): void {
  if (!['ENOENT', 'EEXIST', 'ENOTDIR', 'EISDIR'].includes(errorCode(error) ?? '')) throw error;
}

/** On NFS each step is a round trip, and a call can change thousands of files. */
export async function inBatches<Item>(items: Item[], step: (item: Item) => Promise<void>): Promise<void> {
  for (let start = 0; start < items.length; start += BATCH_SIZE) {
    await Promise.all(items.slice(start, start + BATCH_SIZE).map(step));
  }
}
