/**
 * Hands outcomes to the code in the order in which they were first saved, and lets it react to each before the next.
 * So a `Promise.race` has the same winner on every run, and parallel branches count a shared name in the same way.
 */
export class OutcomeOrder {
  readonly #queue: { index: number; release: () => void }[] = [];
  #isRunning = false;

  turnOf(index: number): Promise<void> {
    return new Promise((release) => {
      this.#queue.push({ index, release });
      if (!this.#isRunning) void this.#releaseAll();
    });
  }

  async #releaseAll(): Promise<void> {
    this.#isRunning = true;
    while (this.#queue.length > 0) {
      // A tick that a microtask asks for comes after all other microtasks. A timer would cost a millisecond each.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      this.#queue.sort((a, b) => b.index - a.index);
      this.#queue.pop()?.release();
    }
    this.#isRunning = false;
  }
}
