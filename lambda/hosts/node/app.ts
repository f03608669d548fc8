import { AsyncLocalStorage } from 'node:async_hooks';
import type { IncomingMessage } from 'node:http';
import { type Agent, isAgent } from '../../agent/define-agent.ts';
import type { ContextPool } from '../../agent/pool.ts';
import { refuseUnknownOptions } from '../../core/known-options.ts';
import { RESOURCE_METADATA_PATH } from '../../http/endpoint.ts';
import { OUTBOUND_OPTIONS } from '../../outbound/outbound.ts';
import type { TaskService } from '../../tasks/operations.ts';
import { flushTelemetry } from '../../telemetry/lifecycle.ts';
import { assembleServer } from '../assemble-server.ts';
import { type NodeListener, toNodeListener } from './listen.ts';
import { type Mount, mountOf } from './mount.ts';
import { openStorage } from './open-storage.ts';
import { type A2AAppOptions, APP_OPTIONS } from './options.ts';
import { isLoopback } from './origin-guard.ts';

/** An agent's A2A server with no port of its own, made by `createA2AApp`. */
export interface A2AApp {
  /** Answers a request, for Hono and any other server that speaks `Request` and `Response`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** Answers a request, for Node's `http`, Express and Fastify. */
  readonly listener: NodeListener;
  /** The contexts that are warm in this process. */
  readonly pool: ContextPool;
  /** Handles one wake-up from a queue of your own. If it rejects, deliver the message again. */
  readonly wake: (message: string) => Promise<void>;
  /**
   * Refuses new requests and hands running turns to another instance, or to the next start. A step that has not
   * ended after `graceMs` is cut short, and resumes from its checkpoint.
   * @param graceMs 20,000 by default
   */
  readonly close: (graceMs?: number) => Promise<void>;
}

/** What Express adds to a request. */
type ExpressRequest = IncomingMessage & { baseUrl?: string; body?: unknown };

// Container platforms kill a process 30 s after they ask it to stop.
const DEFAULT_GRACE_MS = 20_000;
const DEFAULT_RETENTION_DAYS = 30;

/** Makes an agent's A2A server, to mount in a server of your own. */
export async function createA2AApp(agent: Agent, options: A2AAppOptions): Promise<A2AApp> {
  return (await openApp(agent, options)).app;
}

export interface OpenApp {
  app: A2AApp;
  tasks: TaskService;
}

