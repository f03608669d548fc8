import { describe, expect, it } from 'vitest';
import { BINDINGS, envelope, startApp, userMessage } from '../harness.ts';

describe.each(BINDINGS)('%s', (binding) => {
  it('takes any patch of 1.0, and names the header for any other version', async () => {
    const { call } = startApp().over(binding);
    expect(await call('ListTasks', {}, { 'a2a-version': '1.0.1' })).toHaveProperty('tasks');
    for (const version of [undefined, '', '0.3', '9.9', '1.1']) {
      await expect(call('ListTasks', {}, { 'a2a-version': version })).rejects.toMatchObject({
        code: binding === 'JSONRPC' ? -32009 : 400,
        message: expect.stringContaining('"A2A-Version: 1.0"'),
      });
    }
  });

  it("activates the card's extensions, and insists on required ones", async () => {
    const { open, read, send } = startApp({
      extensions: [{ uri: 'urn:must', required: true }, { uri: 'urn:may' }],
      execute: (turn) => turn.extensions.join(' '),
    }).over(binding);
    await expect(send('hi', {}, { 'a2a-extensions': 'urn:may' })).rejects.toMatchObject({
      reason: 'EXTENSION_SUPPORT_REQUIRED',
      message: expect.stringContaining('urn:must'),
    });
    const response = await open(
      'SendMessage',
      { message: userMessage('hi') },
      { 'a2a-extensions': 'urn:x , urn:must' },
    );
    expect(response.headers.get('a2a-extensions')).toBe('urn:must');
    expect((await read(response)).task.artifacts[0].parts[0].text).toBe('urn:must');
  });

  it('refuses capabilities that are off', async () => {
    const { call } = startApp({ capabilities: { streaming: false, pushNotifications: false } }).over(binding);
    const message = userMessage('hi');
    const webhook = { taskId: 't', id: 'c', url: 'https://hooks.test/' };
    for (const [reason, method, params] of [
      ['UNSUPPORTED_OPERATION', 'SendStreamingMessage', { message }],
      ['UNSUPPORTED_OPERATION', 'SubscribeToTask', { id: 't' }],
      ['UNSUPPORTED_OPERATION', 'GetExtendedAgentCard', {}],
      ['PUSH_NOTIFICATION_NOT_SUPPORTED', 'CreateTaskPushNotificationConfig', webhook],
      ['PUSH_NOTIFICATION_NOT_SUPPORTED', 'GetTaskPushNotificationConfig', webhook],
      ['PUSH_NOTIFICATION_NOT_SUPPORTED', 'ListTaskPushNotificationConfigs', webhook],
      ['PUSH_NOTIFICATION_NOT_SUPPORTED', 'DeleteTaskPushNotificationConfig', webhook],
      [
        'PUSH_NOTIFICATION_NOT_SUPPORTED',
        'SendMessage',
        { message, configuration: { taskPushNotificationConfig: webhook } },
      ],
    ] as const) {
      await expect(call(method, params)).rejects.toMatchObject({ reason });
    }
  });

  it('holds messages to the modes that the agent named', async () => {
    const { call, send } = startApp({
      defaultInputModes: ['text/plain'],
      defaultOutputModes: ['text/plain'],
      skills: [{ id: 'see', name: 'See', description: 'Looks.', inputModes: ['image/*'] }],
      execute: () => 'ok',
    }).over(binding);
    const parts = [
      { text: 'a', mediaType: 'Text/Plain; charset=utf-8' },
      { raw: 'AA==', mediaType: 'image/png' },
    ];
    expect(await send('', { parts })).toHaveProperty('id');
    await expect(send('', { parts: [...parts, { data: {} }] })).rejects.toMatchObject({
      code: binding === 'JSONRPC' ? -32005 : 400,
      field: 'message.parts[2].mediaType',
    });
    const accepting = (...acceptedOutputModes: string[]) =>
      call('SendMessage', { message: userMessage('hi'), configuration: { acceptedOutputModes } });
    for (const mode of ['text', '*/*', 'text/plain'])
      expect(await accepting('audio/wav', mode)).toHaveProperty('task');
    await expect(accepting('audio/wav')).rejects.toMatchObject({ reason: 'CONTENT_TYPE_NOT_SUPPORTED' });
  });

  it('takes the tenant as routing, which changes nothing about who is calling', async () => {
    const { call, send } = startApp({ tenant: 'acme' }).over(binding);
    const { id } = await send('hi');
    expect(await call('GetTask', { id, tenant: 'acme' })).toMatchObject({ id });
    await expect(call('GetTask', { id, tenant: 'other' })).rejects.toMatchObject({ field: 'tenant' });
  });

  it('serves only the bindings on the card', async () => {
    const { over } = startApp({ bindings: [binding] });
    for (const each of BINDINGS)
      expect((await over(each).open('ListTasks')).status).toBe(each === binding ? 200 : 404);
  });
});

it('reads the version from the query', async () => {
  const { request } = startApp();
  const unversioned = { 'a2a-version': undefined };
  expect((await request('GET /tasks?a2a-version=1.0', undefined, unversioned)).status).toBe(200);
  expect(
    await (await request('POST /?A2A-Version=1.0', envelope('ListTasks'), unversioned)).json(),
  ).toHaveProperty('result');
});

it('answers in application/a2a+json only to a client that names it', async () => {
  const { request } = startApp();
  const typeFor = async (path: string, accept: string) =>
    (await request(`GET ${path}`, undefined, { accept })).headers.get('content-type');
  expect(await typeFor('/tasks', '*/*')).toBe('application/json');
  expect(await typeFor('/tasks', 'application/a2a+json')).toBe('application/a2a+json');
  expect(await typeFor('/tasks/missing', 'application/a2a+json')).toBe('application/a2a+json');
});
