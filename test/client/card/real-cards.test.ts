// Cards in the places, and with the oddities, that frameworks and published agents have.
import { generateAgentCardSignature } from '@a2a-js/sdk';
import { A2AAgent } from 'a2a-cdk/client';
import canonicalize from 'canonicalize';
import { exportJWK, FlattenedSign, generateKeyPair } from 'jose';
import { describe, expect, it, vi } from 'vitest';
import { cardAt, peerWithCard, PONG, rpcError, scriptedPeer, v1CardAt } from '../scripted-peer.ts';

const WELL_KNOWN = '/.well-known/agent-card.json';
const status = (code) => (response) => response.sendStatus(code);

describe('a card is found', () => {
  it.each([
    ['older ADK', '/old', '/old/.well-known/agent.json'],
    ['Foundry, by its card', '/a2a/agentCard/v0.3', '/a2a/agentCard/v0.3'],
    ['Foundry', '/protocols/a2a', '/protocols/a2a/agentCard/v1.0'],
    ['Agent Framework, by its card', '/desk/v1/card/', '/desk/v1/card/'],
    ['Agent Framework', '/desk/', '/desk/v1/card'],
    ['any path', '/cards/7?api-version=2', '/cards/7?api-version=2'],
    ['Mastra', '/api/a2a/desk', '/api/.well-known/desk/agent-card.json'],
    ['LangGraph', '/a2a/desk', `${WELL_KNOWN}?assistant_id=desk`],
    ['LangGraph, by its query', '/?assistant_id=desk', `${WELL_KNOWN}?assistant_id=desk`],
    ['a host, by its JSON-RPC URL', '/rpc', WELL_KNOWN],
  ])('at %s', async (_, endpoint, place) => {
    const peer = await scriptedPeer();
    peer.pages[place] = v1CardAt(peer.origin + endpoint.split('?')[0]);
    expect((await peer.agent(endpoint).invoke('ping')).text).toBe('pong');
  });

  it.each([
    ...[400, 401, 403, 405].map((code) => [code, status(code)]),
    ['a web page', (response) => response.send('<html>')],
    ['other JSON', { name: 'NotFoundError' }],
  ])('after the first place gave %s', async (_, first) => {
    const peer = await scriptedPeer();
    peer.pages = { [WELL_KNOWN]: first, '/.well-known/agent.json': cardAt('/rpc') };
    expect((await peer.agent().invoke('ping')).text).toBe('pong');
  });

  it("never by taking the host's card for another agent's", async () => {
    const peer = await peerWithCard(cardAt);
    await expect(peer.agent('/misspelt').invoke('ping')).rejects.toThrow(/HTTP 404.*5 other usual places/);
    expect(peer.calls()).toEqual([]);
  });

  it('to be behind a login, with one renewal of the credential', async () => {
    const peer = await scriptedPeer();
    peer.pages = { '/agentCard/v1.0': status(401), '/v1/card': status(401) };
    const token = vi.fn(() => 'stale');
    await expect(peer.agent('', { auth: { type: 'bearer', token } }).getCard()).rejects.toMatchObject({
      code: 'unauthorized',
    });
    expect(token.mock.calls.filter(([{ refresh }]) => refresh)).toHaveLength(1);
  });
});

