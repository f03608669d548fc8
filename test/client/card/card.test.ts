import { generateAgentCardSignature } from '@a2a-js/sdk';
import { A2AAgent } from 'a2a-cdk/client';
import canonicalize from 'canonicalize';
import { exportJWK, FlattenedSign, generateKeyPair } from 'jose';
import { describe, expect, it, vi } from 'vitest';
import { echo, sdkServer } from '../sdk-server.ts';

const CARD = '/team/.well-known/agent-card.json';
const auth = { type: 'apiKey', key: 'secret-key' };

describe('the card', () => {
  it.each(['/team', '/team/', '/team//', CARD, `${CARD}/`, '/team \n', '/team/\u00A0'])(
    'is found from %j, once, on first use',
    async (path) => {
      const server = await sdkServer(echo);
      const agent = new A2AAgent({ endpoint: server.origin + path });
      await Promise.all([agent.invoke('a'), agent.invoke('b'), agent.getCard()]);
      expect(server.requests.filter(({ url }) => url === CARD)).toHaveLength(1);
      expect(agent).toMatchObject({ name: 'Order desk', description: 'Knows about orders.' });
    },
  );

  it.each([(url) => new URL(url), (url) => `\uFEFF${url}`])(
    'is found from the endpoint %s',
    async (typed) => {
      const server = await sdkServer(echo);
      expect(await new A2AAgent({ endpoint: typed(server.url) }).getCard()).toEqual(server.card);
    },
  );

  it('does not replace a given name or description', async () => {
    const server = await sdkServer(echo);
    const agent = new A2AAgent({ endpoint: server.url, name: 'orders', description: 'Mine.' });
    expect(await agent.getCard()).toEqual(server.card);
    expect(agent).toMatchObject({ name: 'orders', description: 'Mine.' });
  });

  it.each([
    ['is missing', (response) => response.sendStatus(404), 'HTTP 404'],
    ['is a web page', (response) => response.send('<html>'), 'not JSON'],
    ['is other JSON', (response) => response.json(null), 'not an agent card'],
    ['is huge', (response) => response.json({ name: 'x'.repeat(2 ** 20) }), 'over 1 MiB'],
    ['has no interface', (response) => response.json({ name: 'x' }), 'it offers: nothing'],
  ])('that %s is a clear error, and is fetched again', async (_, answer, message) => {
    const server = await sdkServer(echo);
    const agent = new A2AAgent({ endpoint: server.url });
    server.intercept = (_request, response) => answer(response);
    await expect(agent.invoke('Hi')).rejects.toMatchObject({
      code: 'invalid-card',
      message: expect.stringContaining(message),
    });
    server.intercept = (_request, _response, next) => next();
    expect((await agent.invoke('Hi')).state).toBe('completed');
  });

  it.each([
    ['', 'invalid-card'],
    ['/prod', 'unauthorized'],
  ])('that API Gateway forbids under the stage %j is %s', async (stage, code) => {
    const fetch = async () => Response.json({ message: 'Forbidden' }, { status: 403 });
    const agent = new A2AAgent({ endpoint: `https://abc.execute-api.example.invalid${stage}`, fetch });
    await expect(agent.getCard()).rejects.toMatchObject({ code });
  });

  it('gives the first binding that we speak, v1.0 before v0.3, and its tenant', async () => {
    const server = await sdkServer(echo);
    const [spoken] = server.card.supportedInterfaces;
    const elsewhere = `${server.origin}/elsewhere`;
    server.card.supportedInterfaces = [
      { ...spoken, url: elsewhere, protocolBinding: 'GRPC' },
      { ...spoken, url: elsewhere, protocolVersion: '0.3' },
      { ...spoken, url: elsewhere, protocolVersion: '2.0' },
      { ...spoken, tenant: 'acme' },
    ];
    expect((await new A2AAgent({ endpoint: server.url }).invoke('Hi')).state).toBe('completed');
    expect(server.requests.at(-1).body.params.tenant).toBe('acme');
  });
});

