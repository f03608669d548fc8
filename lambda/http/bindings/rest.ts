import { Failure } from '../failures.ts';
import type { Reply } from '../reply.ts';
import { negotiateVersion } from '../requests/negotiation.ts';
import { isObject } from '../requests/proto-json.ts';
import { readJson } from '../requests/read-json.ts';
import type { Route, RouteName } from '../route-table.ts';
import { deliver, type Framing } from './delivery.ts';
import { type CallerHandler, type Exchange, type OperationName, OPERATIONS, start } from './operations.ts';

const A2A_JSON = 'application/a2a+json';

// Every route has a twin under a tenant. The plain ones come first, so that /tasks/tasks is a task.
export const REST_ROUTES = ['', '/:tenant'].flatMap((prefix) =>
  Object.entries(OPERATIONS).flatMap(([name, { routes }]) =>
    routes.map((route): Route<CallerHandler> => [
      route.replace(' ', ` ${prefix}`) as RouteName,
      (exchange, pathParams) => serveRest(name as OperationName, pathParams, exchange),
    ]),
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

async function serveRest(
  name: OperationName,
  pathParams: Record<string, string>,
  exchange: Exchange,
): Promise<Reply> {
  const { request } = exchange;
  const body = request.method === 'POST' ? ((await readJson(request)) ?? {}) : {};
  negotiateVersion(request, ['1.0']);
  if (!isObject(body)) throw new Failure('INVALID_PARAMS', 'The body must be a JSON object.');
  const params = { ...Object.fromEntries(new URL(request.url).searchParams), ...body, ...pathParams };
  return deliver(start(name, params, exchange), restFraming(request), exchange.keepAliveMs);
}
