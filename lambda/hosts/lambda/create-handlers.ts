import type { APIGatewayProxyEvent, StreamifyHandler } from 'aws-lambda';
import { isAgent } from '../../agent/define-agent.ts';
import type { AuthConfig } from '../../http/auth/config.ts';
import type { jwtAuthenticator } from '../../http/auth/jwt.ts';
import type { kmsSigner } from '../../http/card/kms-signer.ts';
import { createAwsBackend } from '../../stores/aws/aws-backend.ts';
import { flushTelemetry } from '../../telemetry/lifecycle.ts';
import { remoteWorkspaces } from '../../workspace/remote.ts';
import { assembleServer } from '../assemble-server.ts';
import { optionalJson, optionalNumber, required } from '../environment.ts';
import { apiHandler } from './api.ts';
import { configuredAuthenticator } from './auth/configured-authenticator.ts';
import type { eventBridgeSender } from './event-bridge.ts';
import { prepareFirstRequest } from './prepare-first-request.ts';
import { type WorkerHandler, workerHandler } from './worker.ts';

export interface Handlers {
  api: StreamifyHandler<APIGatewayProxyEvent>;
  worker: WorkerHandler;
}

/** Passed in, so that only a stack that uses one has it in its bundle. */
interface Features {
  jwtAuthenticator?: typeof jwtAuthenticator;
  kmsSigner?: typeof kmsSigner;
  eventBridgeSender?: typeof eventBridgeSender;
}

/** Runs once, while Lambda starts an instance. A failure here fails the start, with its reason in the log. */
export async function createHandlers(
  exported: unknown,
  refreshSecrets: () => Promise<void>,
  features: Features,
): Promise<Handlers> {
  // Compiled CommonJS nests its default export.
  const agent = [exported, (exported as { default?: unknown } | undefined)?.default].find(isAgent);
  if (!agent) throw new TypeError("The entry file's default export must come from defineAgent().");
  const { A2A_SESSIONS_PREFIX, A2A_WORKSPACE_FUNCTION, A2A_PUBLIC_URL, A2A_BASE_PATH } = process.env;

  const queueUrl = required('A2A_QUEUE_URL');
  const serverId = required('A2A_SERVER_ID');
  const stores = createAwsBackend({
    tableName: required('A2A_TABLE'),
    bucketName: required('A2A_SESSIONS_BUCKET'),
    sessionsPrefix: A2A_SESSIONS_PREFIX,
    queueUrl,
    deadLetterQueueArn: process.env.A2A_DEAD_LETTER_QUEUE,
  });
  const auth = configuredAuthenticator(
    JSON.parse(required('A2A_AUTH')) as AuthConfig[],
    features.jwtAuthenticator,
  );
  const { tasks, http } = await assembleServer({
    agent,
    backend: {
      ...stores,
      ...(A2A_WORKSPACE_FUNCTION && { workspaces: remoteWorkspaces(A2A_WORKSPACE_FUNCTION) }),
    },
    serverId,
    retentionDays: optionalNumber('A2A_RETENTION_DAYS'),
    fileRetentionDays: optionalNumber('A2A_FILE_RETENTION_DAYS'),
    authenticator: auth.authenticator,
    publicUrl: A2A_PUBLIC_URL,
    signer: features.kmsSigner?.(required('A2A_SIGNING_KEYS').split(',')),
    cors: optionalJson('A2A_CORS'),
    eventBus: features.eventBridgeSender?.(required('A2A_EVENT_BUS'), serverId),
  });
  // Most wake-ups need no model, and none needs a key.
  if (process.env._HANDLER === 'index.api') await prepareFirstRequest(agent.options, auth);

  // A turn outlives its response when the client leaves, and Lambda freezes whatever is not awaited.
  const lifecycle = { before: refreshSecrets, settle: () => tasks.idle().finally(flushTelemetry) };
  return {
    api: apiHandler({ ...lifecycle, basePath: A2A_BASE_PATH ?? '', fetch: (...call) => http.fetch(...call) }),
    worker: workerHandler({ ...lifecycle, queueUrl, wake: (...call) => tasks.wake(...call) }),
  };
}
