import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from 'a2a-sdk-v03/client';
import { expect, it, vi } from 'vitest';
import type { AgentOptions } from '../../../lambda/agent/options.ts';
import { listen } from '../../outbound/listener.ts';
import { BASE_URL, envelope, startApp, userMessage } from '../harness.ts';

const UNVERSIONED = { 'a2a-version': undefined };
const legacyMessage = (text: string, fields: object = {}): any => ({
  kind: 'message',
  messageId: crypto.randomUUID(),
  role: 'user',
  parts: [{ kind: 'text', text }],
  ...fields,
});

async function startLegacy(options: Partial<AgentOptions> = {}) {
  const server = startApp({ enableV03Compat: true, ...options });
  const { fetchImpl } = server;
  const client = await new ClientFactory({
    transports: [new JsonRpcTransportFactory({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  }).createFromUrl(BASE_URL);
  const rpc = async (method: string, params: object): Promise<any> =>
    (await server.request('POST /', envelope(method, params), UNVERSIONED)).json();
  return { ...server, client, rpc };
}

it('lets the v0.3 SDK client stream a question and its answer', async () => {
  const { client } = await startLegacy();
  const asked: any[] = await Array.fromAsync(client.sendMessageStream({ message: legacyMessage('ask') }));
  expect(asked[0].kind).toBe('task');
  expect(asked.at(-1)).toMatchObject({
    kind: 'status-update',
    status: { state: 'input-required' },
    final: true,
  });

  const parts = [
    { kind: 'file', file: { bytes: 'AP8=', name: 'a.bin', mimeType: 'application/octet-stream' } },
    { kind: 'data', data: { n: 1 } },
  ];
  const message = legacyMessage('', { taskId: asked[0].id, parts });
  const answered = await Array.fromAsync(client.sendMessageStream({ message }));
  expect(answered.at(-1)).toMatchObject({ status: { state: 'completed' }, final: true });
  expect(
    (await client.getTask({ id: asked[0].id })).artifacts?.flatMap((artifact) => artifact.parts),
  ).toEqual(parts);
});

it('serves the other v0.3 methods', async () => {
  const { client } = await startLegacy({ extendedCard: { version: '2.0.0' } });
  const { id }: any = await client.sendMessage({ message: legacyMessage('ask') });
  const pushNotificationConfig = {
    id: 'c',
    url: 'https://hooks.test/',
    authentication: { schemes: ['Bearer'] },
  };
  const config = { taskId: id, pushNotificationConfig };
  expect(await client.setTaskPushNotificationConfig(config)).toEqual(config);
  expect(await client.getTaskPushNotificationConfig({ id })).toEqual(config);
  await client.deleteTaskPushNotificationConfig({ id, pushNotificationConfigId: 'c' });
  expect(await client.listTaskPushNotificationConfig({ id })).toEqual([]);

  const subscription = client.resubscribeTask({ id });
  expect((await subscription.next()).value).toMatchObject({ kind: 'task', id });
  expect((await client.cancelTask({ id })).status.state).toBe('canceled');
  expect(await Array.fromAsync(subscription)).toMatchObject([{ status: { state: 'canceled' }, final: true }]);
  expect(await client.getAgentCard()).toMatchObject({ version: '2.0.0', url: BASE_URL });
});

it('sends a v0.3 webhook the task in v0.3 form', async () => {
  const { url, received } = await listen();
  const { rpc, over } = await startLegacy({ outbound: { allowLoopback: true } });
  const configuration = { pushNotificationConfig: { id: 'c', url, token: 't' } };
  const { result } = await rpc('message/send', { message: legacyMessage('hi'), configuration });
  await expect
    .poll(() => JSON.parse(received.at(-1)?.body ?? '{}'))
    .toMatchObject({ kind: 'task', id: result.id, status: { state: 'completed' } });
  expect(received.at(-1)?.headers).toMatchObject({
    'content-type': 'application/json',
    'x-a2a-notification-token': 't',
  });
  expect(
    (await over('JSONRPC').call('ListTaskPushNotificationConfigs', { taskId: result.id })).configs,
  ).toEqual([{ taskId: result.id, id: 'c', url, token: 't' }]);
});

it('chooses the version by the header', async () => {
  const { rpc, over } = await startLegacy();
  const params = { message: legacyMessage('hi'), configuration: { acceptedOutputModes: [] } };
  expect((await rpc('message/send', params)).result).toMatchObject({
    kind: 'task',
    status: { state: 'completed' },
  });
  expect((await over('JSONRPC').send('hi')).status.state).toBe('TASK_STATE_COMPLETED');
  await expect(over('JSONRPC').send('hi', {}, { 'a2a-version': '9.9' })).rejects.toMatchObject({
    code: -32009,
  });
  expect((await rpc('SendMessage', { message: userMessage('hi') })).error.message).toContain(
    'A2A-Version: 1.0',
  );

  const off = await startApp().request('POST /', envelope('message/send', params), UNVERSIONED);
  expect(await off.json()).toMatchObject({ error: { code: -32009 } });
});

it('refuses as v1.0 does, and shows no inner error', async () => {
  const { rpc, service } = await startLegacy();
  expect((await rpc('tasks/get', { id: 'missing' })).error.code).toBe(-32001);
  expect((await rpc('tasks/resubscribe', { id: 'missing' })).error.code).toBe(-32001);
  const parts = [{ kind: 'file', file: { bytes: '!!!' } }];
  expect((await rpc('message/send', { message: legacyMessage('', { parts }) })).error).toEqual({
    code: -32602,
    message: 'message.parts[0].file.bytes must be base64.',
  });
  vi.spyOn(service, 'getTask').mockRejectedValue(new Error('secret'));
  expect((await rpc('tasks/get', { id: 't' })).error).toEqual({
    code: -32603,
    message: expect.not.stringContaining('secret'),
  });
});

it('serves a card that both versions read, at both paths', async () => {
  const { request, sdkClient } = await startLegacy();
  for (const path of ['agent.json', 'agent-card.json']) {
    const response = await request(`GET /.well-known/${path}`, undefined, {
      ...UNVERSIONED,
      'x-api-key': undefined,
    });
    expect(response.headers.get('vary')).toBe('A2A-Version');
    expect(await response.json()).toMatchObject({
      url: BASE_URL,
      protocolVersion: '0.3',
      security: [{ apiKey: [] }],
      securitySchemes: {
        apiKey: { type: 'apiKey', in: 'header', apiKeySecurityScheme: { location: 'header' } },
      },
      supportedInterfaces: [
        { protocolVersion: '1.0' },
        { protocolVersion: '1.0' },
        { protocolVersion: '0.3' },
      ],
    });
  }
  expect(await (await request('GET /.well-known/agent-card.json')).json()).not.toHaveProperty('url');
  expect((await sdkClient('JSONRPC')).protocolVersion).toBe('1.0');
  expect((await startApp().request('GET /.well-known/agent.json')).status).toBe(404);
});
