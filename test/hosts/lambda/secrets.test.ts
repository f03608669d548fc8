import { json } from 'node:stream/consumers';
import { afterAll, afterEach, expect, it, vi } from 'vitest';
import { loadApiKeys } from '../../../lambda/hosts/lambda/auth/stored-api-keys.ts';
import { loadSecretVariables } from '../../../lambda/hosts/lambda/secret-variables.ts';
import { listen } from '../../rig/loopback.ts';

/** Each secret's versions, the current one first; or the error that reading it gives. */
let stored: Record<string, string[] | string> = {};
let changedAt = Date.now();

const service = await listen(async (request, response) => {
  const { SecretId, VersionStage } = (await json(request)) as any;
  const region = SecretId.split(':')[3] ?? 'us-west-2';
  const secret = request.headers.authorization?.includes(`/${region}/`) ? stored[SecretId] : undefined;
  const SecretString = Array.isArray(secret) ? secret[VersionStage === 'AWSPREVIOUS' ? 1 : 0] : undefined;
  if (SecretString !== undefined)
    return response.end(JSON.stringify({ SecretString, CreatedDate: changedAt / 1000 }));
  response
    .writeHead(400)
    .end(JSON.stringify({ __type: typeof secret === 'string' ? secret : 'ResourceNotFoundException' }));
});
vi.stubEnv('AWS_ENDPOINT_URL', service.url).stubEnv('AWS_REGION', 'us-west-2');
afterAll(() => service.close());
afterEach(() => void vi.useRealTimers());

const skip = (seconds: number) => vi.setSystemTime(Date.now() + seconds * 1000);
const keysOf = (callers: Record<string, string>, directory?: string) =>
  loadApiKeys({ type: 'apiKey', callers, directory, graceSeconds: 3600 });

it("accepts a caller's previous key for the grace period alone", async () => {
  stored = { a: ['new', 'old', 'older'], b: ['first'] };
  changedAt = Date.now();
  expect(await keysOf({ alice: 'a', bob: 'b' })).toEqual({ alice: ['new', 'old'], bob: ['first'] });
  skip(3601);
  expect(await keysOf({ alice: 'a' })).toEqual({ alice: ['new'] });
});

it('shuts out only the callers whose secret is gone, being deleted or blank', async () => {
  stored = { a: ['key'], deleted: 'InvalidRequestException', blank: [' \n', 'old'] };
  expect(await keysOf({ alice: 'a', bob: 'gone', carol: 'deleted', dan: 'blank' })).toEqual({
    alice: ['key'],
    bob: [],
    carol: [],
    dan: [],
  });
});

it("reads a secret in the secret's own region", async () => {
  const abroad = 'arn:aws:secretsmanager:eu-west-1:111111111111:secret:key-AbCdEf';
  stored = { [abroad]: ['far'], b: ['near'] };
  expect(await keysOf({ alice: abroad, bob: 'b' })).toEqual({ alice: ['far'], bob: ['near'] });
});

it('does not take a refusal to read for a missing key', async () => {
  stored = { a: 'AccessDeniedException' };
  await expect(keysOf({ alice: 'a' })).rejects.toMatchObject({ name: 'AccessDeniedException' });
});

it('reads a directory as an editor saves it, and skips its bad entries', async () => {
  stored = {
    all: ['\uFEFF{\r\n"alice": "a", "bob": ["b1", "b2"], "no spaces": "c", "dan": 7\r\n}\r\n'],
    broken: ['{"alice": '],
  };
  expect(await keysOf({}, 'all')).toEqual({ alice: ['a'], bob: ['b1', 'b2'] });
  expect(await keysOf({}, 'broken')).toEqual({});
});

it('sets secret variables, follows a change after five minutes, and keeps them through an outage', async () => {
  vi.stubEnv('CRM_TOKEN', undefined);
  vi.stubEnv('A2A_SECRETS', '{"CRM_TOKEN":"crm"}');
  stored = {};
  await expect(loadSecretVariables()).rejects.toThrow(/secret for CRM_TOKEN does not exist/);
  stored = { crm: [''] };
  await expect(loadSecretVariables()).rejects.toThrow(/holds no text/);
  stored = { crm: ['one'] };
  const refresh = await loadSecretVariables();
  const after = async (seconds: number, secret: string[] | string) => {
    stored = { crm: secret };
    skip(seconds);
    await refresh();
    return process.env.CRM_TOKEN;
  };
  expect([
    await after(200, ['two']),
    await after(101, ['two']),
    await after(301, 'AccessDeniedException'),
  ]).toEqual(['one', 'two', 'two']);
});
