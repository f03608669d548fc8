import { AsyncLocalStorage } from 'node:async_hooks';
import { type BodyLimits, PIECE_BYTES, watchedBody, watchedBytes } from '../core/watched-body.ts';
import type { Failure } from './failures.ts';

export interface Reply {
  status: number;
  headers: Record<string, string>;
  /** A generator never throws. It returns the failure, if any, that it had to send after the status. */
  body?: string | Chunks;
}

export type Chunks = AsyncGenerator<string, Failure | undefined>;

export function jsonReply(value: unknown, headers: Record<string, string> = {}, status = 200): Reply {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) };
}

/** Calls `onEnd` when the body has been produced in full, or the client has gone. */
export function toResponse(
  { status, headers, body }: Reply,
  client: AbortController,
  { streamEndsAt, deadline }: BodyLimits,
  onEnd: (lateFailure?: Failure) => void,
): Response {
  const init = {
    status,
    headers: { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff', ...headers },
  };
  if (typeof body !== 'object') {
    onEnd();
    return new Response(
      body && body.length > PIECE_BYTES ? watchedBytes(Buffer.from(body), { deadline }) : body,
      init,
    );
  }
  if (client.signal.aborted) onEnd();
  client.signal.addEventListener('abort', () => onEnd());
  // The host reads the body outside the request's span, which the work behind the chunks belongs to.
  const inRequest = AsyncLocalStorage.snapshot();
  const nextChunk = async (): Promise<Uint8Array | undefined> => {
    const next = await inRequest(() => body.next());
    if (!next.done) return Buffer.from(next.value);
    onEnd(next.value);
    return undefined;
  };
  const limits = headers['content-type'] === 'text/event-stream' ? { streamEndsAt, deadline } : { deadline };
  const onGone = (): void => {
    client.abort();
    void body.return(undefined);
  };
  return new Response(watchedBody(nextChunk, limits, onGone), init);
}