describe('a card is used', () => {
  const listing = (entry) => (url) => ({ supportedInterfaces: [{ url, ...entry }] });

  it.each([
    ['message/send', (url) => ({ url })],
    ['message/send', (url) => cardAt(url, { protocolVersion: '0.2.5', preferredTransport: 'json-rpc' })],
    ['message/send', (url) => cardAt(url, { protocolVersion: 0.3, supportedInterfaces: [] })],
    [
      'message/send',
      (url) => cardAt(url, { capabilities: null, skills: [null, { id: 'a' }], provider: 'Acme' }),
    ],
    ['message/send', (url) => cardAt(url, { securitySchemes: { pay: { type: 'x402' } }, security: {} })],
    [
      'message/send',
      (url) => cardAt('grpc:50051', { preferred_transport: 'GRPC', additional_interfaces: [{ url }] }),
    ],
    [
      'message/send',
      (url) => cardAt(`${url}/v1`, { preferredTransport: 'HTTP+JSON', additionalInterfaces: [{ url }] }),
    ],
    ['message/send', listing({ transport: 'JSONRPC', protocolVersion: 'v0.3.0' })],
    ['SendMessage', listing({ protocolBinding: 'JSON-RPC 2.0', protocolVersion: 1 })],
    ['SendMessage', (url) => ({ supported_interfaces: [null, { url, protocol_binding: 'jsonrpc' }] })],
    [
      'SendMessage',
      (url) => v1CardAt(url, { securitySchemes: { key: null }, skills: [null], name: { en: 'P' } }),
    ],
  ])('with %s, as %s', async (method, cardOf) => {
    const peer = await peerWithCard(cardOf);
    const agent = peer.agent();
    expect((await agent.invoke('ping')).text).toBe('pong');
    expect(peer.calls()).toMatchObject([{ url: '/rpc', body: { method } }]);
    expect(agent.name).toMatch(/^(Parcels|127\.0\.0\.1:\d+)$/);
  });

  it('though it claims a version and streaming that its server lacks, and is then known', async () => {
    const peer = await peerWithCard(
      (url) => cardAt(url, { protocolVersion: '1.0', capabilities: { streaming: true } }),
      ({ method }) => (method === 'message/send' ? PONG : rpcError(-32601)),
    );
    const agent = peer.agent();
    for (const text of ['one', 'two']) expect((await agent.invoke(text)).text).toBe('pong');
    const tried = ['SendStreamingMessage', 'SendMessage', 'message/stream', 'message/send', 'message/send'];
    expect(peer.calls().map(({ body }) => body.method)).toEqual(tried);
  });

  it('without a stream when its server says that it has none', async () => {
    const peer = await peerWithCard(
      (url) => v1CardAt(url, { capabilities: { streaming: true } }),
      ({ method }) => (method === 'SendMessage' ? PONG : rpcError(-32004, 'Streaming is not supported')),
    );
    expect((await peer.agent().invoke('ping')).text).toBe('pong');
  });

  it('at the address on its card, and not at one on a status page', async () => {
    const peer = await peerWithCard((url) => cardAt(url));
    peer.pages['/rpc'] = { name: 'Parcels', status: 'ok', url: `${peer.origin}/docs` };
    await peer.agent('/rpc').invoke('ping');
    expect(peer.calls().map(({ url }) => url)).toEqual(['/rpc']);
  });

  it('in no second way after any other refusal', async () => {
    const peer = await peerWithCard(
      (url) => v1CardAt(url, { capabilities: { streaming: true } }),
      () => rpcError(-32602),
    );
    await expect(peer.agent().invoke('ping')).rejects.toMatchObject({ code: 'refused' });
    expect(peer.calls()).toHaveLength(1);
  });
});

describe("a card's address", () => {
  /** Calls through a fetch that opens no connection, and gives the URLs that were posted to. */
  async function posted(card, options = {}, accepts = (_url) => true) {
    const urls = [];
    async function fetch(url, { method, body }) {
      if (method !== 'POST') return Response.json(card);
      urls.push(url);
      return accepts(url)
        ? Response.json({ id: JSON.parse(body).id, result: PONG })
        : new Response('', { status: 404 });
    }
    await new A2AAgent({ endpoint: 'https://agents.test/desk', fetch, ...options }).invoke('ping');
    return urls;
  }

  it.each([
    ['/rpc', '/rpc'],
    ['http://agents.test/desk/rpc', '/desk/rpc'],
    ['http://0.0.0.0:9000/', '/desk/'],
    ['http://[::]:8080/desk/invoke', '/desk/invoke'],
    ['http://localhost:8000/jsonrpc?v=1', '/desk/jsonrpc?v=1'],
  ])('%s leads to %s on the endpoint', async (url, path) => {
    expect(await posted(cardAt(url))).toEqual([`https://agents.test${path}`]);
  });

  it('is tried outside the prefix when nothing is under it', async () => {
    const urls = await posted(cardAt('http://127.0.0.1:8000/rpc'), {}, (url) => !url.includes('desk'));
    expect(urls).toEqual(['https://agents.test/desk/rpc', 'https://agents.test/rpc']);
  });

  it('stays as written when its origin is trusted', async () => {
    const tunnel = 'http://localhost:8000/';
    expect(await posted(cardAt(tunnel), { trustedOrigins: [tunnel] })).toEqual([tunnel]);
  });

  it.each(['//other.test/rpc', '/\\other.test/rpc', 'http://agents.test:8080/'])(
    '%s gets no credentials',
    async (url) => {
      await expect(posted(cardAt(url))).rejects.toThrow('trustedOrigins');
    },
  );

  it('is only what a signature covers, as written', async () => {
    const { privateKey, publicKey } = await generateKeyPair('ES256');
    const cardKeys = { keys: [await exportJWK(publicKey)] };
    const local = cardAt('http://localhost:8000/', { skills: [null] });
    const signer = new FlattenedSign(Buffer.from(canonicalize(local))).setProtectedHeader({ alg: 'ES256' });
    const signatures = [await signer.sign(privateKey)];
    await expect(posted({ ...local, signatures }, { cardKeys })).rejects.toThrow('trustedOrigins');

    const sign = generateAgentCardSignature(privateKey, { alg: 'ES256', kid: 'one', typ: 'JOSE' });
    const copied = { ...(await sign(v1CardAt('https://real.test/'))), url: 'https://agents.test/desk' };
    cardKeys.keys[0].kid = 'one';
    await expect(posted(copied, { cardKeys })).rejects.toThrow('points to https://real.test');
  });
});

