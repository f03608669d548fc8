// "This call started, and ended with this." A turn that runs again after a crash reads it, and repeats no effect.

/** A call that has yet to start has no entry. */
export type JournalEntry<Progress, Result> =
  | { state: 'started'; progress?: Progress }
  | { state: 'ended'; result: Result };

/** Where a journal's entries are kept, and in which form. */
export interface JournalRecords<Key, Progress, Result> {
  read(key: Key): JournalEntry<Progress, Result> | undefined;
  /** Gives each key this entry, and resolves once that is stored. */
  write(keys: Key[], entry: JournalEntry<Progress, Result>): Promise<void>;
}

/** `outcome-unknown`: the call was cut short, may have taken effect, and must not run again. */
type NextMove = 'run' | 'already-ended' | 'outcome-unknown';

export class Journal<Key, Progress, Result> {
  readonly #records: JournalRecords<Key, Progress, Result>;

  constructor(records: JournalRecords<Key, Progress, Result>) {
    this.#records = records;
  }

  nextMove(key: Key, { idempotent }: { idempotent: boolean }): NextMove {
    const state = this.#records.read(key)?.state;
    if (state === 'ended') return 'already-ended';
    return state === 'started' && !idempotent ? 'outcome-unknown' : 'run';
  }

  /** How far an earlier run of the call came. */
  progressOf(key: Key): Progress | undefined {
    const entry = this.#records.read(key);
    return entry?.state === 'started' ? entry.progress : undefined;
  }

  resultOf(key: Key): Result | undefined {
    const entry = this.#records.read(key);
    return entry?.state === 'ended' ? entry.result : undefined;
  }

  /** Await it before the calls have any effect, and again whenever they have progress to keep. */
  start(keys: Key[], progress?: Progress): Promise<void> {
    return this.#records.write(keys, { state: 'started', progress });
  }

  /** Once this has resolved, no crash makes the call run again. */
  end(key: Key, result: Result): Promise<void> {
    return this.#records.write([key], { state: 'ended', result });
  }
}
