/** Time and chance, injected so that a simulation can drive them. */
export interface Clock {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, action: () => void): () => void;
  random(): number;
}

export const DAY_MS = 86_400_000;
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, action) {
    const timer = setTimeout(action, Math.min(MAX_TIMER_MS, Math.max(0, ms)));
    return () => clearTimeout(timer);
  },
  random: () => Math.random(),
};

/** Resolves after the time, or as soon as the signal aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal?.addEventListener('abort', wake);
  });
}

/** Calls `action` once the signal has aborted. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, action: (reason: unknown) => void): () => void {
  const listener = (): void => action(signal?.reason);
  if (signal?.aborted) listener();
  else signal?.addEventListener('abort', listener, { once: true });
  return () => signal?.removeEventListener('abort', listener);
}

/** Work may ignore its signal, so this stops waiting for it `graceMs` after an abort. */
export function abandonOnAbort<Result>(
  clock: Clock,
  signal: AbortSignal,
  graceMs: number,
  work: Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    let cancel: (() => void) | undefined;
    const unlisten = onAbort(signal, (reason) => (cancel = clock.after(graceMs, () => reject(reason))));
    void work.then(resolve, reject).finally(() => {
      unlisten();
      cancel?.();
    });
  });
}
