import { AgentCard } from '@a2a-js/sdk';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { tool } from '../../../lambda/core/tools/define-tool.ts';
import { anyAuthenticator } from '../../../lambda/http/auth/any-of.ts';
import { apiKeyAuthenticator } from '../../../lambda/http/auth/api-key.ts';
import { openAuthenticator } from '../../../lambda/http/auth/open.ts';
import { BASE_URL, BINDINGS, KEYS, startApp } from '../harness.ts';

const CARD = 'GET /.well-known/agent-card.json';
const STRANGER = { 'x-api-key': undefined, 'a2a-version': undefined };
const cardOf = async (...args: Parameters<typeof startApp>): Promise<any> =>
  (await startApp(...args).request(CARD, undefined, STRANGER)).json();

it('gives every field, in the form that the protobuf codec gives', async () => {
  const fields = {
    version: '2.1.0',
    provider: { organization: 'Example', url: 'https://example.com' },
    documentationUrl: 'https://example.com/docs',
    iconUrl: 'https://example.com/icon.png',
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/csv'],
    skills: [
      {
        id: 's',
        name: 'S',
        description: 'Does s.',
        tags: ['t'],
        examples: ['Do s'],
        outputModes: ['text/csv'],
      },
    ],
  };
  const card = await cardOf({
    ...fields,
    bindings: ['HTTP+JSON', 'JSONRPC'],
    tenant: 'acme',
    capabilities: { streaming: false },
    extensions: [{ uri: 'urn:x', required: false, params: { a: 1 } }],
  });
  expect(card).toMatchObject({
    ...fields,
    supportedInterfaces: ['HTTP+JSON', 'JSONRPC'].map((protocolBinding) => ({
      url: BASE_URL,
      protocolBinding,
      protocolVersion: '1.0',
      tenant: 'acme',
    })),
    capabilities: {
      streaming: false,
      pushNotifications: true,
      extendedAgentCard: false,
      extensions: [{ uri: 'urn:x' }],
    },
    securitySchemes: { apiKey: { apiKeySecurityScheme: { name: 'x-api-key' } } },
  });
  expect(AgentCard.toJSON(AgentCard.fromJSON(card))).toEqual(card);
});

it('has one skill for each tool, unless skills are given', async () => {
  const tools = ['find', 'refund'].map((name) =>
    tool({ name, description: `Can ${name}.`, input: z.object({}), run: () => '' }),
  );
  const skillsOf = async (options: object) => (await cardOf(options)).skills.map((skill: any) => skill.id);
  expect(await skillsOf({ execute: undefined, tools })).toEqual(['find', 'refund']);
  expect(
    await skillsOf({ execute: undefined, tools, skills: [{ id: 's', name: 'S', description: 'S.' }] }),
  ).toEqual(['s']);
  expect(await skillsOf({})).toEqual(['echo']);
});

it('takes its URL from publicUrl, else the mount, else the origin', async () => {
  const urlOf = (card: any) => card.supportedInterfaces[0].url;
  expect(urlOf(await cardOf({}, { publicUrl: 'https://example.com/agents/echo' }))).toBe(
    'https://example.com/agents/echo/',
  );
  expect(urlOf(await cardOf())).toBe(BASE_URL);
  const response = await startApp().app.fetch(
    new Request('http://127.0.0.1:9000/.well-known/agent-card.json'),
  );
  expect(urlOf(await response.json())).toBe('http://127.0.0.1:9000/');
  expect(() => startApp({}, { publicUrl: 'example.com' })).toThrow('must start with https://');
});

it('answers a matching If-None-Match with 304, on any instance', async () => {
  const { headers } = await startApp().request(CARD);
  const etag = headers.get('etag')!;
  expect([headers.get('cache-control'), headers.has('last-modified')]).toEqual(['public, max-age=300', true]);
  const conditional = { 'if-none-match': `"other", ${etag}` };
  const again = await startApp().request(CARD, undefined, conditional);
  expect([again.status, again.headers.get('etag'), await again.text()]).toEqual([304, etag, '']);
  expect((await startApp({ version: '1.0.1' }).request(CARD, undefined, conditional)).status).toBe(200);
});

it.each(BINDINGS)('gives each caller its own extended card over %s, uncached', async (binding) => {
  const { open, read, call } = startApp({
    extendedCard: ({ id }) => (id.includes('alice') ? { description: 'For Alice.' } : (undefined as never)),
  }).over(binding);
  const response = await open('GetExtendedAgentCard');
  expect(response.headers.get('cache-control')).toBe('no-store');
  expect(await read(response)).toMatchObject({ name: 'echo', description: 'For Alice.' });
  await expect(call('GetExtendedAgentCard', {}, { 'x-api-key': KEYS.bob })).rejects.toMatchObject({
    reason: 'EXTENDED_AGENT_CARD_NOT_CONFIGURED',
  });
});

it('refuses bindings that cannot be served', () => {
  expect(() => startApp({ bindings: ['GRPC' as never] })).toThrow('bindings is ["GRPC"]');
  expect(() => startApp({ bindings: ['HTTP+JSON'], enableV03Compat: true })).toThrow("needs 'JSONRPC'");
});

describe('the extended card, where a caller has not authenticated', () => {
  const extendedCard = { description: 'For known callers.' };
  const ask = (app) => app.over('HTTP+JSON').call('GetExtendedAgentCard', {}, { 'x-api-key': undefined });

  it.each([openAuthenticator(), anyAuthenticator(openAuthenticator())])(
    'is neither declared nor served by an open server, unless the agent says so',
    async (authenticator) => {
      const declared = async (options) =>
        (await cardOf(options, { authenticator })).capabilities.extendedAgentCard;
      expect(await declared({ extendedCard })).toBe(false);
      await expect(ask(startApp({ extendedCard }, { authenticator }))).rejects.toMatchObject({
        reason: 'UNSUPPORTED_OPERATION',
      });
      const optedIn = { extendedCard, publicExtendedCard: true };
      expect(await declared(optedIn)).toBe(true);
      expect(await ask(startApp(optedIn, { authenticator }))).toMatchObject(extendedCard);
    },
  );

  it('goes only to those with a key, where others are let in too', async () => {
    const authenticator = anyAuthenticator(apiKeyAuthenticator(KEYS), openAuthenticator());
    const app = startApp({ extendedCard }, { authenticator });
    await expect(ask(app)).rejects.toThrow('Only an authenticated caller');
    expect(await app.over('JSONRPC').call('GetExtendedAgentCard')).toMatchObject(extendedCard);
  });

  it("goes to a caller whom the user's own authenticator knows without a scheme", async () => {
    const authenticator = { ...openAuthenticator(), authenticate: async () => ({ id: 'proxy', claims: {} }) };
    expect(await ask(startApp({ extendedCard }, { authenticator }))).toMatchObject(extendedCard);
  });
});
