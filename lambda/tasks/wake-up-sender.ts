import type { Clock } from '../core/clock.ts';
import { fromStore } from '../core/errors.ts';
import { asStored, recordFormat } from '../core/record-format.ts';
import type { WakeUpQueue } from './ports.ts';

/** "See that this task is moving." Harmless to repeat. */
export interface WakeUp {
  task: string;
  dueAt: number;
  /** The key of the task's caller. 0.1.0 names none. */
  owner?: string;
  /** The task was just canceled, so its tools should be told. */
  canceled?: true;
  /** With `canceled`: it only tries again the calls that could not be told. */
  retries?: true;
  /** How often a store outage, or an erasure's missing mark, has put this wake-up off. */
  postponed?: number;
  /** The end of the task's wait. Before then, this wake-up only has to send the next. */
  idleUntil?: number;
  /** Names a listener that keeps failing. This wake-up only tries it again, and fails if that does. */
  overdue?: string;
  /** It is for the erasure of the caller or context whose key is in `task`. */
  erasure?: true;
}

export const WAKE_UP_FORMAT = recordFormat<WakeUp>('wake-up', {
  readers: { 1: asStored, 2: asStored },
  // 0.1.0 would drop these. It refuses format 2, which leaves them among the dead letters.
  versionFor: ({ overdue, erasure }) => (overdue || erasure ? 2 : 1),
});

export const MAX_DELAY_SECONDS = 900;

/** SQS allows 12 hours. That would save little more, and delay the rescue of a post or cancel whose wake-ups were lost. */
const MAX_HOLD_MS = 4 * 3_600_000;

/** For how long a host may keep a delivered wake-up in the queue, unhandled. 0 unless that saves a later one. */
export function secondsToHold(message: string, now: number): number {
  const { dueAt, idleUntil = 0 } = WAKE_UP_FORMAT.read(message);
  const seconds = Math.ceil((Math.min(idleUntil, dueAt + MAX_HOLD_MS, now + MAX_HOLD_MS) - now) / 1000);
  return seconds > MAX_DELAY_SECONDS ? seconds : 0;
}

/** Undefined too for a message that cannot be read, which is for its handler to report. */
export function ownerOfWakeUp(message: string): string | undefined {
  try {
    return WAKE_UP_FORMAT.read(message).owner;
  } catch {
    return undefined;
  }
}

export class WakeUpSender {
  readonly #queue: WakeUpQueue;
  readonly #clock: Clock;
  readonly #owner: string | undefined;

  constructor(queue: WakeUpQueue, clock: Clock, owner?: string) {
    this.#queue = queue;
    this.#clock = clock;
    this.#owner = owner;
  }

  /**
   * Resolves to a time before which the wake-up will not arrive. That is later than `after`, which keeps a chain's
   * times in order when instances' clocks differ.
   */
  async send(
    task: string,
    delayMs = 0,
    { after = 0, ...fields }: Omit<WakeUp, 'task' | 'dueAt' | 'owner'> & { after?: number } = {},
  ): Promise<number> {
    const seconds = Math.min(MAX_DELAY_SECONDS, Math.max(0, Math.ceil(delayMs / 1000)));
    const dueAt = Math.max(this.#clock.now() + seconds * 1000, after + 1);
    await fromStore('send a wake-up', () =>
      this.#queue.send(
        WAKE_UP_FORMAT.write({ task, dueAt, owner: this.#owner, ...fields }),
        seconds,
        this.#owner,
      ),
    );
    return dueAt;
  }
}
