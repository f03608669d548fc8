import { opendirSync } from 'node:fs';
import { dirname, posix } from 'node:path';
import { type FileContent, type FsStat, OverlayFs } from 'just-bash';
import { inMib, MAX_CHANGED_BYTES, MAX_ENTRIES, MAX_FILE_BYTES } from '../limits.ts';
import { WORK_MOUNT } from '../protocol.ts';
import type { FileChanges } from './job.ts';

type WriteOptions = Parameters<OverlayFs['writeFile']>[2];

/** Private to just-bash, whose version is pinned. It has no public way to ask what changed. */
interface Layer {
  memory: Map<string, { type: string; mode: number }>;
  deleted: Set<string>;
  /** Comes before every use of the real folder. */
  toRealPath(path: string): string | null;
}

/** Shows a real folder at the work mount, and keeps every change in memory. */
export class DraftFs extends OverlayFs {
  /** Set once a write was refused for room. Its file is then cut short, so the draft must not be kept. */
  overflow: string | undefined;
  readonly #renewed = new Set<string>();

  constructor(folder: string) {
    super({
      root: folder,
      mountPoint: WORK_MOUNT,
      maxFileReadSize: MAX_FILE_BYTES,
      maxMemoryBytes: MAX_CHANGED_BYTES,
    });
    this.mkdirSync('/tmp');
    const toRealPath = this.#layer.toRealPath.bind(this);
    this.#layer.toRealPath = (path) => {
      const real = toRealPath(path);
      if (real) this.#renew(real, folder);
      return real;
    };
  }

  override async writeFile(path: string, content: FileContent, options?: WriteOptions): Promise<void> {
    const replaced = await this.#write(path, () => super.writeFile(path, content, options));
    if (replaced) await this.chmod(path, replaced.mode);
  }

  override async appendFile(path: string, content: FileContent, options?: WriteOptions): Promise<void> {
    const extended = await this.#write(path, () => super.appendFile(path, content, options));
    if (extended) await this.chmod(path, extended.mode);
  }

  async changes(): Promise<FileChanges> {
    const { memory, deleted } = this.#layer;
    const inWork = (path: string): boolean => path.startsWith(`${WORK_MOUNT}/`);
    const relative = (path: string): string => path.slice(WORK_MOUNT.length + 1);
    const written: FileChanges['written'] = [];
    for (const [path, { type, mode }] of memory) {
      if (!inWork(path)) continue;
      const content = type === 'file' ? await this.readFileBuffer(path) : undefined;
      written.push({ path: relative(path), content, executable: (mode & 0o100) !== 0 });
    }
    return { removed: [...deleted].filter(inWork).map(relative), written };
  }

  get #layer(): Layer {
    return this as unknown as Layer;
  }

  /** NFS answers from a cache until a folder is opened. So each one on a path is opened once, from the top down. */
  #renew(real: string, root: string): void {
    if (this.#renewed.has(real)) return;
    if (real.length > root.length) this.#renew(dirname(real), root);
    this.#renewed.add(real);
    try {
      opendirSync(real).closeSync();
    } catch {
      // It is a file or is missing, which the overlay finds out for itself.
    }
  }

  #statIfPresent(path: string): Promise<FsStat | undefined> {
    return this.stat(path).catch(() => undefined);
  }

  /** The overlay alone would let a write replace a folder, or turn a file above it into one. */
  async #write(path: string, write: () => Promise<void>): Promise<FsStat | undefined> {
    const present = await this.#statIfPresent(path);
    if (present?.isDirectory) throw new Error(`EISDIR: is a directory, write '${path}'`);
    for (let above = posix.dirname(path); !present && above.length > 1; above = posix.dirname(above)) {
      if ((await this.#statIfPresent(above))?.isFile)
        throw new Error(`ENOTDIR: not a directory, write '${path}'`);
    }
    if (!present && this.#layer.memory.size > 2 * MAX_ENTRIES) {
      this.overflow = `The workspace is full: it holds at most ${MAX_ENTRIES} files and folders.`;
      throw new Error(`ENOSPC: too many files, write '${path}'`);
    }
    await write().catch((error: Error) => {
      if (error.message.startsWith('ENOSPC')) {
        this.overflow = `One call may write at most ${inMib(MAX_CHANGED_BYTES)}.`;
      }
      throw error;
    });
    return present;
  }
}
