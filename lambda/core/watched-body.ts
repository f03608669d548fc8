// A reader that takes nothing is dropped, since it would hold the data, and on Lambda a billed instance.
import { responseMs } from './response-time.ts';

/** In epoch milliseconds. */
export interface BodyLimits {
  /** When an event stream ends. A reader who is behind by then gets little patience, and can subscribe again. */
  streamEndsAt?: number;
  /** When the process will be stopped. */
  deadline?: number;
}

/** Resolves to the next part of a body, or to undefined after the last. */
type NextChunk = () => Promise<Uint8Array | undefined>;

/** Small enough that a slow reader is seen to move. A body this short waits in the socket, and needs no watching. */
export const PIECE_BYTES = 64 * 1024;
const STALL_MS = 45_000;
const LATE_STALL_MS = 3000;
const NOTHING: Uint8Array = new Uint8Array();

export class ReaderStalled extends Error {
  /** A Node host prints this error, and a stack would make it look like a fault. */
  override readonly stack = '';
}

/** `onGone` is called when the reader has left or been dropped. */
export function watchedBody(
  nextChunk: NextChunk,
  { streamEndsAt = Infinity, deadline = Infinity }: BodyLimits,
  onGone = (): void => {},
): ReadableStream<Uint8Array> {
  let unsent = NOTHING;
  let stall: NodeJS.Timeout | undefined;
  const letGo = (): void => {
    clearTimeout(stall);
    unsent = NOTHING;
    onGone();
  };
  const awaitReader = (controller: ReadableStreamDefaultController): void => {
    const now = Date.now();
    const patienceMs = Math.min(
      STALL_MS,
      Math.max(LATE_STALL_MS, streamEndsAt - now),
      responseMs(deadline - now),
    );
    stall = setTimeout(() => {
      controller.error(new ReaderStalled('A caller stopped reading, so its connection was dropped.'));
      letGo();
    }, patienceMs).unref();
  };
  return new ReadableStream(
    {
      start: awaitReader,
      async pull(controller) {
        clearTimeout(stall);
        const chunk = unsent.length > 0 ? unsent : await nextChunk();
        if (!chunk) return controller.close();
        controller.enqueue(chunk.subarray(0, PIECE_BYTES));
        unsent = chunk.subarray(PIECE_BYTES);
        awaitReader(controller);
      },
      cancel: letGo,
    },
    { highWaterMark: 0 },
  );
}

export function watchedBytes(bytes: Uint8Array, limits: BodyLimits = {}): ReadableStream<Uint8Array> {
  const chunks = [bytes];
  return watchedBody(async () => chunks.pop(), limits);
}