describe('another origin', () => {
  async function pair() {
    const [front, back] = [await sdkServer(echo), await sdkServer(echo)];
    front.card = back.card;
    return { front, back };
  }

  it.each([{ auth }, { fetch: (...request) => fetch(...request) }])(
    'that a card names gets no credentials',
    async (options) => {
      const { front, back } = await pair();
      await expect(new A2AAgent({ endpoint: front.url, ...options }).invoke('Hi')).rejects.toThrow(
        'trustedOrigins',
      );
      expect(back.requests).toEqual([]);
    },
  );

  it('that a redirect names gets no credentials', async () => {
    const { front, back } = await pair();
    front.intercept = (request, response) => response.redirect(307, back.origin + request.url);
    await expect(new A2AAgent({ endpoint: front.url, auth }).invoke('Hi')).rejects.toThrow('trustedOrigins');
    expect(back.requests).toEqual([]);
  });

  it('is called when it is trusted, or when there is nothing to give away', async () => {
    const { front, back } = await pair();
    await new A2AAgent({ endpoint: front.url }).invoke('Hi');
    await new A2AAgent({ endpoint: front.url, auth, trustedOrigins: [back.url] }).invoke('Hi');
    expect(back.requests.map(({ headers }) => headers['x-api-key'])).toEqual([undefined, 'secret-key']);
  });

  it('is not needed for a redirect within the origin, and a loop of them ends', async () => {
    const server = await sdkServer(echo);
    server.intercept = (request, response, next) =>
      /^\/(old|loop)/.test(request.url)
        ? response.redirect(308, request.url.replace('/old', '/team'))
        : next();
    expect((await new A2AAgent({ endpoint: `${server.origin}/old`, auth }).invoke('Hi')).state).toBe(
      'completed',
    );
    await expect(new A2AAgent({ endpoint: `${server.origin}/loop` }).getCard()).rejects.toThrow('HTTP 308');
  });
});

describe('a signed card', () => {
  const header = { alg: 'ES256', kid: 'one', typ: 'JOSE' };
  const signers = {
    'the SDK': (card, key) => generateAgentCardSignature(key, header)(card),
    async 'the specification'(card, key) {
      const signed = await new FlattenedSign(Buffer.from(canonicalize(card)))
        .setProtectedHeader(header)
        .sign(key);
      return { ...card, signatures: [{ protected: signed.protected, signature: signed.signature }] };
    },
  };
  async function keyPair() {
    const { privateKey, publicKey } = await generateKeyPair('ES256');
    return { privateKey, cardKeys: { keys: [{ ...(await exportJWK(publicKey)), kid: 'one' }] } };
  }

  it.each(Object.keys(signers))('verifies as %s signs it, and fails once it is changed', async (signer) => {
    const server = await sdkServer(echo);
    const { privateKey, cardKeys } = await keyPair();
    const securitySchemes = { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } };
    server.card = await signers[signer](
      { ...server.card, name: 'Café', securityRequirements: [], securitySchemes },
      privateKey,
    );
    const invoke = (keys) => new A2AAgent({ endpoint: server.url, cardKeys: keys }).invoke('Hi');
    expect((await invoke(cardKeys)).state).toBe('completed');
    await expect(invoke((await keyPair()).cardKeys)).rejects.toMatchObject({ code: 'invalid-card' });
    securitySchemes.bearer.httpAuthSecurityScheme.scheme = 'Basic';
    await expect(invoke(cardKeys)).rejects.toThrow('No signature on the card matches');
    expect(server.received).toHaveLength(1);
  });

  it('takes keys from a URL, and refuses a card with no signature', async () => {
    const [server, keyHost] = [await sdkServer(echo), await sdkServer(echo)];
    const { privateKey, cardKeys } = await keyPair();
    keyHost.intercept = vi.fn((_request, response) => response.json(cardKeys));
    const agent = new A2AAgent({ endpoint: server.url, auth, cardKeys: `${keyHost.origin}/jwks.json` });
    await expect(agent.getCard()).rejects.toThrow('not signed');
    server.card = await signers['the SDK'](server.card, privateKey);
    expect((await agent.getCard()).name).toBe('Order desk');
    expect(keyHost.requests.map(({ headers }) => headers['x-api-key'])).not.toContain('secret-key');
  });
});
