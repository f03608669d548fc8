import type { ApiKeys } from '../../../http/auth/api-key.ts';
import { CALLER_NAME, CALLER_NAME_RULE } from '../../../http/auth/caller-id.ts';
import type { ApiKeyConfig } from '../../../http/auth/config.ts';
import { log } from '../../../telemetry/log.ts';
import { readSecret } from '../secrets-manager.ts';

type Entry = [caller: string, keys: string[]];

const isKey = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';

/** Reads every caller's keys. A deleted secret or a bad entry shuts out its own callers and no others. */
export async function loadApiKeys({ callers, directory, graceSeconds }: ApiKeyConfig): Promise<ApiKeys> {
  const [listed, ...named] = await Promise.all([
    directory ? readDirectory(directory) : [],
    ...Object.entries(callers).map(async ([name, arn]): Promise<Entry> => [
      name,
      await keysIn(arn, graceSeconds),
    ]),
  ]);
  return Object.fromEntries([...listed, ...named]);
}

async function keysIn(arn: string, graceSeconds: number): Promise<string[]> {
  const current = await readSecret(arn);
  if (!isKey(current?.text)) {
    log.warn('An API key secret is missing or blank, so its caller is refused.', { secret: arn });
    return [];
  }
  const inGrace = Date.now() - current.createdAt < graceSeconds * 1000;
  const previous = inGrace ? await readSecret(arn, 'AWSPREVIOUS') : undefined;
  return [current.text, previous?.text].filter(isKey);
}

async function readDirectory(arn: string): Promise<Entry[]> {
  const listed = parseObject((await readSecret(arn))?.text ?? '');
  if (!listed) log.error('The API key directory must be a JSON object of names and keys.', { secret: arn });
  return Object.entries(listed ?? {}).flatMap(([name, own], index): Entry[] => {
    const keys = [own].flat();
    if (CALLER_NAME.test(name) && keys.every(isKey)) return [[name, keys]];
    // The position stands for the name, which may be a key written on the wrong side.
    log.error(
      `An API key entry is ignored. Give a name of ${CALLER_NAME_RULE}, and a key or a list of keys.`,
      {
        secret: arn,
        position: index + 1,
      },
    );
    return [];
  });
}

function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text.trim());
    return value && typeof value === 'object' && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
