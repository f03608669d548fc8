import { mkdir } from 'node:fs/promises';
import type { Changes } from '../files/commit.ts';
import { type ContextFolder, plainPath, PRIVATE_FOLDER } from '../files/context-folder.ts';
import { CANCELED, WorkspaceError } from '../limits.ts';
import { type InputOf, type Program, type ResultOf, SHELL_FOLDER } from '../protocol.ts';
import { accept, commitCall, dropLeftovers, isCanceled, recordedResult, underLock } from './call-records.ts';
import type { FileChanges, Outcome } from './job.ts';
import { runInChild } from './spawn.ts';

const CANCEL_POLL_MS = 500;

const STATE_FILES = { python: 'repl/state.pickle', shell: `${PRIVATE_FOLDER}/shell.json` };

/**
 * Runs a call at most once. Its result is committed with its changes, so a repeat finds both or neither,
 * whether it comes from a retried request or from the runner that took a turn over.
 */
export async function runOnce(
  folder: ContextFolder,
  input: InputOf<'run'>,
  signal?: AbortSignal,
): Promise<ResultOf<'run'>> {
  const { callKey, program } = input;
  await folder.create();
  return underLock(folder, signal, async (lock, stop) => {
    await dropLeftovers(folder);
    const earlier = await recordedResult(folder, callKey);
    if (earlier) return earlier;

    const { result, files, state } = await runUnlessCanceled(folder, input, stop);
    const accepted = files
      ? await accept(folder, result, () => changesOf(program, files, state))
      : { result };
    return commitCall(folder, lock, callKey, accepted);
  });
}

async function runUnlessCanceled(
  folder: ContextFolder,
  { callKey, program }: InputOf<'run'>,
  signal: AbortSignal,
): Promise<Outcome> {
  const work = await folder.locate(SHELL_FOLDER);
  await mkdir(work, { recursive: true });
  const stateFile = await folder.locate(STATE_FILES[program.language]);

  const canceled = new AbortController();
  const stop = AbortSignal.any([signal, canceled.signal]);
  const checkMarker = async (): Promise<void> => {
    if (await isCanceled(folder, callKey)) canceled.abort(new WorkspaceError(CANCELED));
  };
  const watch = setInterval(() => void Promise.allSettled([checkMarker()]), CANCEL_POLL_MS);
  try {
    const outcome = await runInChild(program, work, stateFile, stop);
    await checkMarker();
    stop.throwIfAborted();
    return outcome;
  } finally {
    clearInterval(watch);
  }
}

/** Keeps the child's changes inside its folder. */
function changesOf({ language }: Program, files: FileChanges, state?: Uint8Array): Changes {
  const inShell = (path: string): string => plainPath(`${SHELL_FOLDER}/${path}`);
  const written = files.written.map((entry) => ({ ...entry, path: inShell(entry.path) }));
  if (state) written.push({ path: STATE_FILES[language], content: state });
  return { removed: files.removed.map(inShell), written };
}
