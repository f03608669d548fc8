import { posix } from 'node:path';
import type { Workspace } from '../../core/contracts/workspace.ts';
import { WorkspaceError } from '../../workspace/limits.ts';
import type { AttachedFile } from './attached-file.ts';

/** The shell and Python tools work in `shell/`, so they see this folder as `attachments/`. */
const FOLDER = 'shell/attachments';
/** At four bytes a character, this stays within a file system's 255. */
const MAX_STEM_LENGTH = 56;

/** Saves a message's files in the workspace without replacing an earlier one. */
export class AttachmentFolder {
  readonly #workspace: Workspace;
  /** By lower-case path, since some file systems ignore case. */
  #sizes: Map<string, number> | undefined;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Resolves to the path that tools use, or to the workspace's refusal, such as a full quota. */
  async save(
    file: AttachedFile,
    format: string | undefined,
  ): Promise<{ path: string } | { problem: string }> {
    try {
      return { path: await this.#write(file, format) };
    } catch (error) {
      if (error instanceof WorkspaceError) return { problem: error.message.replace(/\.$/, '') };
      throw error;
    }
  }

  /** The same file gets the same path again, so a retry leaves no copy. */
  async #write({ name, bytes }: AttachedFile, format: string | undefined): Promise<string> {
    const { stem, extension } = safeName(name, format);
    // A listing costs as much as all the earlier files, so it is kept for a name that is taken.
    if (!this.#sizes && !(await this.#workspace.read(`${FOLDER}/${stem}${extension}`))) {
      await this.#workspace.write(`${FOLDER}/${stem}${extension}`, bytes);
      return `attachments/${stem}${extension}`;
    }
    this.#sizes ??= new Map(
      (await this.#workspace.list(FOLDER)).map(({ path, size }) => [path.toLowerCase(), size]),
    );
    for (let count = 1; ; count++) {
      const filename = `${stem}${count === 1 ? '' : `-${count}`}${extension}`;
      const path = `${FOLDER}/${filename}`;
      const size = this.#sizes.get(path.toLowerCase());
      if (size === undefined) {
        await this.#workspace.write(path, bytes);
        this.#sizes.set(path.toLowerCase(), bytes.length);
      } else if (size !== bytes.length || !(await this.#holds(path, bytes))) continue;
      return `attachments/${filename}`;
    }
  }

  async #holds(path: string, bytes: Uint8Array): Promise<boolean> {
    const stored = await this.#workspace.read(path);
    return stored !== undefined && Buffer.compare(stored, bytes) === 0;
  }
}

/** A name that needs no quoting in a shell. */
function safeName(name: string, format: string | undefined): { stem: string; extension: string } {
  const base = posix.basename(name.replaceAll('\\', '/')).normalize('NFC');
  const given = /(?<=.)\.[A-Za-z0-9]{1,10}$/.exec(base)?.[0] ?? '';
  const stem = base
    .slice(0, base.length - given.length)
    .replace(/[^\p{Letter}\p{Mark}\p{Number}._-]+/gu, '_')
    .replace(/^[._-]+/, '');
  return {
    stem: Array.from(stem).slice(0, MAX_STEM_LENGTH).join('') || 'file',
    extension: given || (format ? `.${format}` : ''),
  };
}
