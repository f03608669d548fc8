/**
 * Hands outcomes to the code in the order in which they were first saved, and lets it react to each before the next.
 * So a `Promise.race` has the same winner on every run, and parallel branches count a shared name in the same way.
 */
export class OutcomeOrder {
  /** The earliest is last. */
  readonly #queue: { index: number; release: () => void }[] = [];
  #isRunning = false;

  turnOf(index: number): Promise<void> {
    return new Promise((release) => {
      this.#queue.splice(this.#placeOf(index), 0, { index, release });
      if (!this.#isRunning) void this.#releaseAll();
    });
  }

  #placeOf(index: number): number {
    let [low, high] = [0, this.#queue.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#queue[middle]!.index > index) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  async #releaseAll(): Promise<void> {
    this.#isRunning = true;
    while (this.#queue.length > 0) {
      // A tick that a microtask asks for comes after all other microtasks. A timer would cost a millisecond each.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      this.#queue.pop()?.release();
    }
    this.#isRunning = false;
  }
}
