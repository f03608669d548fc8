import type { Span } from '@opentelemetry/api';
import type { AgentOptions } from '../agent/options.ts';
import { resolveLimits } from '../core/limits.ts';
import type { TaskService } from '../tasks/operations.ts';
import type { GatewayAuthenticator, GatewayIdentity } from './auth/authenticator.ts';
import { failureReply } from './bindings/delivery.ts';
import { serveJsonRpc } from './bindings/json-rpc.ts';
import type { Exchange } from './bindings/operations.ts';
import { noSuchPath, restFraming, serveRest, wrongMethod } from './bindings/rest.ts';
import { bindingsOf, checkBindings } from './card/card.ts';
import { createDiscovery } from './card/discovery.ts';
import type { CardSigner } from './card/signing.ts';
import { type CorsOptions, isPreflight, withCors } from './cors.ts';
import { listDownstream } from './downstream.ts';
import { jsonReply, type Reply } from './reply.ts';
import { inServerSpan } from './server-span.ts';

export interface HttpAppOptions {
  agent: { readonly options: AgentOptions };
  tasks: TaskService;
  authenticator: GatewayAuthenticator;
  /** The address on the card. @default the request's `baseUrl`, else its origin */
  publicUrl?: string;
  /** @default the card is not signed */
  signer?: CardSigner;
  /** @default no web page of another origin may call */
  cors?: CorsOptions;
  /** The longest silence on a stream or a blocking call. @default 15 */
  keepAliveSeconds?: number;
}

/** What the host knows about a request. None of it may come from the client. */
export interface RequestContext {
  /** Where the app is mounted, as callers see it. */
  baseUrl?: string;
  /** When the process will be stopped, in epoch milliseconds. */
  deadline?: number;
  gateway?: GatewayIdentity;
}

export interface HttpApp {
  /** The request's path is relative to the mount. */
  fetch: (request: Request, context?: RequestContext) => Promise<Response>;
}

export function createHttpApp(options: HttpAppOptions): HttpApp {
  const { tasks, authenticator, signer, cors, keepAliveSeconds = 15 } = options;
  const agent = options.agent.options;
  checkBindings(agent);
  if (!(keepAliveSeconds > 0 && keepAliveSeconds <= 3600)) {
    throw new RangeError(`keepAliveSeconds is ${keepAliveSeconds}, but must be above 0 and at most 3600.`);
  }
  const publicUrl = options.publicUrl && asBaseUrl(options.publicUrl);
  const streamMs = resolveLimits(agent.limits).streamSeconds * 1000;
  const discovery = createDiscovery(agent, authenticator, signer);

  async function route(
    request: Request,
    { deadline, gateway }: RequestContext,
    baseUrl: string,
    span: Span,
    signal: AbortSignal,
  ): Promise<Reply> {
    // Not 204, which may have no body, since a streamed Lambda reply always has one.
    if (cors && isPreflight(request)) return { status: 200, headers: {} };
    // Joining a base URL and a path often doubles a slash, or leaves one at the end.
    const path = `/${new URL(request.url).pathname.split('/').filter(Boolean).join('/')}`;
    const published = await discovery.servePublic(request, path, baseUrl);
    if (published) return published;

    const caller = await authenticator.authenticate(request, gateway);
    const exchange: Exchange = {
      request,
      agent,
      tasks,
      call: { caller, deadline, signal },
      extendedCard: () => discovery.extendedCard(caller, baseUrl),
      keepAliveMs: keepAliveSeconds * 1000,
      onOperation: (name) => span.updateName(`a2a.server ${name}`).setAttribute('rpc.method', name),
    };
    if (path === '/v1/agents') {
      if (request.method !== 'GET') throw wrongMethod('GET');
      return jsonReply({ agents: await listDownstream(agent) });
    }
    if (!bindingsOf(agent).includes(path === '/' ? 'JSONRPC' : 'HTTP+JSON')) throw noSuchPath();
    if (path !== '/') return serveRest(path, exchange);
    if (request.method !== 'POST') throw wrongMethod('POST');
    return serveJsonRpc(exchange);
  }

  return {
    async fetch(request, context = {}) {
      if (signer && !publicUrl && !context.baseUrl) {
        throw new TypeError(
          'A signed card needs publicUrl. Otherwise a Host header would choose the URL to sign.',
        );
      }
      const baseUrl = publicUrl || asBaseUrl(context.baseUrl ?? new URL(request.url).origin);
      const limits = { streamEndsAt: Date.now() + streamMs, deadline: context.deadline };
      return inServerSpan(request, baseUrl, limits, async (span, signal) => {
        const reply = await route(request, context, baseUrl, span, signal).catch((error: unknown) =>
          failureReply(error, restFraming(request)),
        );
        return cors ? withCors(reply, request, cors) : reply;
      });
    },
  };
}

/** It ends in a slash, without which clients look for the card at the host's root. */
function asBaseUrl(text: string): string {
  const url = URL.parse(text);
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:') {
    throw new TypeError(`The public URL "${text}" must start with https:// or http://.`);
  }
  return `${url.origin}${url.pathname.replace(/\/?$/, '/')}`;
}
