import { expect, it, vi } from 'vitest';
import { prepareFirstRequest } from '../../../lambda/hosts/lambda/prepare-first-request.ts';
import { preloadableApiKeys } from '../../../lambda/http/auth/api-key.ts';
import { requestWith } from '../../http/auth/issuer.ts';

const KEYS = { alice: 'key' };

/** Starts an instance, and gives the caller of its first request. */
async function firstCaller(load) {
  const keys = preloadableApiKeys(load);
  await prepareFirstRequest({}, keys);
  expect(load).toHaveBeenCalledOnce();
  return (await keys.authenticator.authenticate(requestWith({ 'X-API-Key': 'key' }))).id;
}

it('spares the first request the read of the keys', async () => {
  const load = vi.fn().mockResolvedValue(KEYS);
  expect(await firstCaller(load)).toBe('alice');
  expect(load).toHaveBeenCalledOnce();
});

it.each([
  ['fails', () => Promise.reject(new Error('down'))],
  ['never ends', () => new Promise(() => {})],
])('starts all the same if that read %s, and the request reads them', async (_, firstRead) => {
  const load = vi.fn().mockImplementationOnce(firstRead).mockResolvedValue(KEYS);
  expect(await firstCaller(load)).toBe('alice');
  expect(load).toHaveBeenCalledTimes(2);
});
