import { Failure } from '../failures.ts';
import type { Reply } from '../reply.ts';
import { negotiateVersion } from '../requests/negotiation.ts';
import { isObject } from '../requests/proto-json.ts';
import { readJson } from '../requests/read-json.ts';
import { deliver, type Framing } from './delivery.ts';
import { type Exchange, type OperationName, OPERATIONS, start } from './operations.ts';

const A2A_JSON = 'application/a2a+json';

// Every route has a twin under a tenant. The plain ones come first, so that /tasks/tasks is a task.
const ROUTES = ['', '/{tenant}'].flatMap((prefix) =>
  Object.entries(OPERATIONS).flatMap(([name, { routes }]) =>
    routes.map((route) => {
      const [method, path] = route.split(' ');
      const pattern = `${prefix}${path}`.replace(':', '(?::|%3[Aa])').replace(/\{(\w+)\}/g, '(?<$1>[^/]+)');
      return { name: name as OperationName, method, pattern: new RegExp(`^${pattern}$`) };
    }),
  ),
);

/** Clients from before A2A 1.0.1 know only `application/json`, so the newer type goes to those that name it. */
export function restFraming({ headers }: Request): Framing {
  const named = `${headers.get('accept')} ${headers.get('content-type')}`.toLowerCase().includes(A2A_JSON);
  return {
    contentType: named ? A2A_JSON : 'application/json',
    result: (value) => value,
    error: (failure) => failure.toRestBody(),
    status: (failure) => failure.status,
  };
}

export async function serveRest(path: string, exchange: Exchange): Promise<Reply> {
  const { request } = exchange;
  const { name, pathParams } = route(request.method, path);
  const body = request.method === 'POST' ? ((await readJson(request)) ?? {}) : {};
  negotiateVersion(request, ['1.0']);
  if (!isObject(body)) throw new Failure('INVALID_PARAMS', 'The body must be a JSON object.');
  const params = { ...Object.fromEntries(new URL(request.url).searchParams), ...body, ...pathParams };
  return deliver(start(name, params, exchange), restFraming(request), exchange.keepAliveMs);
}

export function noSuchPath(): Failure {
  return new Failure(
    'METHOD_NOT_FOUND',
    'Nothing is served at this path. The card at .well-known/agent-card.json lists the interfaces.',
  );
}

export function wrongMethod(allowed: string): Failure {
  return new Failure('METHOD_NOT_ALLOWED', `This path takes ${allowed}.`, { headers: { allow: allowed } });
}

function route(method: string, path: string): { name: OperationName; pathParams: Record<string, string> } {
  const candidates = ROUTES.filter(({ pattern }) => pattern.test(path));
  const match = candidates.find((candidate) => candidate.method === method);
  if (!match) {
    const allowed = [...new Set(candidates.map((candidate) => candidate.method))].join(', ');
    throw allowed ? wrongMethod(allowed) : noSuchPath();
  }
  const segments = Object.entries(match.pattern.exec(path)?.groups ?? {});
  return { name: match.name, pathParams: Object.fromEntries(segments.map(decodeSegment)) };
}

function decodeSegment([field, segment]: [string, string]): [string, string] {
  try {
    return [field, decodeURIComponent(segment)];
  } catch {
    throw new Failure('INVALID_PARAMS', `${field} is not properly percent-encoded in the path.`, { field });
  }
}
