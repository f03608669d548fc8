import { sleep } from '../core/clock.ts';
import type { ModelError } from '../core/contracts/model.ts';
import { TurnStopped } from '../core/errors.ts';
import type { TurnRun } from '../turn/turn-run.ts';

const MAX_FAULTS = 5;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 16_000;
/** Quotas are counted by the minute, so a shorter wait may never see one refill. */
const THROTTLED_WAIT_MS = 65_000;
const DEADLINE_CHECK_MS = 1000;

/** The delays between the attempts at one model call. */
export class ModelRetries {
  readonly #run: TurnRun;
  #retries = 0;
  #faults = 0;

  constructor(run: TurnRun) {
    this.#run = run;
  }

  /** Throws the error when no attempt is left. */
  async waitAfter(error: ModelError): Promise<void> {
    const { checkpoint, clock, signal } = this.#run;
    const throttled = error.kind === 'throttled';
    if (throttled ? (checkpoint.throttledMs ?? 0) >= THROTTLED_WAIT_MS : ++this.#faults === MAX_FAULTS)
      throw error;
    const delayMs =
      Math.min(FIRST_RETRY_MS * 2 ** this.#retries++, LONGEST_RETRY_MS) * (0.5 + clock.random());
    await (throttled ? this.#waitForQuota(delayMs) : sleep(clock, delayMs, signal));
  }

  /** The wait may outlast the invocation. Handing the turn over keeps that from counting as a crash. */
  async #waitForQuota(delayMs: number): Promise<void> {
    const { channel, checkpoint, clock, signal } = this.#run;
    for (let left = delayMs; left > 0; left -= DEADLINE_CHECK_MS) {
      const slice = Math.min(left, DEADLINE_CHECK_MS);
      await sleep(clock, slice, signal);
      checkpoint.throttledMs = (checkpoint.throttledMs ?? 0) + slice;
      if (channel.timeIsShort()) throw new TurnStopped('handover');
    }
  }
}
