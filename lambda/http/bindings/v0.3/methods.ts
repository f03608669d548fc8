import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import type { A2ARequestHandler, ServerCallContext } from '@a2a-js/sdk/server';
import { startOf } from '../../../core/text.ts';
import { Failure } from '../../failures.ts';
import { parseParams } from '../../requests/proto-json.ts';
import type { Started } from '../delivery.ts';
import { type Exchange, isOperation, type Perform, prepare } from '../operations.ts';
import { requestHandlerOver } from './adapter.ts';
import { LEGACY_METHODS } from './requests.ts';

interface LegacyResponse {
  result?: { kind?: string; status?: { state: string } };
  error?: { message: string };
}

export function startLegacyMethod(method: string, params: unknown, exchange: Exchange): Started {
  if (!Object.hasOwn(LEGACY_METHODS, method)) {
    const hint = isOperation(method) ? ' For the v1.0 method, add the header "A2A-Version: 1.0".' : '';
    throw new Failure('METHOD_NOT_FOUND', `A2A 0.3 has no method "${startOf(method, 80)}".${hint}`);
  }
  const [schema, name] = LEGACY_METHODS[method as keyof typeof LEGACY_METHODS];
  const { perform, ...delivery } = prepare(name, exchange, '0.3');
  return { ...delivery, outcome: translated(method, parseParams<unknown>(schema, params), perform) };
}

async function translated(method: string, params: unknown, perform: Perform): Promise<unknown> {
  // The transport would hand any error's message to the caller. The operation's own rejection is used instead.
  let operation: Promise<unknown> | undefined;
  const handler = requestHandlerOver((name, request) => (operation = perform(name, request)));
  const response = (await new LegacyJsonRpcTransportHandler(handler as A2ARequestHandler).handle(
    { jsonrpc: '2.0', method, params },
    {} as ServerCallContext,
  )) as LegacyResponse | AsyncGenerator<LegacyResponse, void>;
  if (Symbol.asyncIterator in response) return events(await response.next(), response);
  await operation;
  if (!response.error) return response.result;
  throw new Error(`Could not translate ${method}: ${response.error.message}`);
}

/** The first event is read beforehand, so that a refusal comes before the stream opens. */
async function* events(
  first: IteratorResult<LegacyResponse, void>,
  rest: AsyncGenerator<LegacyResponse, void>,
): AsyncGenerator {
  if (first.done) return;
  try {
    yield first.value.result;
    for await (const { result } of rest) {
      // A v0.3 client waits for `final`, which the SDK leaves unset when a task pauses.
      if (result?.kind === 'status-update' && result.status?.state.endsWith('-required')) {
        return yield { ...result, final: true };
      }
      yield result;
    }
  } finally {
    await rest.return();
  }
}