/** `ownUrl` is the base of callbacks, and of download URLs that no request asked for, such as a push notification's. */
export async function openApp(agent: Agent, options: A2AAppOptions, ownUrl?: string): Promise<OpenApp> {
  checkArguments(agent, options);
  const mount = mountOf(options);
  const { serverId = agent.name, retentionDays = DEFAULT_RETENTION_DAYS, auth, outbound } = options;
  const requestBase = new AsyncLocalStorage<string>();
  let knownBase = options.publicUrl ? mount.baseUrl(options.publicUrl) : ownUrl;

  const storage = await openStorage({
    ...options,
    serverId,
    retentionDays,
    baseUrl: () => requestBase.getStore() ?? knownBase ?? mount.baseUrl('http://localhost'),
  });

  const { tasks, http } = await assembleServer({
    agent,
    backend: storage.backend,
    isSoleInstance: storage.isSoleInstance,
    serverId,
    retentionDays,
    outbound,
    pool: options.pool,
    ownUrl: knownBase,
    authenticator: auth,
    signer: options.signer,
    cors: options.cors,
  }).catch(async (error: unknown) => {
    await storage.close();
    throw error;
  });

  const stopping = new AbortController();
  const wake = (message: string): Promise<void> => tasks.wake(message, {});
  const delivering = storage.deliver(wake, stopping.signal);

  const answer = async (request: Request, at: Mount, body: RequestInit['body'] = request.body) => {
    if (stopping.signal.aborted) {
      return new Response('This server is shutting down.\n', {
        status: 503,
        headers: { 'retry-after': '1' },
      });
    }
    const called = new URL(request.url);
    const url = asksHowToSignIn(called, at, agent) ? called : at.relative(called);
    if (!url) return new Response('Not found.\n', { status: 404 });
    const { method, headers, signal } = request;
    const file = method === 'GET' || method === 'HEAD' ? await storage.download?.(url) : undefined;
    if (file) return file;

    const baseUrl = at.baseUrl(url.origin);
    const inner = new Request(url, { method, headers, signal, body, duplex: 'half' });
    const context = { baseUrl, isBaseUrlSafe: !options.publicUrl && isLoopback(url.hostname) };
    const response = await requestBase.run(baseUrl, () => http.fetch(inner, context));
    // Only an authenticated request may teach us our address. A callback needs no credential, and gets a 202.
    if (method === 'POST' && response.status === 200) knownBase ??= baseUrl;
    return response;
  };

  let closing: Promise<void> | undefined;
  const close = async (graceMs: number): Promise<void> => {
    stopping.abort();
    try {
      await tasks.close(graceMs);
      await delivering;
    } finally {
      await storage.close();
      await flushTelemetry();
    }
  };

  const app: A2AApp = {
    fetch: (request) => answer(request, mount),
    listener: toNodeListener((request, incoming: ExpressRequest) =>
      answer(
        request,
        // Express removes the path that it mounted us at, and keeps it in baseUrl.
        incoming.baseUrl ? mountOf({ ...options, mountPath: incoming.baseUrl, serveAtRoot: true }) : mount,
        parsedBodyOf(incoming),
      ),
    ),
    pool: tasks.pool,
    wake,
    close: (graceMs = DEFAULT_GRACE_MS) => (closing ??= close(graceMs)),
  };
  return { app, tasks };
}

/** An MCP client that has no challenge at hand asks at the host's root, which lies outside a mount path. */
function asksHowToSignIn({ origin, pathname }: URL, at: Mount, { options }: Agent): boolean {
  const endpoint = options.endpoints?.find(({ protocol }) => protocol === 'MCP');
  if (!endpoint || !pathname.startsWith(RESOURCE_METADATA_PATH)) return false;
  return pathname === RESOURCE_METADATA_PATH + new URL(endpoint.path, at.baseUrl(origin)).pathname;
}

/** A body parser that ran before us has drained the stream. */
function parsedBodyOf({ body, readableDidRead, method, headers }: ExpressRequest): RequestInit['body'] {
  if (!readableDidRead || body === undefined || method === 'GET' || method === 'HEAD') return undefined;
  if (typeof body === 'string' || body instanceof Uint8Array) return body;
  // What a form parser made of a body must not pass for the JSON that was sent.
  return /^(application\/x-www-form|multipart\/)/i.test(headers['content-type'] ?? '')
    ? ''
    : JSON.stringify(body);
}

function checkArguments(agent: Agent, options: Partial<A2AAppOptions> = {}): void {
  if (!isAgent(agent)) throw new TypeError('The first argument must be an agent made by defineAgent().');
  refuseUnknownOptions('createA2AApp', options, APP_OPTIONS);
  refuseUnknownOptions('outbound', options.outbound, OUTBOUND_OPTIONS);
  if (typeof options.auth?.authenticate !== 'function') {
    throw new TypeError(
      'The auth option must be an authenticator, such as apiKeyAuthenticator(). Pass openAuthenticator() to let anyone call.',
    );
  }
  if (options.cors && !Array.isArray(options.cors.allowOrigins))
    throw new TypeError("The cors option needs a list, as in { allowOrigins: ['https://app.example.com'] }.");
  if (options.signer && !options.publicUrl) {
    throw new TypeError(
      'A signed card needs publicUrl. Otherwise a Host header would choose the URL to sign.',
    );
  }
  const { retentionDays } = options;
  if (retentionDays !== undefined && !(Number.isFinite(retentionDays) && retentionDays > 0)) {
    throw new TypeError(`retentionDays is ${retentionDays}, but must be a number above 0.`);
  }
}
