import { ContextFolder, type Volume } from './files/context-folder.ts';
import { freshStats } from './files/disk.ts';
import { listFiles, readChunk, removePath, writeChunk } from './files/files.ts';
import { REQUEST_FORMAT } from './formats.ts';
import { WorkspaceError } from './limits.ts';
import type { InputOf, OperationName, ResultOf, WorkspaceReply, WorkspaceRequest } from './protocol.ts';
import { cancelRun } from './sandboxes/call-records.ts';
import { runOnce } from './sandboxes/runs.ts';

/** Loaded on first use, so that the bundle of an agent with no Linux sandbox can leave it out. */
const linux = (): Promise<typeof import('./linux/ledger/index.ts')> => import('./linux/ledger/index.ts');

const OPERATIONS: {
  [Name in OperationName]: (
    folder: ContextFolder,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ) => Promise<ResultOf<Name>>;
} = {
  read: readChunk,
  write: writeChunk,
  list: listFiles,
  remove: removePath,
  keepAlive: () => Promise.resolve(null),
  erase: (folder) => folder.erase().then(() => null),
  run: runOnce,
  cancel: cancelRun,
  openCall: async (...given) => (await linux()).openCall(...given),
  amendCall: async (...given) => (await linux()).amendCall(...given),
  readRanges: async (folder, input) => (await linux()).readRanges(folder, input),
  stagePieces: async (folder, input) => (await linux()).stagePieces(folder, input),
  closeCall: async (...given) => (await linux()).closeCall(...given),
  machine: async (folder) => (await linux()).readMachine(folder),
};

/** Answers one request. Anything but a refusal is thrown, so that a fault never looks like a missing file. */
export async function serveRequest<Name extends OperationName>(
  volume: Volume,
  { format, contextKey, operation, input, isPassive }: WorkspaceRequest<Name>,
  signal?: AbortSignal,
): Promise<WorkspaceReply> {
  try {
    if (!Object.hasOwn(OPERATIONS, operation)) {
      throw new WorkspaceError(`The workspace has no operation ${JSON.stringify(operation)}.`);
    }
    REQUEST_FORMAT.open({ format });
    const folder = new ContextFolder(volume, contextKey);
    // NFS may remember, for up to a minute, that a folder was missing which another instance has since made.
    await freshStats(volume.root);
    if (!isPassive) await folder.markUsed();
    return { result: await OPERATIONS[operation](folder, input, signal) };
  } catch (error) {
    if (error instanceof WorkspaceError) return { refusal: error.message };
    throw error;
  }
}
