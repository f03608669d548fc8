import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';

export interface SecretVersion {
  text: string;
  createdAt: number;
}

const clients = new Map<string | undefined, SecretsManagerClient>();

/** A secret can only be read in its own region. A bare name is in the function's. */
function clientFor(arn: string): SecretsManagerClient {
  const region = arn.split(':')[3];
  const requestHandler = { connectionTimeout: 2_000, requestTimeout: 3_000, throwOnRequestTimeout: true };
  if (!clients.has(region)) clients.set(region, new SecretsManagerClient({ region, requestHandler }));
  return clients.get(region)!;
}

/** Resolves to undefined when there is no such secret or version, or the secret is being deleted. */
export async function readSecret(
  arn: string,
  stage: 'AWSCURRENT' | 'AWSPREVIOUS' = 'AWSCURRENT',
): Promise<SecretVersion | undefined> {
  try {
    const version = await clientFor(arn).send(
      new GetSecretValueCommand({ SecretId: arn, VersionStage: stage }),
    );
    return { text: version.SecretString ?? '', createdAt: version.CreatedDate?.getTime() ?? 0 };
  } catch (error) {
    if (['ResourceNotFoundException', 'InvalidRequestException'].includes((error as Error).name))
      return undefined;
    throw error;
  }
}
