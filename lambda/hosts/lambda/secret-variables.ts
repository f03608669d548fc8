import { log } from '../../telemetry/log.ts';
import { optionalJson } from '../environment.ts';
import { readSecret } from './secrets-manager.ts';

const FRESH_MS = 5 * 60_000;

/** Sets the variables of the `secrets` prop. Resolves to a function that sets them again once they are stale. */
export async function loadSecretVariables(): Promise<() => Promise<void>> {
  const secrets = Object.entries(optionalJson<Record<string, string>>('A2A_SECRETS') ?? {});
  const load = (): Promise<unknown> => Promise.all(secrets.map(([name, arn]) => setVariable(name, arn)));
  await load();
  let loadedAt = Date.now();

  return async () => {
    if (Date.now() - loadedAt < FRESH_MS) return;
    loadedAt = Date.now();
    await load().catch((error) =>
      log.warn('Could not read the secrets again; keeping their values.', { error }),
    );
  };
}

async function setVariable(name: string, arn: string): Promise<void> {
  const secret = await readSecret(arn);
  if (!secret?.text) throw new Error(`The secret for ${name} does not exist, or holds no text: ${arn}`);
  process.env[name] = secret.text;
}
