import { devHooks } from '../../telemetry/dev-hooks.ts';
import { A2AClientError } from '../errors.ts';
import type { ClientAuth, Secret } from '../options.ts';
import { expiring } from './expiring.ts';

interface StoredSecret {
  secretArn?: string;
  /** The secret itself, in place of `secretArn`. */
  value?: string;
  /** The key to read, when the secret is a JSON object. */
  field?: string;
}

type ConnectionAuth =
  | ({ type: 'apiKey'; header?: string } & StoredSecret)
  | ({ type: 'bearer' } & StoredSecret)
  | (Omit<Extract<ClientAuth, { type: 'oauth' }>, 'clientSecret'> & StoredSecret)
  | (Omit<Extract<ClientAuth, { type: 'tokenExchange' }>, 'clientSecret' | 'subjectToken'> & StoredSecret)
  | { type: 'iam'; region?: string };

type Connections = Record<string, { url: string; auth?: ConnectionAuth }>;

const SECRET_CACHE_SECONDS = 300;

/** Reads what `A2AServer.connect` or `dev --connect` put in the environment. */
export function readConnection(name: string): { endpoint: string; auth?: ClientAuth } {
  let connections: Connections;
  try {
    connections = {
      ...devHooks()?.connections,
      ...JSON.parse(process.env.A2A_CONNECTIONS || '{}'),
    } as Connections;
  } catch {
    throw new A2AClientError('misconfigured', 'A2A_CONNECTIONS is not valid JSON.');
  }
  const connection = Object.hasOwn(connections, name) ? connections[name] : undefined;
  if (!connection) {
    const known = Object.keys(connections).join(', ') || 'none';
    throw new A2AClientError(
      'misconfigured',
      `No connection is named '${name}' (known: ${known}). Add server.connect('${name}', …) to the stack, or give a2a-cdk dev that agent's file or --connect ${name}=URL.`,
    );
  }
  return { endpoint: connection.url, auth: connection.auth && clientAuth(connection.auth, name) };
}

function clientAuth(auth: ConnectionAuth, name: string): ClientAuth {
  switch (auth.type) {
    case 'apiKey':
      return { ...auth, key: secretOf(auth, name) };
    case 'bearer':
      return { ...auth, token: secretOf(auth, name) };
    case 'oauth':
      return { ...auth, clientSecret: secretOf(auth, name) };
    case 'tokenExchange': {
      const { secretArn, value, field, ...exchange } = auth;
      return { ...exchange, clientSecret: secretOf({ secretArn, value, field }, name) };
    }
    default:
      return auth;
  }
}

function secretOf({ secretArn = '', value, field }: StoredSecret, name: string): Secret {
  return expiring(async () => {
    const text = value ?? (await fetchSecret(secretArn, name));
    return { value: field ? fieldOf(text, field, name) : text, seconds: SECRET_CACHE_SECONDS };
  });
}

async function fetchSecret(secretArn: string, name: string): Promise<string> {
  const { GetSecretValueCommand, SecretsManagerClient } = await import('./secrets-manager.ts');
  // Another team's secret may be in another region.
  const client = new SecretsManagerClient({ region: secretArn.split(':')[3] || undefined });
  try {
    const command = new GetSecretValueCommand({ SecretId: secretArn });
    return (await client.send(command, { abortSignal: AbortSignal.timeout(10_000) })).SecretString ?? '';
  } catch (cause) {
    const { name: type, $fault } = cause as Error & { $fault?: string };
    const code = $fault === 'client' && type !== 'ThrottlingException' ? 'unauthorized' : 'unavailable';
    throw new A2AClientError(code, `Could not read the secret of the connection '${name}' (${type}).`, {
      cause,
    });
  } finally {
    client.destroy();
  }
}

function fieldOf(text: string, field: string, name: string): string {
  let value: unknown;
  try {
    value = (JSON.parse(text) as Record<string, unknown>)[field];
  } catch {
    // The parser's message would quote the secret.
  }
  // A server's key directory may list several keys for a caller, and it accepts any of them.
  if (Array.isArray(value)) value = value[0];
  if (typeof value === 'string') return value;
  throw new A2AClientError(
    'misconfigured',
    `The secret of the connection '${name}' is not a JSON object with text in '${field}'.`,
  );
}
