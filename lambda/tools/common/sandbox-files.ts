// Hands a file that a sandbox's code saved to the caller, or to the model. Each resolves to a note for the model.
import { posix } from 'node:path';
import type { Turn } from '../../core/contracts/turn.ts';
import { WorkspaceError } from '../../workspace/limits.ts';
import { SHELL_FOLDER, WORK_MOUNT } from '../../workspace/protocol.ts';

interface SavedFile {
  raw: Uint8Array;
  filename: string;
  mediaType: string;
}

export async function publishFile(file: string, cwd: string, turn: Turn): Promise<string> {
  const part = await readSaved(file, cwd, turn);
  if (typeof part === 'string') return `[Not published: ${part}]`;
  await turn.publish({ name: part.filename, parts: [part] });
  return `[Published ${part.filename} to the caller: ${part.mediaType}, ${part.raw.length} bytes.]`;
}

export async function showFile(file: string, cwd: string, turn: Turn): Promise<string> {
  const part = await readSaved(file, cwd, turn);
  if (typeof part === 'string') return `[Not shown: ${part}]`;
  turn.show(part);
  return '';
}

/** Or why it cannot be read. */
async function readSaved(file: string, cwd: string, turn: Turn): Promise<SavedFile | string> {
  // Python also knows the working folder under /host, and `resolve()` gives that name.
  const path = posix.resolve(cwd, file).replace(/^\/host(?=\/)/, '');
  if (!path.startsWith(`${WORK_MOUNT}/`)) return `${file} is outside ${WORK_MOUNT}.`;
  let raw: Uint8Array | undefined;
  try {
    raw = await turn.workspace.read(`${SHELL_FOLDER}${path.slice(WORK_MOUNT.length)}`);
  } catch (error) {
    if (!(error instanceof WorkspaceError)) throw error;
    return error.message;
  }
  if (!raw) return `there is no file ${path}.`;
  const { mediaTypeOf } = await import('./media-type.ts');
  const filename = posix.basename(path);
  return { raw, filename, mediaType: mediaTypeOf(filename) };
}
