import type { SessionStore } from '../core/contracts/session-store.ts';
import { JOURNAL_FORMAT, type JournalRecord } from '../turn/steps/step-log.ts';

/**
 * When a test's crash comes.
 * - `before`: the step has not started.
 * - `during`: its function has run, and its outcome is not saved. It is `OutcomeUnknown` unless it is idempotent.
 * - `after`: its outcome is saved, and the code has not seen it.
 */
export type CrashMoment = 'before' | 'during' | 'after';

type Entry = JournalRecord['entries'][number];

const STATE_AT: Record<CrashMoment, Entry['state']> = { before: 'started', during: 'ended', after: 'ended' };

/** Reads what passes into a store's journals, and crashes a run at the write that a test has chosen. */
export class JournalWatch {
  readonly store: SessionStore;
  readonly stepsRun: string[] = [];
  readonly #crashes: { step: string; moment: CrashMoment }[] = [];
  readonly #callbacks: { name: string | undefined; secret: string }[] = [];

  constructor(store: SessionStore) {
    this.store = store;
  }

  crashAt(step: string, moment: CrashMoment): void {
    if (!Object.hasOwn(STATE_AT, moment)) throw new TypeError("crashAt takes 'before', 'during' or 'after'.");
    this.#crashes.push({ step, moment });
  }

  assertNoCrashLeft(): void {
    const [left] = this.#crashes;
    if (left)
      throw new Error(
        `The task ended without the crash ${left.moment} the step ${JSON.stringify(left.step)}.`,
      );
  }

  /** Oldest first. */
  secretsOf(nameOrUrl: string): string[] {
    return this.#callbacks.flatMap(({ name, secret }) =>
      name === nameOrUrl || nameOrUrl.endsWith(secret) ? secret : [],
    );
  }

  /** The store as one run sees it. After the crash, that run can write nothing. */
  untilCrash(onCrash: () => void): SessionStore {
    let hasCrashed = false;
    return {
      read: (key) => this.store.read(key),
      write: async (key, body, expected) => {
        const entries = (key.includes('/journal/') && JOURNAL_FORMAT.read(body).entries) || [];
        const moment = hasCrashed ? 'before' : this.#takeCrash(entries);
        const isSaved = moment === undefined || moment === 'after';
        const version = isSaved ? await this.store.write(key, body, expected) : undefined;
        if (isSaved) for (const entry of entries) this.#note(entry, moment === undefined);
        if (!moment) return version;
        hasCrashed = true;
        onCrash();
        throw new Error('The test crashed this turn.');
      },
    };
  }

  #takeCrash(entries: Entry[]): CrashMoment | undefined {
    const index = this.#crashes.findIndex(({ step, moment }) =>
      entries.some(({ kind, name, state }) => kind === 'step' && name === step && state === STATE_AT[moment]),
    );
    return index < 0 ? undefined : this.#crashes.splice(index, 1)[0]?.moment;
  }

  #note(entry: Entry, goesOn: boolean): void {
    if (entry.state !== 'started') return;
    if (entry.kind === 'step' && goesOn) this.stepsRun.push(entry.name ?? '');
    if (entry.kind === 'callback')
      this.#callbacks.push({ name: entry.name, secret: (entry.progress as { secret: string }).secret });
  }
}