describe('AgentCore Runtime', () => {
  it('gets one session for each context, and its qualifier', async () => {
    const machines = new Map();
    const peer = await scriptedPeer(({ method, params }, { headers }) => {
      const session = headers['x-amzn-bedrock-agentcore-runtime-session-id'];
      if (method === 'tasks/get')
        return machines.get(params.id) === session
          ? { id: params.id, status: 'completed', artifacts: [PONG] }
          : rpcError(-32001);
      machines.set(params.message.messageId, session);
      return { id: params.message.messageId, contextId: params.message.contextId, status: 'working' };
    });
    const path = '/runtimes/arn%3Aaws%2Fdesk/invocations/';
    peer.pages[`${path}.well-known/agent-card.json?qualifier=prod`] = cardAt(path);
    const call = (options) => peer.agent(`${path}?qualifier=prod`).invoke('ping', options);
    const { contextId, text } = await call({});
    await Promise.all([call({ contextId }), call({})]);
    expect(text).toBe('pong');
    expect(new Set(machines.values()).size).toBe(2);
    for (const session of machines.values()) expect(session.length).toBeGreaterThanOrEqual(33);
    for (const { url } of peer.calls()) expect(url).toBe(`${path}?qualifier=prod`);
  });

  it("is asked in the message's own session whether a message with a lost reply arrived", async () => {
    const tasks = new Map();
    const peer = await scriptedPeer(({ method, params }, { headers }) => {
      const session = headers['x-amzn-bedrock-agentcore-runtime-session-id'];
      if (method === 'ListTasks') return { tasks: tasks.has(session) ? [tasks.get(session)] : [] };
      if (method === 'GetTask') return tasks.get(session);
      const { contextId } = params.message;
      tasks.set(session, {
        id: 't',
        contextId,
        status: 'completed',
        history: [params.message],
        artifacts: [PONG],
      });
      return (response) => response.socket.destroy();
    });
    const path = '/runtimes/desk/invocations/';
    peer.pages[`${path}.well-known/agent-card.json`] = v1CardAt(path);
    expect((await peer.agent(path).invoke('ping')).text).toBe('pong');
    expect(peer.calls().map(({ body }) => body.method)).toEqual(['SendMessage', 'ListTasks', 'GetTask']);
  });

  it.each([
    ['bedrock-agentcore.eu-west-1.amazonaws.com', 'bedrock-agentcore'],
    ['abc.lambda-url.eu-west-1.on.aws', 'lambda'],
    ['abc.execute-api.eu-west-1.amazonaws.com', 'execute-api'],
  ])('or any service at %s is signed for %s', async (host, service) => {
    const fetch = vi.fn(async () => Response.json(cardAt('/')));
    const auth = { type: 'iam', credentials: { accessKeyId: 'test', secretAccessKey: 'test' } };
    await new A2AAgent({ endpoint: `https://${host}/`, auth, fetch }).getCard();
    expect(fetch.mock.calls[0][1].headers.get('authorization')).toContain(`/eu-west-1/${service}/`);
  });
});
