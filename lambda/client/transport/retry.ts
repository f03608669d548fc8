import { setTimeout as sleep } from 'node:timers/promises';
import { abandonOnAbort, systemClock } from '../../core/clock.ts';
import { type A2AClientError, asClientError } from '../errors.ts';

const MAX_ATTEMPTS = 4;

/** Waits 0.2 s, doubling to 3 s, with jitter; or as long as the server asked. */
export async function backOff(attempt: number, signal: AbortSignal, error?: A2AClientError): Promise<void> {
  const usual = Math.min(200 * 2 ** (attempt - 1), 3000) * (0.75 + Math.random() / 2);
  const asked = Math.min(error?.retryAfterSeconds ?? 0, 30) * 1000;
  await sleep(Math.max(usual, asked), undefined, { signal });
}

export async function withRetries<Result>(
  signal: AbortSignal,
  work: (attempt: number) => Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work(attempt);
    } catch (thrown) {
      signal.throwIfAborted();
      const error = asClientError(thrown);
      if (!error.retryable || attempt === MAX_ATTEMPTS) throw error;
      await backOff(attempt, signal, error);
    }
  }
}

/** Stops waiting for work that other calls share, and leaves it running for them. */
export function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return abandonOnAbort(systemClock, signal, 0, work);
}
