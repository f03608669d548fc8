import { A2AClientError } from '../../lambda/client/errors.ts';
import type { A2AAgentOptions, ClientAuth } from '../../lambda/client/options.ts';
import { type AwsFlags, useAwsFlags } from '../aws.ts';
import { asSentence, CliError, usageError } from '../exit.ts';
import { httpUrl } from '../http-url.ts';
import type { Terminal } from '../terminal.ts';

export interface TargetFlags extends AwsFlags {
  stack?: string;
  server?: string;
  apiKey?: string;
  apiKeyHeader?: string;
  token?: string;
  tokenUrl?: string;
  clientId?: string;
  clientSecret?: string;
  scope?: string[];
  audience?: string;
  resource?: string;
  iam?: boolean;
  onBehalfOf?: string;
  timeout: number;
  json?: boolean;
}

const DEV_URL = 'http://127.0.0.1:9000/';

/** The agent that a command is aimed at. With `anonymous`, a stack's credential is not looked up. */
export async function resolveTarget(
  url: string | undefined,
  flags: TargetFlags,
  terminal: Terminal,
  anonymous = false,
): Promise<A2AAgentOptions> {
  const { stack, server, timeout } = flags;
  useAwsFlags(flags);
  if (stack === undefined) {
    if (server !== undefined) throw usageError('--server needs --stack.');
    const { A2A_URL, A2A_API_KEY, A2A_TOKEN } = process.env;
    const endpoint =
      url === undefined ? httpUrl('A2A_URL', A2A_URL || DEV_URL) : httpUrl("The agent's address", url);
    const auth =
      authOf(flags) ?? authOf({ ...flags, apiKey: A2A_API_KEY || undefined, token: A2A_TOKEN || undefined });
    return { endpoint, timeout, auth };
  }
  if (url !== undefined) throw usageError('Give a URL or --stack, not both. Put a message in quotes.');
  if (!stack.trim()) throw usageError('--stack takes the name of a stack.');
  return terminal.waitingFor(`Reading the stack ${stack}`, async () => {
    const deployed = await (await import('./stack.ts')).findDeployedAgent(stack.trim(), server);
    return {
      endpoint: deployed.url,
      timeout,
      auth: authOf(flags) ?? (anonymous ? undefined : await deployed.auth()),
    };
  });
}

function oauthOf(flags: TargetFlags): ClientAuth | undefined {
  const { tokenUrl, clientId, scope: scopes, audience, resource } = flags;
  if (tokenUrl === undefined) {
    if ((clientId ?? flags.clientSecret ?? scopes ?? audience ?? resource) === undefined) return undefined;
    throw usageError('--client-id, --client-secret, --scope, --audience and --resource need --token-url.');
  }
  const clientSecret = flags.clientSecret ?? process.env.A2A_CLIENT_SECRET;
  if (!clientId || !clientSecret)
    throw usageError('--token-url needs --client-id, and --client-secret or A2A_CLIENT_SECRET.');
  return {
    type: 'oauth',
    tokenUrl: httpUrl('--token-url', tokenUrl),
    clientId,
    clientSecret,
    scopes,
    audience,
    resource,
  };
}

function authOf(flags: TargetFlags): ClientAuth | undefined {
  const { apiKey, apiKeyHeader, token, iam, region } = flags;
  const oauth = oauthOf(flags);
  if (oauth) return oauth;
  if (iam) return { type: 'iam', region };
  if (apiKey !== undefined) return { type: 'apiKey', key: apiKey, header: apiKeyHeader };
  if (token !== undefined) return { type: 'bearer', token: token.replace(/^\s*Bearer\s+/i, '') };
  return undefined;
}

/** Adds what to do about a failed call. */
export function explainClientError(error: unknown, target: A2AAgentOptions): unknown {
  if (!(error instanceof A2AClientError)) return error;
  const fix = fixOf(error, target);
  return fix ? new CliError(`${asSentence(error.message)} ${fix}`, { cause: error }) : error;
}

function fixOf(
  { code, reason, status, taskId }: A2AClientError,
  { endpoint, auth, onBehalfOf }: A2AAgentOptions,
): string | undefined {
  if (status === 429) return 'Try again later.';
  if (status === 403 && onBehalfOf) return "--on-behalf-of needs a delegate's credential.";
  if (code === 'unauthorized') {
    if (!auth) return 'Give a credential with --api-key, --token or --iam, or use --stack.';
    const pair = auth.type === 'apiKey' && typeof auth.key === 'string' && /^[^=]+=[^=]/.test(auth.key);
    return pair ? 'Here --api-key takes the key alone, without NAME=.' : 'Check the credential.';
  }
  if (reason === 'TASK_NOT_FOUND') return 'A task is seen only by its own caller.';
  if (taskId && (code === 'timeout' || code === 'unavailable')) {
    return `The task may still be running: follow it with "a2a-cdk tasks watch ${taskId}".`;
  }
  if (code === 'timeout') return 'Allow longer with --timeout.';
  if (code === 'unavailable' && endpoint === DEV_URL) return 'Start "a2a-cdk dev", or give a URL or --stack.';
  if (code === 'invalid-card') return "Check the URL: it is the agent's base URL, with any stage or prefix.";
  return undefined;
}
