import { startOf } from '../../core/text.ts';
import { Failure } from '../failures.ts';
import type { Reply } from '../reply.ts';
import { InexactNumber } from '../../core/json-numbers.ts';
import { negotiateVersion, type Version } from '../requests/negotiation.ts';
import { isObject } from '../requests/proto-json.ts';
import { readJson } from '../requests/read-json.ts';
import { deliver, failureReply, type Framing, type Started } from './delivery.ts';
import { type Exchange, isOperation, OPERATIONS, start } from './operations.ts';

type RequestId = string | number | InexactNumber | null;

export async function serveJsonRpc(exchange: Exchange): Promise<Reply> {
  let id: RequestId = null;
  let version: Version = '1.0';
  const framing: Framing = {
    contentType: 'application/json',
    result: (result) => ({ jsonrpc: '2.0', id, result }),
    // In v0.3, `data` is not a list of typed details.
    error: (failure) => ({
      jsonrpc: '2.0',
      id,
      error: { ...failure.toRpcError(), ...(version === '0.3' && { data: undefined }) },
    }),
    // A refusal travels in a 200. What proxies, retry logic and alarms must see keeps its status.
    status: ({ status }) => (status === 413 || status === 429 || status >= 500 ? status : 200),
  };
  try {
    const envelope = await readEnvelope(exchange.request);
    id = idOf(envelope);
    const method = methodOf(envelope);
    const params = envelope.params ?? {};
    version = negotiateVersion(exchange.request, exchange.agent.enableV03Compat ? ['1.0', '0.3'] : ['1.0']);
    const started =
      version === '1.0'
        ? startMethod(method, params, exchange)
        : (await import('./v0.3/methods.ts')).startLegacyMethod(method, params, exchange);
    return await deliver(started, framing, exchange.keepAliveMs);
  } catch (error) {
    return failureReply(error, framing);
  }
}

async function readEnvelope(request: Request): Promise<Record<string, unknown>> {
  const body = await readJson(request);
  if (body === undefined) throw new Failure('PARSE_ERROR', 'The body is empty. Send a JSON-RPC request.');
  if (isObject(body)) return body;
  throw new Failure(
    'INVALID_REQUEST',
    'The body must be one JSON-RPC request object. Batches are not served.',
  );
}

function idOf({ id = null }: Record<string, unknown>): RequestId {
  if (id === null || typeof id === 'string' || typeof id === 'number' || id instanceof InexactNumber)
    return id;
  throw new Failure('INVALID_REQUEST', 'id must be a string, a number or null.', { field: 'id' });
}

function methodOf({ jsonrpc, method }: Record<string, unknown>): string {
  if (jsonrpc !== '2.0') throw new Failure('INVALID_REQUEST', 'jsonrpc must be "2.0".', { field: 'jsonrpc' });
  if (typeof method === 'string' && method) return method;
  throw new Failure('INVALID_REQUEST', 'method must be a name, such as "SendMessage".', { field: 'method' });
}

function startMethod(method: string, params: unknown, exchange: Exchange): Started {
  if (isOperation(method)) return start(method, params, exchange);
  const known = Object.keys(OPERATIONS).join(', ');
  throw new Failure('METHOD_NOT_FOUND', `A2A 1.0 has no method "${startOf(method, 80)}". It has ${known}.`);
}
