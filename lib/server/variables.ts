// The variables through which a server configures its runtime, and which a user therefore may not set.
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import type { IConstruct } from 'constructs';
import { MEMORY_VARIABLE, SETTINGS_VARIABLE } from '../../lambda/workspace/linux/microvm/settings.ts';
import { basePathOf } from '../gateway/options.ts';
import { DEFAULT_RETENTION } from '../lifecycle/retention.ts';
import { secretId } from '../permissions/secret-access.ts';
import { type AgentStorage, longerBucketDays, OBJECT_PREFIX } from '../storage/agent-storage.ts';
import type { AgentWorkspace } from '../workspace/agent-workspace.ts';
import type { A2AServerProps } from './server-props.ts';

/** Variables that the construct sets, each with the prop that decides it. */
const OWN_VARIABLES: Record<string, string> = {
  A2A_AUTH: "'auth'",
  A2A_BASE_PATH: "'basePath'",
  A2A_CONNECTIONS: 'connect()',
  A2A_CORS: "'cors'",
  A2A_DEAD_LETTER_QUEUE: "the server's own queue",
  A2A_METRICS_SERVER: "'serverId'",
  A2A_QUEUE_URL: "the server's own queue",
  A2A_RETENTION_DAYS: "'retention'",
  A2A_FILE_RETENTION_DAYS: "'migration.formerRetention'",
  A2A_SECRETS: "'secrets'",
  A2A_SERVER_ID: "'serverId'",
  A2A_SESSIONS_BUCKET: "'bucket'",
  A2A_SIGNING_KEYS: "'signingKeys'",
  A2A_TABLE: "'table'",
  A2A_WORKSPACE_FUNCTION: "'workspace'",
  [SETTINGS_VARIABLE]: "'linuxSandbox'",
  [MEMORY_VARIABLE]: "'linuxSandbox.memory'",
};

interface ServerParts extends IConstruct {
  readonly serverId: string;
  readonly storage: AgentStorage;
  readonly workspace: AgentWorkspace | undefined;
  readonly queue: sqs.IQueue;
  readonly deadLetterQueue: sqs.IQueue;
  readonly signingKeys: kms.IKey[];
}

/** One with a falsy value is not to be set. */
export function runtimeVariables(
  server: ServerParts,
  props: A2AServerProps,
  fixedUrl: string | undefined,
  sandboxVariables?: Record<string, string>,
): Record<string, string | false | undefined> {
  const secrets = Object.entries(props.secrets ?? {}).map(([name, secret]) => [name, secretId(secret)]);
  return {
    A2A_SERVER_ID: server.serverId,
    A2A_METRICS_SERVER: server.serverId,
    A2A_TABLE: server.storage.table.tableName,
    A2A_SESSIONS_BUCKET: server.storage.bucket.bucketName,
    A2A_QUEUE_URL: server.queue.queueUrl,
    A2A_DEAD_LETTER_QUEUE: server.deadLetterQueue.queueArn,
    A2A_RETENTION_DAYS: String((props.retention ?? DEFAULT_RETENTION).toDays()),
    A2A_FILE_RETENTION_DAYS: longerBucketDays(server.storage.bucket, props)?.toString(),
    A2A_WORKSPACE_FUNCTION: server.workspace?.handler.functionName,
    ...sandboxVariables,
    A2A_PUBLIC_URL: fixedUrl,
    A2A_BASE_PATH: basePathOf(props),
    A2A_SIGNING_KEYS: server.signingKeys.map((key) => key.keyArn).join(','),
    A2A_SECRETS: secrets.length > 0 && JSON.stringify(Object.fromEntries(secrets)),
    A2A_CORS: props.cors && JSON.stringify({ allowOrigins: props.cors.allowOrigins }),
    A2A_TRACING: props.tracing && 'xray',
    OTEL_SERVICE_NAME: props.environment?.OTEL_SERVICE_NAME ?? server.node.id,
    POWERTOOLS_SERVICE_NAME: props.environment?.POWERTOOLS_SERVICE_NAME ?? server.node.id,
  };
}

export function* variableProblems({
  environment = {},
  secrets = {},
  publicUrl,
  domain,
  tracing,
  eventBus,
}: A2AServerProps): Generator<string> {
  const taken: Record<string, string | false | undefined> = {
    ...OWN_VARIABLES,
    A2A_PUBLIC_URL: publicUrl ? "'publicUrl'" : domain && "'domain'",
    A2A_EVENT_BUS: eventBus && "'eventBus'",
    A2A_TRACING: tracing && "'tracing'",
  };
  for (const [prop, variables] of Object.entries({ environment, secrets })) {
    for (const name of Object.keys(variables)) {
      if (!/^[A-Za-z]\w+$/.test(name))
        yield `'${prop}' names '${name}'; Lambda needs a letter followed by letters, digits or '_'.`;
      else if (Object.hasOwn(taken, name) && taken[name])
        yield `'${prop}' sets ${name}, which comes from ${taken[name]}; remove it.`;
      else if (/^AWS_(REGION|DEFAULT_REGION|ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)$/.test(name))
        yield `'${prop}' sets ${name}, which Lambda reserves; remove it.`;
    }
  }
  const prefix = environment.A2A_SESSIONS_PREFIX;
  if (prefix !== undefined && !prefix.startsWith(OBJECT_PREFIX))
    yield `'environment' sets A2A_SESSIONS_PREFIX to '${prefix}'; start it with '${OBJECT_PREFIX}', where the agent may write.`;
  for (const name of Object.keys(secrets)) {
    if (Object.hasOwn(environment, name)) yield `'environment' and 'secrets' both set ${name}; remove one.`;
  }
}
