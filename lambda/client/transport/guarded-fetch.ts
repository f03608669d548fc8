import { END_USER_HEADER } from '../../core/access/end-user.ts';
import type { Caller } from '../../core/contracts/turn.ts';
import { startOf } from '../../core/text.ts';
import { currentTraceparent, withoutHttpSpans } from '../../telemetry/spans.ts';
import type { Authorize } from '../auth/credentials.ts';
import { A2AClientError } from '../errors.ts';
import { platform } from '../platform.ts';
import { unlessAborted } from './retry.ts';

export interface Route {
  send: typeof fetch;
  authorize: Authorize | undefined;
  /** Its requests may hold a credential or name a user. */
  isPrivate: boolean;
  /** Whether a request may go there. */
  allows(url: URL): boolean;
  /** Each call then has a route of its own, with the fields below. */
  needsUser?: boolean;
  user?: Caller;
  endUserHeader?: string;
}

const MAX_REDIRECTS = 3;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
const SILENT_STREAM_MS = 60_000;

/** The SDK's `fetch`: it adds credentials and the trace, keeps them from other origins, and types each failure. */
export function guardedFetch(route: Route): typeof fetch {
  return async (input, init = {}) => {
    let url = new URL(input instanceof Request ? input.url : input);
    let refreshed = false;
    let refresh = false;
    for (let redirects = 0; ;) {
      if (!route.allows(url)) throw untrusted(url);
      const sent = new Headers(init.headers);
      const response = await sendOnce(route, url, { ...init, headers: sent }, refresh);
      const { status, headers } = response;
      const location = headers.get('location');
      const moved = status === 307 || status === 308 || (status >= 301 && status <= 303 && !init.body);
      refresh = (status === 401 || status === 403) && Boolean(route.authorize) && !refreshed;
      if (refresh) refreshed = true;
      else if (moved && location && redirects++ < MAX_REDIRECTS) url = new URL(location, url);
      else return response.ok ? watched(response, url) : refusal(response, url, sent);
      await response.body?.cancel();
    }
  };
}

export function untrusted({ origin }: URL): A2AClientError {
  return new A2AClientError(
    'invalid-card',
    `The agent points to ${origin}, which is not the endpoint's origin, and credentials are not sent there. Use it as the endpoint, or add it to trustedOrigins.`,
  );
}

async function sendOnce(
  route: Route,
  url: URL,
  init: RequestInit & { headers: Headers },
  refresh: boolean,
): Promise<Response> {
  const { method = 'GET', headers } = init;
  const signal = init.signal ?? new AbortController().signal;
  if (route.endUserHeader) headers.set(END_USER_HEADER, route.endUserHeader);
  const traceparent = currentTraceparent();
  if (traceparent) headers.set('traceparent', traceparent);
  if (route.authorize) {
    const body = init.body as string | undefined;
    const authorized = route
      .authorize({ url, method, headers, body, user: route.user }, refresh)
      .catch((cause: unknown) => {
        if (cause instanceof A2AClientError) throw cause;
        const type = cause instanceof Error ? cause.name : 'unknown';
        throw new A2AClientError('unauthorized', `Could not obtain credentials (${type}).`, { cause });
      });
    await unlessAborted(authorized, signal);
  }
  return withoutHttpSpans(() => platform.request(route.send, url, init, route.isPrivate));
}

/** Throws, but for a protocol error, which the SDK decodes. */
async function refusal(response: Response, { origin }: URL, sent: Headers): Promise<Response> {
  const { status, headers } = response;
  const body = (await watched(response, new URL(origin))
    .text()
    .then((text): unknown => JSON.parse(text, (_, value: unknown) => withoutToken(value, sent)))
    .catch(() => null)) as { error?: { message?: unknown }; message?: unknown; detail?: unknown } | null;
  const said =
    body?.error?.message ?? body?.message ?? body?.detail ?? withoutToken(challengeReason(headers), sent);
  const answered = `${origin} answered HTTP ${status}${typeof said === 'string' ? `: ${startOf(said, 300)}` : '.'}`;
  if (status === 401 || status === 403) throw new A2AClientError('unauthorized', answered, { status });
  if (status === 408 || status === 429 || (status >= 500 && status !== 501)) {
    const retryAfterSeconds = secondsIn(headers.get('retry-after') ?? '');
    const wait = status === 429 && retryAfterSeconds ? ` (Retry-After: ${retryAfterSeconds} seconds)` : '';
    throw new A2AClientError('unavailable', answered + wait, { status, retryAfterSeconds });
  }
  if (status >= 400 && body?.error?.message) return Response.json(body, { status });
  throw new A2AClientError('refused', answered, { status });
}

/** A server may quote the token that it refuses, and the error may be stored. A few letters are no token. */
function withoutToken(value: unknown, sent: Headers): unknown {
  const token = /^Bearer (.{8,})/.exec(sent.get('authorization') ?? '')?.[1];
  return token && typeof value === 'string' ? value.replaceAll(token, '…') : value;
}

/** `Retry-After` holds seconds or a date (RFC 9110, 10.2.3). */
function secondsIn(retryAfter: string): number | undefined {
  const seconds = /GMT$/.test(retryAfter)
    ? Math.ceil((Date.parse(retryAfter) - Date.now()) / 1000)
    : Number(retryAfter);
  return seconds > 0 && seconds < Infinity ? seconds : undefined;
}

/** Why a bearer token was refused (RFC 6750, 3). */
function challengeReason(headers: Headers): string | undefined {
  return /error_description="([^"]*)"/.exec(headers.get('www-authenticate') ?? '')?.[1];
}

/** Bounds a body, and turns a connection that broke or went silent into an error that is retried. */
function watched(response: Response, { origin }: URL): Response {
  const reader = response.body?.getReader();
  if (!reader) return response;
  let received = 0;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      let silent = false;
      // Before the first byte nothing names the task, so giving up could order the work twice.
      const timer =
        received > 0
          ? setTimeout(() => {
              silent = true;
              reader.cancel().catch(() => {});
            }, SILENT_STREAM_MS)
          : undefined;
      // A browser's timer is a number.
      if (typeof timer === 'object') timer.unref();
      const broken = (cause?: unknown): never => {
        throw new A2AClientError('unavailable', `The connection to ${origin} was lost.`, { cause });
      };
      const chunk = await reader
        .read()
        .catch(broken)
        .finally(() => clearTimeout(timer));
      if (silent) broken();
      if (chunk.done) return controller.close();
      const bytes = chunk.value as Uint8Array;
      if ((received += bytes.length) > MAX_RESPONSE_BYTES) {
        await reader.cancel();
        throw new A2AClientError('invalid-response', `${origin} sent more than 128 MiB in one response.`);
      }
      controller.enqueue(bytes);
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return platform.responseOf(body, response);
}
