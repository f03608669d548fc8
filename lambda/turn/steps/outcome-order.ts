/** Lets those who queue go on one at a time, the lowest number first, each once the one before has reacted. */
export class OutcomeOrder {
  /** The earliest is last. */
  readonly #queue: { index: number; release: () => void }[] = [];
  readonly #comers = new Set<Promise<unknown>>();
  #isRunning = false;

  /** Holds the queue back for work that may end in a lower number. */
  async awaiting<Result>(work: Promise<Result>): Promise<Result> {
    this.#comers.add(work);
    return work.finally(() => this.#comers.delete(work));
  }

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
      if (this.#comers.size > 0) await Promise.allSettled(this.#comers);
      else this.#queue.pop()?.release();
    }
    this.#isRunning = false;
  }
}
