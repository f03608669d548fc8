/** Yields what `work` emits, and returns its result. `work` goes on if nobody reads, so a step always ends. */
export async function* relay<Event, Result>(
  work: (emit: (event: Event) => void) => Promise<Result>,
): AsyncGenerator<Event, Result, undefined> {
  const queue: Event[] = [];
  const status = { hasEnded: false, wake: (): void => {} };
  const result = work((event) => {
    queue.push(event);
    status.wake();
  });
  void Promise.allSettled([result]).then(() => {
    status.hasEnded = true;
    status.wake();
  });
  for (;;) {
    if (queue.length > 0) yield* queue.splice(0);
    else if (status.hasEnded) return await result;
    else await new Promise<void>((resolve) => (status.wake = resolve));
  }
}
