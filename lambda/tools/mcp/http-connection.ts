import { randomInt } from 'node:crypto';
import {
  type FetchLike,
  type JSONRPCMessage,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { Turn } from '../../core/contracts/turn.ts';
import { type Connection, MAX_RESPONSE_BYTES, openClient } from './connection.ts';
import { withoutNullFieldsIn } from './null-fields.ts';
import { type HttpServer, secondsOf } from './server.ts';

export interface McpSession {
  sessionId: string;
  protocolVersion?: string;
}

export interface HttpConnection extends Connection {
  /** Absent when the server keeps no sessions. */
  session?: McpSession;
  endSession(): Promise<void>;
  /** Leaves the server's session open. */
  close(): Promise<void>;
}

const NOTICE_MS = 2000;

/** A connection lasts one tool call, since a frozen Lambda cannot keep one. Resuming a session sends nothing. */
export async function connect(
  server: HttpServer,
  session: McpSession | undefined,
  turn: Turn,
): Promise<HttpConnection> {
  const timeout = secondsOf(server) * 1000;
  const oversize = new AbortController();
  const options = { timeout, signal: AbortSignal.any([turn.signal, oversize.signal]) };
  const transport = new StreamableHTTPClientTransport(new URL(server.url), {
    ...session,
    requestInit: {
      headers: typeof server.headers === 'function' ? await server.headers(turn) : server.headers,
    },
    fetch: boundedFetch(server.fetch ?? fetch, timeout + NOTICE_MS, oversize),
  });
  const client = await openClient(transport, 'auto', options);
  if (session) useFreshIds(transport);
  const noticesSent = trackNotices(transport);
  const { sessionId, protocolVersion } = transport;
  return {
    client,
    options,
    session: sessionId ? { sessionId, protocolVersion } : undefined,
    endSession: () => transport.terminateSession(),
    async close() {
      await noticesSent();
      await client.close();
    },
  };
}

function boundedFetch(send: typeof fetch, timeoutMs: number, oversize: AbortController): FetchLike {
  return async (url, init = {}) => {
    // The optional stream of server notifications would only be dropped when the call ends.
    if (init.method === 'GET' && !new Headers(init.headers).has('last-event-id'))
      return new Response(null, { status: 405 });
    const signals = [AbortSignal.timeout(timeoutMs), ...(init.signal ? [init.signal] : [])];
    const response = await send(url, { ...init, signal: AbortSignal.any(signals) });
    let size = 0;
    const limit = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, output) {
        size += chunk.length;
        if (size > MAX_RESPONSE_BYTES)
          oversize.abort(new Error(`the response is over ${MAX_RESPONSE_BYTES} bytes.`));
        oversize.signal.throwIfAborted();
        output.enqueue(chunk);
      },
    });
    return withoutNullFieldsIn(new Response(response.body?.pipeThrough(limit), response));
  };
}

/**
 * Each client counts its requests from 0, but an id may be used only once in a session. Otherwise the late
 * answer to a call that timed out would be taken for the answer to the next.
 */
function useFreshIds(transport: StreamableHTTPClientTransport): void {
  const offset = randomInt(2 ** 16, 2 ** 30);
  const send = transport.send.bind(transport);
  const receive = transport.onmessage;
  const outgoing = (message: JSONRPCMessage): JSONRPCMessage => {
    if (!('method' in message)) return message;
    if ('id' in message) return { ...message, id: Number(message.id) + offset };
    if (message.method !== 'notifications/cancelled') return message;
    return {
      ...message,
      params: { ...message.params, requestId: Number(message.params?.requestId) + offset },
    };
  };
  transport.send = (message, options) => send(outgoing(message as JSONRPCMessage), options);
  transport.onmessage = (message) =>
    receive?.('method' in message ? message : { ...message, id: Number(message.id) - offset });
}

/** The client does not await its notice that a call was canceled, and closing would abort that request. */
function trackNotices(transport: StreamableHTTPClientTransport): () => Promise<unknown> {
  const notices: Promise<void>[] = [];
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if ('id' in message) return send(message, options);
    const sent = send(message, { ...options, requestSignal: AbortSignal.timeout(NOTICE_MS) });
    notices.push(sent);
    return sent;
  };
  return () => Promise.allSettled(notices);
}
