// The approvers' and operators' routes. They are no part of A2A, so only the client's card search, credentials and
// retries are used.
import { offersOf } from '../../lambda/client/card/card-interfaces.ts';
import { fetchCard } from '../../lambda/client/card/find-card.ts';
import { A2AClientError } from '../../lambda/client/errors.ts';
import { type Fields, fieldsOf, listOf, parseJson, textOf } from '../../lambda/client/loose-json.ts';
import type { A2AAgentOptions } from '../../lambda/client/options.ts';
import { Peer } from '../../lambda/client/peer.ts';
import { addressesOf } from '../../lambda/client/transport/card-address.ts';
import { guardedFetch, type Route } from '../../lambda/client/transport/guarded-fetch.ts';
import { unlessAborted, withRetries } from '../../lambda/client/transport/retry.ts';
import { routeOf } from '../../lambda/client/transport/route.ts';
import { isObject } from '../../lambda/core/json-shape.ts';
import { asSentence, CliError } from '../exit.ts';
import { visible } from '../visible.ts';

/** What is undefined or empty is left out. */
export type Query = Record<string, string | readonly string[] | undefined>;

export interface RouteRequest {
  /** Names the call in a trace. */
  name: string;
  method?: 'POST' | 'DELETE';
  /** Under the agent's URL. */
  path: string;
  query?: Query;
  body?: object;
  signal?: AbortSignal;
  /** Reads an answer of any size as it arrives. Once that has begun, the request is not sent again. */
  read?: (body: AsyncIterable<Uint8Array>) => Promise<Fields>;
}

/** Sends a request that is safe to repeat. An answer that is not a JSON object is given as an empty one. */
export type Ask = (request: RouteRequest) => Promise<Fields>;

/** Says what a refusal means on these routes, where the usual words would not. */
type Explain = (error: A2AClientError, target: A2AAgentOptions) => string | undefined;

const PAGE_SIZE = '100';

export function askOf(target: A2AAgentOptions): Ask {
  const [peer, route] = [new Peer(target), routeOf(target)];
  let home: Promise<string> | undefined;
  async function findHome(): Promise<string> {
    const { card, base } = await fetchCard(target, route);
    const stated = offersOf(card).flatMap(({ url }) => addressesOf(url, base));
    const { origin, pathname } = stated.find((url) => url.origin === base.origin) ?? base;
    return origin + pathname.replace(/\/*$/, '/');
  }

  return ({ name, method, path, query = {}, body, signal: interrupt, read }) =>
    peer.call(name, interrupt, async (signal) => {
      const deadline = Date.now() + peer.timeoutSeconds * 1000;
      const url = (await unlessAborted((home ??= findHome()), signal)) + path + searchOf(query);
      const content = body && { headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
      const init = { signal, method, ...content };
      if (read) return read(await withRetries({ signal, deadline }, () => streamFrom(route, url, init)));
      return withRetries({ signal, deadline }, async () => answerOf(await guardedFetch(route)(url, init)));
    });
}

export async function withRoutes<Result>(
  target: A2AAgentOptions,
  explain: Explain,
  work: (ask: Ask) => Promise<Result>,
): Promise<Result> {
  try {
    return await work(askOf(target));
  } catch (cause) {
    if (!(cause instanceof A2AClientError)) throw cause;
    // What `read` threw of its own.
    if (cause.cause instanceof CliError) throw cause.cause;
    cause.message = visible(cause.message);
    const explanation = explain(cause, target);
    throw explanation ? new CliError(explanation, { cause }) : cause;
  }
}

/** Follows `nextPageToken`. A page may be short, or empty, before the last. */
export async function* pagesOf(ask: Ask, request: RouteRequest): AsyncGenerator<Fields> {
  const seen = new Set<string>();
  for (let pageToken = ''; !seen.has(pageToken);) {
    seen.add(pageToken);
    const page = await ask({ ...request, query: { ...request.query, pageToken } });
    yield page;
    pageToken = textOf(page.nextPageToken);
    if (!pageToken) return;
  }
  throw notUnderstood('the next page');
}

/** The objects in the list `member` of every page. */
export async function* itemsOf(ask: Ask, request: RouteRequest, member: string): AsyncGenerator<Fields> {
  for await (const page of pagesOf(ask, { ...request, query: { ...request.query, pageSize: PAGE_SIZE } })) {
    const items = page[member];
    if (!Array.isArray(items)) throw notUnderstood(`a list of ${member}`);
    yield* items.filter(isObject);
  }
}

export function notUnderstood(what: string): A2AClientError {
  return new A2AClientError('invalid-response', `The agent's answer is not ${what}.`);
}

/** For a 403: whose credential it takes. */
export function needsCredentialOf(
  whom: string,
  { message }: A2AClientError,
  { auth }: A2AAgentOptions,
): string {
  const local = auth ? '' : ' Under "a2a-cdk dev", give each caller a key with --api-key NAME=KEY.';
  return `${asSentence(message)} Use the credential of ${whom}.${local}`;
}

/** A space is never written as a plus, on which signers and gateways differ. */
function searchOf(query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, values = []]) =>
    [values].flat().flatMap((value) => (value ? `${name}=${encodeURIComponent(value.toWellFormed())}` : [])),
  );
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

async function answerOf(response: Response): Promise<Fields> {
  const answer = parseJson(await response.text());
  if (response.ok) return isObject(answer) ? answer : {};
  const { message, details } = fieldsOf(fieldsOf(answer).error);
  const reason = listOf(details)
    .map((detail) => textOf(fieldsOf(detail).reason))
    .find(Boolean);
  throw new A2AClientError('refused', textOf(message), { status: response.status, reason });
}

/** The client bounds each body, as it holds them whole. This one is never held, so the client sees only its status. */
async function streamFrom(route: Route, url: string, init: RequestInit): Promise<AsyncIterable<Uint8Array>> {
  let body: AsyncIterable<Uint8Array> | undefined;
  const send: typeof fetch = async (...request) => {
    const response = await route.send(...request);
    if (!response.ok) return response;
    body = response.body ?? undefined;
    return new Response();
  };
  await answerOf(await guardedFetch({ ...route, send })(url, init));
  return (async function* () {
    try {
      if (body) yield* body;
    } catch (cause) {
      throw new A2AClientError('unavailable', `The connection to ${new URL(url).origin} was lost.`, {
        cause,
      });
    }
  })();
}
