import type { Clock } from '../../core/clock.ts';

/** In a list that is sorted from high to low, the place of the first item that is not above `number`. */
function placeIn<Item>(list: Item[], number: number, numberOf: (item: Item) => number): number {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numberOf(list[middle]!) > number) low = middle + 1;
    else high = middle;
  }
  return low;
}

interface Queued {
  number: number;
  since: number;
  release: () => void;
}

/** Lets those who queue go on one at a time, the lowest number first, each once the one before has reacted. */
export class OutcomeOrder {
  readonly #clock: Clock;
  readonly #patienceMs: number;
  /** Both have the lowest last. */
  readonly #queue: Queued[] = [];
  #expected: number[] = [];
  readonly #comers = new Set<Promise<unknown>>();
  #onArrival: (() => void) | undefined;
  #isRunning = false;

  /** `patienceMs` is how long an expected number may hold the queue back. */
  constructor(clock: Clock, patienceMs = 0) {
    this.#clock = clock;
    this.#patienceMs = patienceMs;
  }

  expect(numbers: number[]): void {
    this.#expected = numbers.toSorted((a, b) => b - a);
  }

  /** Holds the queue back for work that may end in a lower number. */
  async awaiting<Result>(work: Promise<Result>): Promise<Result> {
    this.#comers.add(work);
    return work.finally(() => this.#comers.delete(work));
  }

  /** Also lets the expected numbers between `since` and this one go first. */
  turnOf(number: number, since = number): Promise<void> {
    return new Promise((release) => {
      this.#queue.splice(
        placeIn(this.#queue, number, (queued) => queued.number),
        0,
        { number, since, release },
      );
      const place = placeIn(this.#expected, number, Number);
      if (this.#expected[place] === number) this.#expected.splice(place, 1);
      this.#onArrival?.();
      if (!this.#isRunning) void this.#releaseAll();
    });
  }

  async #releaseAll(): Promise<void> {
    this.#isRunning = true;
    while (this.#queue.length > 0) {
      // A tick that a microtask asks for comes after all other microtasks. A timer would cost a millisecond each.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      const { number, since } = this.#queue.at(-1)!;
      const [from, to] = [placeIn(this.#expected, number, Number), placeIn(this.#expected, since, Number)];
      if (this.#comers.size > 0) await Promise.allSettled(this.#comers);
      else if (from === to) this.#queue.pop()?.release();
      else if (!(await this.#nextArrival())) this.#expected.splice(from, to - from);
    }
    this.#isRunning = false;
  }

  #nextArrival(): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = this.#clock.after(this.#patienceMs, () => resolve(false));
      this.#onArrival = () => {
        cancel();
        resolve(true);
      };
    });
  }
}
