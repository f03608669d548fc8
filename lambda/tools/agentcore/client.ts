import type { BedrockAgentCoreClient } from '@aws-sdk/client-bedrock-agentcore';
import type { OptionNames } from '../../core/known-options.ts';

/** The options of a tool that runs in Amazon Bedrock AgentCore. */
export interface AgentCoreOptions {
  /** The AWS region in which AgentCore is called. @default the agent's own region */
  region?: string;
  /** The id of a resource of your own, to which you grant the agent access. @default the one that AWS provides */
  identifier?: string;
  /** How long an AgentCore session lasts, busy or idle, from 60 to 28,800. @default 900 */
  sessionSeconds?: number;
}

export const AGENTCORE_OPTIONS: OptionNames<AgentCoreOptions> = {
  region: true,
  identifier: true,
  sessionSeconds: true,
};

export const DEFAULT_SESSION_SECONDS = 900;

const clients = new Map<string, BedrockAgentCoreClient>();

/** `once` turns retries off, for a call that would run the model's code a second time. */
export async function agentCoreClient(
  region: string | undefined,
  tries: 'once' | 'retried' = 'retried',
): Promise<BedrockAgentCoreClient> {
  const { BedrockAgentCoreClient } = await import('./sdk.ts');
  const key = `${region} ${tries}`;
  const client =
    clients.get(key) ?? new BedrockAgentCoreClient({ region, ...(tries === 'once' && { maxAttempts: 1 }) });
  clients.set(key, client);
  return client;
}

/** For a Get or Stop of a session that AgentCore no longer knows. */
export function ignoreMissing(error: Error): undefined {
  if (error.name !== 'ResourceNotFoundException') throw error;
}
