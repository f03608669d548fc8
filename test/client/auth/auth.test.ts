import { A2AAgent } from 'a2a-cdk/client';
import express from 'express';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { echo, sdkServer } from '../sdk-server.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

async function guarded(header, accepts) {
  const server = await sdkServer(echo);
  server.intercept = (request, response, next) =>
    accepts(request.headers[header]) ? next() : response.sendStatus(401);
  return server;
}

describe('credentials', () => {
  it.each([
    [{ type: 'apiKey', key: 'k\n' }, 'x-api-key', 'k'],
    [{ type: 'apiKey', key: 'k', header: 'X-Team-Key' }, 'x-team-key', 'k'],
    [{ type: 'bearer', token: async () => 't' }, 'authorization', 'Bearer t'],
  ])('%j travel in %s', async (auth, header, value) => {
    const server = await guarded(header, (sent) => sent === value);
    expect((await new A2AAgent({ endpoint: server.url, auth }).invoke('Hi')).state).toBe('completed');
  });

  it('in the URL travel as Basic', async () => {
    const server = await guarded('authorization', (sent) => sent === `Basic ${btoa('me:p@ss')}`);
    const endpoint = server.url.replace('//', '//me:p%40ss@');
    expect((await new A2AAgent({ endpoint }).invoke('Hi')).state).toBe('completed');
  });

  it('that are refused are a typed error', async () => {
    const server = await guarded('x-api-key', () => false);
    const agent = new A2AAgent({ endpoint: server.url, auth: { type: 'apiKey', key: 'wrong' } });
    await expect(agent.invoke('Hi')).rejects.toMatchObject({
      code: 'unauthorized',
      status: 401,
      retryable: false,
    });
  });

  it.each([undefined, '', 'one\ntwo'])('such as %j are refused without being quoted', async (key) => {
    const server = await sdkServer(echo);
    await expect(
      new A2AAgent({ endpoint: server.url, auth: { type: 'apiKey', key } }).invoke('Hi'),
    ).rejects.toThrow(/^The credential is empty, or is not one line of ASCII text\.$/);
  });

  it("can come from the user's own fetch", async () => {
    const server = await guarded('x-own', (sent) => sent === 'yes');
    const own = (url, init) => fetch(url, { ...init, headers: [...init.headers, ['x-own', 'yes']] });
    expect((await new A2AAgent({ endpoint: server.url, fetch: own }).invoke('Hi')).state).toBe('completed');
  });
});

describe('OAuth client credentials', () => {
  async function oauth(clientSecret = 's:1') {
    const tokens = [];
    const issuer = await sdkServer(echo);
    issuer.intercept = (request, response) =>
      express.urlencoded()(request, response, () => {
        const known = request.headers.authorization === `Basic ${btoa('app:s%3A1')}`;
        if (!known) return response.status(401).json({ error: 'invalid_client' });
        expect(request.body).toEqual({ grant_type: 'client_credentials', scope: 'orders/read orders/write' });
        tokens.push(`token-${tokens.length}`);
        response.json({ access_token: tokens.at(-1), token_type: 'Bearer', expires_in: 3600 });
      });
    const server = await guarded('authorization', (sent) => sent === `Bearer ${tokens.at(-1)}`);
    const scopes = ['orders/read', 'orders/write'];
    const auth = { type: 'oauth', tokenUrl: `${issuer.origin}/token`, clientId: 'app', clientSecret, scopes };
    return { tokens, agent: new A2AAgent({ endpoint: server.url, auth }) };
  }

  it('share one token, and renew it before it expires and when it is refused', async () => {
    const { agent, tokens } = await oauth();
    await Promise.all([agent.invoke('a'), agent.invoke('b')]);
    expect(tokens).toHaveLength(1);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3550_000 });
    await agent.invoke('c');
    expect(tokens).toHaveLength(2);
    tokens.push('revokes the last');
    expect((await agent.invoke('d')).state).toBe('completed');
    expect(tokens).toHaveLength(4);
  });

  it("name the issuer's refusal", async () => {
    const { agent } = await oauth('wrong');
    await expect(agent.invoke('Hi')).rejects.toMatchObject({
      code: 'unauthorized',
      message: expect.stringContaining('invalid_client'),
    });
  });
});

describe('A2AAgent.connected', () => {
  const connect = (connections) => vi.stubEnv('A2A_CONNECTIONS', JSON.stringify(connections));

  it('reads its connection on first use', async () => {
    const agent = A2AAgent.connected('orders');
    expect(agent.asTool().name).toBe('orders');
    await expect(agent.invoke('Hi')).rejects.toThrow("No connection is named 'orders' (known: none)");
    const server = await guarded('x-api-key', (sent) => sent === 'k');
    connect({ orders: { url: server.url, auth: { type: 'apiKey', value: 'k' } } });
    expect((await agent.invoke('Hi')).state).toBe('completed');
  });

  it('keeps a secret, and reads it again when it has been rotated', async () => {
    let key = 'first';
    const secrets = await sdkServer(echo);
    secrets.intercept = (_request, response) =>
      response.json({ SecretString: JSON.stringify({ support: key }) });
    vi.stubEnv('AWS_ENDPOINT_URL', secrets.origin);
    const server = await guarded('x-api-key', (sent) => sent === key);
    const secretArn = 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:keys-AbCdEf';
    connect({ orders: { url: server.url, auth: { type: 'apiKey', secretArn, field: 'support' } } });
    const agent = A2AAgent.connected('orders');
    await agent.invoke('a');
    await agent.invoke('b');
    key = 'second';
    expect((await agent.invoke('c')).state).toBe('completed');
    expect(secrets.requests).toHaveLength(2);
    expect(secrets.requests[0].headers.authorization).toContain('/eu-west-1/secretsmanager/');
  });

  it('names a field that the secret lacks', async () => {
    const server = await sdkServer(echo);
    connect({ orders: { url: server.url, auth: { type: 'bearer', value: 'not json', field: 'token' } } });
    await expect(A2AAgent.connected('orders').invoke('Hi')).rejects.toThrow("with text in 'token'");
  });
});
