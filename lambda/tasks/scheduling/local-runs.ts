import { onAbort } from '../../core/clock.ts';
import type { Entry } from '../log/entries.ts';
import type { TaskOutline } from '../log/task-view.ts';

/** A follower that is further behind reads the log. */
const MAX_HELD_BYTES = 8 * 1024 * 1024;

/** A turn running in this process. Its followers here read the entries from memory, once they are in the log. */
export class LocalRun {
  ended = false;
  /** Why the run ended early, if a store was at fault. */
  outage: unknown;
  /** The task, while its summary does not yet show this run. */
  unlisted: TaskOutline | undefined;
  readonly #entries = new Map<number, Entry>();
  readonly #listeners = new Set<() => void>();
  #nextPosition: number;
  #heldBytes = 0;

  constructor(firstPosition: number) {
    this.#nextPosition = firstPosition;
  }

  /** Whether the entry at this position is here, or is the next to come. */
  covers(position: number): boolean {
    return this.#entries.has(position) || (!this.ended && position === this.#nextPosition);
  }

  entryAt(position: number): Entry | undefined {
    return this.#entries.get(position);
  }

  publish(entry: Entry): void {
    for (const { position, bytes } of this.#entries.values()) {
      if (this.#heldBytes <= MAX_HELD_BYTES) break;
      this.#entries.delete(position);
      this.#heldBytes -= bytes;
    }
    this.#entries.set(entry.position, entry);
    this.#heldBytes += entry.bytes;
    this.#nextPosition = entry.position + 1;
    this.#notify();
  }

  end(): void {
    this.ended = true;
    this.#notify();
  }

  /** Resolves on the next entry, the run's end, or an abort. */
  changed(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      let unlisten = (): void => {};
      const wake = (): void => {
        this.#listeners.delete(wake);
        unlisten();
        resolve();
      };
      this.#listeners.add(wake);
      unlisten = onAbort(signal, wake);
    });
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
