import type { Turn } from '../../core/contracts/turn.ts';
import { startOf } from '../../core/text.ts';

const MAX_WAITING = 5;
const MAX_CHARACTERS = 10_000;

/**
 * Passes another agent's progress on. Some servers send a message for every token, and each costs us a write,
 * so the oldest are dropped when they come faster than that.
 */
export class ProgressRelay {
  readonly #turn: Turn;
  readonly #waiting: string[] = [];
  #line: Promise<void> = Promise.resolve();

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  add(text: string): void {
    if (this.#waiting.push(startOf(text, MAX_CHARACTERS).toWellFormed()) > MAX_WAITING) this.#waiting.shift();
    // The call must not fail for a lost message. An outage or a cancel reaches it through the turn's signal.
    else this.#line = this.#line.then(() => this.#turn.progress(this.#waiting.shift()!)).catch(() => {});
  }

  /** Resolves once nothing is waiting. */
  drained(): Promise<void> {
    return this.#line;
  }
}
