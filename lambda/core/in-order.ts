import { onAbort } from './clock.ts';

const lastInLine = new Map<string, Promise<unknown>>();

/**
 * Runs `work` after all earlier work with the same key. The line belongs to the process and not to a tool's
 * clone, because sub-agents have clones of their own and share their parent's workspace.
 */
export function inOrder<Result>(
  key: string,
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    // Only while it waits. Work that has begun heeds the signal itself.
    const stopListening = onAbort(signal, reject);
    const mine: Promise<unknown> = (lastInLine.get(key) ?? Promise.resolve())
      .then(() => {
        stopListening();
        signal?.throwIfAborted();
        return work();
      })
      .then(resolve, reject)
      .then(() => lastInLine.get(key) === mine && lastInLine.delete(key));
    lastInLine.set(key, mine);
  });
}
