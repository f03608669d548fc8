import { verify } from 'node:crypto';
import { verifyAgentCardSignature } from '@a2a-js/sdk';
import canonicalize from 'canonicalize';
import { calculateJwkThumbprint, createLocalJWKSet, decodeProtectedHeader, flattenedVerify } from 'jose';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import type { Authenticator } from '../../../lambda/http/auth/authenticator.ts';
import { kmsSigner } from '../../../lambda/http/card/kms-signer.ts';
import { startAwsEndpoint } from '../../rig/aws-endpoint.ts';
import { kms } from '../../rig/services/kms.ts';
import { BASE_URL, startApp } from '../harness.ts';

const [OLD, NEW] = ['old', 'new'].map((id) => `arn:aws:kms:us-west-2:000000000000:key/${id}`);
const CARD = 'GET /.well-known/agent-card.json';

const aws = await startAwsEndpoint();
const keys = [OLD, NEW].map((arn) => ({
  arn,
  properties: { KeySpec: 'ECC_NIST_P256', KeyUsage: 'SIGN_VERIFY' },
}));
aws.services.kms = kms({ all: () => keys, find: () => undefined } as any);
vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
afterAll(() => aws.close());

const authenticator: Authenticator = {
  securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
  securityRequirements: [{ schemes: { bearer: { list: [] } } }],
  authenticate: async () => ({ id: 'alice', claims: {} }),
};

function startSigned(keyIds: string[]) {
  // Longer than the 4,096 bytes that KMS signs directly.
  const agent = {
    name: 'Café',
    description: 'Serves coffee. '.repeat(400),
    extendedCard: { version: '2.0.0' },
  };
  const server = startApp(agent, { authenticator, signer: kmsSigner(keyIds) });
  const get = async (route: string): Promise<any> => (await server.request(route)).json();
  return { ...server, get, keySet: () => get('GET /.well-known/jwks.json') };
}

/** By the specification: any one signature over the canonical form of the served JSON. */
async function verifies({ signatures, ...card }: any, keySet: any): Promise<boolean> {
  const payload = Buffer.from(canonicalize(card)!).toString('base64url');
  const checks = signatures.map((jws: any) =>
    flattenedVerify({ ...jws, payload }, createLocalJWKSet(keySet)),
  );
  return (await Promise.allSettled(checks)).some(({ status }) => status === 'fulfilled');
}

it('signs the card as served, so that any change to its security breaks it', async () => {
  const server = startSigned([OLD]);
  const [card, keySet] = [await server.get(CARD), await server.keySet()];
  expect(await verifies(card, keySet)).toBe(true);
  expect(await verifies(await server.get('GET /extendedAgentCard'), keySet)).toBe(true);
  expect(decodeProtectedHeader(card.signatures[0])).toEqual({
    alg: 'ES256',
    typ: 'JOSE',
    kid: await calculateJwkThumbprint(keySet.keys[0]),
    jku: `${BASE_URL}.well-known/jwks.json`,
  });
  const changed = { ...card, securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Basic' } } } };
  expect(await verifies(changed, keySet)).toBe(false);
  expect(await verifies({ ...card, securityRequirements: [{ schemes: { other: {} } }] }, keySet)).toBe(false);

  vi.spyOn(console, 'debug').mockReturnValue();
  const officialCheck = verifyAgentCardSignature(async () => keySet.keys[0]);
  await expect(officialCheck(card)).resolves.toBeUndefined();
  await expect(officialCheck(changed)).rejects.toThrow('No valid signatures');
});

it('verifies under either key during a rotation, and changes its ETag', async () => {
  const [before, during, after] = [[OLD], [OLD, NEW], [NEW]].map(startSigned);
  const card = await during.get(CARD);
  for (const server of [before, after]) expect(await verifies(card, await server.keySet())).toBe(true);
  expect(await verifies(await before.get(CARD), await after.keySet())).toBe(false);
  const etagOf = async (server: typeof before) => (await server.request(CARD)).headers.get('etag');
  expect(await etagOf(during)).not.toBe(await etagOf(before));
  expect(await etagOf(startSigned([OLD]))).toBe(await etagOf(before));
});

it('gives 503 and no unsigned card while KMS is down, then signs once', async () => {
  const { request } = startSigned([OLD]);
  const restore = aws.intercept(({ action }) => (action === 'kms:Sign' ? 'unavailable' : undefined));
  onTestFinished(restore);
  expect((await request(CARD)).status).toBe(503);
  restore();
  const first = await (await request(CARD)).text();
  expect(await (await request(CARD)).text()).toBe(first);
  expect(JSON.parse(first).signatures).not.toHaveLength(0);
});

it('converts signatures whose numbers have a leading zero or a sign byte', async () => {
  const [key] = await kmsSigner([OLD]).keys();
  const real = aws.services.kms;
  onTestFinished(() => void (aws.services.kms = real));
  const input = Buffer.from('card');
  expect(
    verify(
      'sha256',
      input,
      { key: key.jwk, format: 'jwk', dsaEncoding: 'ieee-p1363' },
      await key.sign(input),
    ),
  ).toBe(true);

  const der = Buffer.from(`3044021f${'11'.repeat(31)}022100${'ff'.repeat(32)}`, 'hex');
  aws.services.kms = {
    ...real,
    answer: () => ({ status: 200, body: JSON.stringify({ Signature: der.toString('base64') }) }),
  };
  expect(Buffer.from(await key.sign(input)).toString('hex')).toBe(`00${'11'.repeat(31)}${'ff'.repeat(32)}`);
});

it('never signs a URL that came from the Host header', async () => {
  const request = new Request('https://other.test/.well-known/agent-card.json');
  await expect(startSigned([OLD]).app.fetch(request)).rejects.toThrow('needs publicUrl');
});
