import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { ClientAuth } from '../../lambda/client/options.ts';
import { PREVIOUS_DEFAULT_MODEL_ID } from '../../lambda/models/bedrock/default-model.ts';
import { outputPrefix, uniqueOutputPrefix } from '../../lib/server/output-prefix.ts';
import { awsFailure, CLIENT_SETTINGS } from '../aws.ts';
import { CliError, usageError } from '../exit.ts';

interface DeployedAgent {
  url: string;
  /** The Bedrock models that it is expected to call. */
  models: string[];
  /** Looks the credential up. A user who brings one needs no right to read the stack's. */
  auth(): Promise<ClientAuth | undefined>;
}

/** Finds an `A2AServer` by the outputs that it adds to its stack. */
export async function findDeployedAgent(stack: string, server?: string): Promise<DeployedAgent> {
  const { outputs, region } = await outputsOf(stack);
  const servers = [...outputs.keys()]
    .flatMap((key) => /^(.*)CardUrl$/.exec(key)?.[1] ?? [])
    .filter((id) => outputs.has(`${id}Url`) && outputs.has(`${id}Auth`));
  if (servers.length === 0) {
    throw new CliError(`The stack ${stack} has no A2AServer among its outputs. Has its deployment finished?`);
  }
  const named = (prefix: string): string[] =>
    servers.filter((each) => each.toLowerCase() === prefix.toLowerCase());
  const [id, ...others] =
    server === undefined
      ? servers
      : ([uniqueOutputPrefix(server), outputPrefix(server)].map(named).find((found) => found.length > 0) ??
        []);
  if (id === undefined || others.length > 0) {
    throw usageError(`Choose one of the agents in ${stack} with --server: ${servers.join(', ')}.`);
  }

  // A stack that 0.1.0 deployed has no such output.
  const models = outputs.get(`${id}BedrockModels`) ?? PREVIOUS_DEFAULT_MODEL_ID;
  return {
    url: outputs.get(`${id}Url`)!,
    models: models === 'none' ? [] : models.split(','),
    async auth() {
      const schemes = outputs.get(`${id}Auth`)!.split(',');
      const secretArn = outputs.get(`${id}ApiKeySecret`);
      if (schemes.includes('iam')) return { type: 'iam', region };
      if (secretArn) return { type: 'apiKey', key: await readKey(secretArn) };
      if (schemes.includes('none')) return undefined;
      throw new CliError(
        `${id} takes ${schemes.join(' or ') || 'a credential'}, which its stack does not hold. Give one with --token or --api-key.`,
      );
    },
  };
}

async function outputsOf(StackName: string): Promise<{ outputs: Map<string, string>; region: string }> {
  const client = new CloudFormationClient(CLIENT_SETTINGS);
  try {
    const { Stacks } = await client.send(new DescribeStacksCommand({ StackName }));
    const pairs = (Stacks?.[0]?.Outputs ?? []).map(
      ({ OutputKey = '', OutputValue = '' }) => [OutputKey, OutputValue] as const,
    );
    return { outputs: new Map(pairs), region: await client.config.region() };
  } catch (cause) {
    const { name, message } = cause as Error;
    if (name !== 'ValidationError' || !message.includes('does not exist')) {
      throw awsFailure(`read the stack ${StackName}`, 'cloudformation:DescribeStacks', cause);
    }
    throw new CliError(
      `There is no stack ${StackName} in ${await client.config.region()}. Check its name with "cdk list", and --region and --profile.`,
      { cause },
    );
  } finally {
    client.destroy();
  }
}

async function readKey(SecretId: string): Promise<string> {
  const client = new SecretsManagerClient({ ...CLIENT_SETTINGS, region: SecretId.split(':')[3] });
  try {
    return (await client.send(new GetSecretValueCommand({ SecretId }))).SecretString ?? '';
  } catch (cause) {
    throw awsFailure('read the API key', 'secretsmanager:GetSecretValue', cause);
  } finally {
    client.destroy();
  }
}
