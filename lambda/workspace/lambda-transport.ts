import { setTimeout as sleep } from 'node:timers/promises';
import { InvokeCommand, LambdaClient, type LambdaClientConfig } from '@aws-sdk/client-lambda';
import { StoreUnavailable } from '../core/errors.ts';
import { log } from '../telemetry/log.ts';
import type { InputOf, Transport, WorkspaceReply, WorkspaceRequest } from './protocol.ts';

/** Refusals from before the handler runs. They pass by themselves, but outlast the SDK's own retries. */
const NOT_READY = new Set([
  'ResourceNotReadyException',
  'ResourceConflictException',
  'ENINotReadyException',
  'EFSMountConnectivityException',
  'EFSMountTimeoutException',
  'EFSIOException',
]);
const NOT_READY_PATIENCE_MS = 240_000;
/** Our own instance may be what keeps the function from starting, so the turn soon leaves it and resumes later. */
const THROTTLED_PATIENCE_MS = 5000;
/** What an invocation may take besides its program: a cold start, the lock and the file system. */
const OVERHEAD_SECONDS = 90;

class WorkspaceFunctionFailed extends Error {
  override readonly name = 'WorkspaceFunctionFailed';
}

function patienceFor({ name }: Error): number {
  if (name === 'TooManyRequestsException') return THROTTLED_PATIENCE_MS;
  return NOT_READY.has(name) ? NOT_READY_PATIENCE_MS : 0;
}

export type LambdaAccess = Pick<LambdaClientConfig, 'endpoint' | 'region' | 'credentials'>;

export function lambdaTransport(functionName: string, access?: LambdaAccess): Transport {
  const client = new LambdaClient({ ...access, requestHandler: { connectionTimeout: 5000 } });

  async function invoke(request: WorkspaceRequest, signal?: AbortSignal): Promise<WorkspaceReply> {
    const runSeconds =
      request.operation === 'run' ? (request.input as InputOf<'run'>).program.timeoutSeconds : 0;
    const seconds = OVERHEAD_SECONDS + runSeconds;
    const timeout = AbortSignal.timeout(seconds * 1000);
    const { FunctionError, Payload } = await client.send(
      new InvokeCommand({ FunctionName: functionName, Payload: JSON.stringify(request) }),
      { abortSignal: signal ? AbortSignal.any([signal, timeout]) : timeout },
    );
    if (FunctionError || !Payload) throw new WorkspaceFunctionFailed(Payload?.transformToString());
    return JSON.parse(Payload.transformToString()) as WorkspaceReply;
  }

  return async (request, signal) => {
    const startedAt = Date.now();
    for (let tries = 0; ; tries++) {
      try {
        return await invoke(request, signal);
      } catch (error) {
        signal?.throwIfAborted();
        log.warn('A call to the workspace function failed.', { operation: request.operation, tries, error });
        const pauseMs = Math.min(200 * 2 ** tries, 10_000) * (0.5 + Math.random() / 2);
        const mayPass =
          error instanceof WorkspaceFunctionFailed
            ? tries === 0
            : Date.now() + pauseMs < startedAt + patienceFor(error as Error);
        if (!mayPass) throw new StoreUnavailable('Could not reach the workspace.', { cause: error });
        await sleep(pauseMs, undefined, { signal });
      }
    }
  };
}
