import { SendMessageRequest, TaskPushNotificationConfig, TaskState } from '@a2a-js/sdk';
import { TaskNotFoundError } from '@a2a-js/sdk/errors';
import { describe, expect, it } from 'vitest';
import { listen } from '../../outbound/listener.ts';
import { BINDINGS, KEYS, startApp, userMessage } from '../harness.ts';

const AS_BOB = { 'x-api-key': KEYS.bob };
const HOOK = 'https://hooks.test/a2a';
const idsOf = (items: { id: string }[]) => items.map(({ id }) => id);
const artifactParts = (task: any) => task.artifacts.flatMap((artifact: any) => artifact.parts);

describe.each(BINDINGS)('%s', (binding) => {
  const codes = (rpc: number, http: number) => (binding === 'JSONRPC' ? rpc : http);

  it('carries every kind of part in and out', async () => {
    const { call, send } = startApp().over(binding);
    const parts = [
      { text: 'Grüße 予算', mediaType: 'text/markdown', metadata: { snake_key: [1, null] } },
      { raw: 'AP8+/w==', filename: 'Q3 plan #2.bin', mediaType: 'application/octet-stream' },
      { url: 'https://files.test/a.pdf', filename: 'a.pdf', mediaType: 'application/pdf' },
      { data: { nested: { empty: '' } } },
      { data: null },
    ];
    const task = await send('', { parts });
    expect(task.status.state).toBe('TASK_STATE_COMPLETED');
    expect(artifactParts(task)).toMatchObject(parts);
    expect((await call('GetTask', { id: task.id })).history[0].parts).toEqual(parts);
  });

  it('streams a task first and its final status last', async () => {
    const events = await startApp()
      .over(binding)
      .call('SendStreamingMessage', { message: userMessage('hi') });
    expect(events[0].task.id).toBe(events.at(-1).statusUpdate.taskId);
    expect(events.some((event: any) => event.artifactUpdate)).toBe(true);
    expect(events.at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('can stream the answer as status messages, and ends with the same task', async () => {
    const run = async (streamTextAs: 'artifact' | 'status') => {
      const { call } = startApp({ streamTextAs, execute: (turn) => turn.write('Hello') }).over(binding);
      const events = await call('SendStreamingMessage', { message: userMessage('hi') });
      const said = events.flatMap((event: any) => event.statusUpdate?.status.message?.parts[0].text ?? []);
      return { said, artifacts: (await call('GetTask', { id: events[0].task.id })).artifacts };
    };
    const { said, artifacts } = await run('artifact');
    expect([said, artifacts[0].parts[0].text]).toEqual([[], 'Hello']);
    expect(await run('status')).toEqual({ said: ['Hello'], artifacts });
  });

  it('tells a history length of 0 from none', async () => {
    const { call, send } = startApp().over(binding);
    const { id } = await send('ask');
    await send('this one', { taskId: id });
    const texts = async (params: object) =>
      (await call('GetTask', { id, ...params })).history?.map((message: any) => message.parts[0].text);
    expect(await texts({})).toEqual(['ask', 'Which one?', 'this one']);
    expect(await texts({ historyLength: 1 })).toEqual(['this one']);
    expect(await texts({ historyLength: 0 })).toBeUndefined();
  });

  it('keeps a subscription to a paused task open until it is canceled', async () => {
    const { open, read, call, send } = startApp().over(binding);
    const { id } = await send('ask');
    const subscription = read(await open('SubscribeToTask', { id }));
    expect((await call('CancelTask', { id })).status.state).toBe('TASK_STATE_CANCELED');
    expect(await subscription).toMatchObject([
      { task: { status: { state: 'TASK_STATE_INPUT_REQUIRED' } } },
      { statusUpdate: { status: { state: 'TASK_STATE_CANCELED' } } },
    ]);
  });

  it('refuses what a finished task cannot do, before any stream opens', async () => {
    const { open, call, send } = startApp().over(binding);
    const { id } = await send('hi');
    await expect(call('CancelTask', { id })).rejects.toMatchObject({ code: codes(-32002, 400) });
    await expect(send('more', { taskId: id })).rejects.toMatchObject({ code: codes(-32004, 400) });
    await expect(call('SubscribeToTask', { id })).rejects.toMatchObject({ reason: 'UNSUPPORTED_OPERATION' });
    expect((await open('SubscribeToTask', { id })).headers.get('content-type')).toBe('application/json');
  });

  it("shows another caller's task as missing", async () => {
    const { call, send } = startApp().over(binding);
    const { id } = await send('ask');
    await call('CreateTaskPushNotificationConfig', { taskId: id, id: 'c', url: HOOK });
    for (const [method, params] of [
      ['GetTask', { id }],
      ['CancelTask', { id }],
      ['SubscribeToTask', { id }],
      ['SendMessage', { message: userMessage('mine', { taskId: id }) }],
      ['CreateTaskPushNotificationConfig', { taskId: id, url: HOOK }],
      ['GetTaskPushNotificationConfig', { taskId: id, id: 'c' }],
      ['ListTaskPushNotificationConfigs', { taskId: id }],
      ['DeleteTaskPushNotificationConfig', { taskId: id, id: 'c' }],
    ] as const) {
      await expect(call(method, params, AS_BOB)).rejects.toMatchObject({ code: codes(-32001, 404) });
    }
    expect(await call('ListTasks', {}, AS_BOB)).toEqual({
      tasks: [],
      nextPageToken: '',
      pageSize: 50,
      totalSize: 0,
    });
  });

  it('lists tasks by newest status, in pages, with filters', async () => {
    const { over, service } = startApp();
    const { call, send } = over(binding);
    const step = async (text: string, fields?: object) => {
      const task = await send(text, fields);
      await service.idle();
      await expect.poll(Date.now, { interval: 1 }).toBeGreaterThan(Date.parse(task.status.timestamp));
      return task;
    };
    const oldest = await step('ask', { contextId: 'trip' });
    const [a, b, paused] = [await step('a', { contextId: 'trip' }), await step('b'), await step('ask')];
    await step('now', { taskId: oldest.id });

    const first = await call('ListTasks', { pageSize: 3 });
    expect([idsOf(first.tasks), first.totalSize]).toEqual([idsOf([oldest, paused, b]), 4]);
    expect(first.tasks[0]).not.toHaveProperty('artifacts');
    const pageToken = first.nextPageToken;
    const last = await call('ListTasks', { pageSize: 3, pageToken, includeArtifacts: true });
    expect(last).toMatchObject({
      tasks: [{ id: a.id, artifacts: a.artifacts }],
      nextPageToken: '',
      totalSize: 4,
    });
    await expect(call('ListTasks', { pageToken }, AS_BOB)).rejects.toMatchObject({ field: 'pageToken' });

    const found = async (filter: object) => idsOf((await call('ListTasks', filter)).tasks);
    expect(await found({ contextId: 'trip' })).toEqual([oldest.id, a.id]);
    expect(await found({ status: 'TASK_STATE_INPUT_REQUIRED' })).toEqual([paused.id]);
    expect(await found({ statusTimestampAfter: paused.status.timestamp })).toEqual([oldest.id, paused.id]);
    expect(await found({ status: 'TASK_STATE_UNSPECIFIED', contextId: '' })).toHaveLength(4);
  });

  it('creates, reads, pages and deletes push configs', async () => {
    const { call, send } = startApp().over(binding);
    const { id: taskId } = await send('ask');
    const named = { taskId, id: 'a/b:c d', url: HOOK, token: 't' };
    expect(await call('CreateTaskPushNotificationConfig', named)).toEqual(named);
    const { id: generated } = await call('CreateTaskPushNotificationConfig', { taskId, url: `${HOOK}/2` });
    expect(await call('GetTaskPushNotificationConfig', { taskId, id: named.id })).toEqual(named);

    const first = await call('ListTaskPushNotificationConfigs', { taskId, pageSize: 1 });
    const rest = await call('ListTaskPushNotificationConfigs', { taskId, pageToken: first.nextPageToken });
    expect(new Set(idsOf([...first.configs, ...rest.configs]))).toEqual(new Set([named.id, generated]));

    expect(await call('DeleteTaskPushNotificationConfig', { taskId, id: named.id })).toEqual({});
    expect(await call('DeleteTaskPushNotificationConfig', { taskId, id: named.id })).toEqual({});
    await expect(call('GetTaskPushNotificationConfig', { taskId, id: named.id })).rejects.toMatchObject({
      reason: 'TASK_NOT_FOUND',
    });
  });

  it('delivers pushes in order, with credentials', async () => {
    const { url, received } = await listen();
    const { call } = startApp({ outbound: { allowLoopback: true } }).over(binding);
    const taskPushNotificationConfig = { url, authentication: { scheme: 'Bearer', credentials: 'secret' } };
    await call('SendMessage', {
      message: userMessage('hi'),
      configuration: { taskPushNotificationConfig, returnImmediately: true },
    });
    const states = () => received.flatMap(({ body }) => JSON.parse(body).statusUpdate?.status.state ?? []);
    await expect.poll(() => states().at(-1)).toBe('TASK_STATE_COMPLETED');
    expect(states().slice(-2)).toEqual(['TASK_STATE_WORKING', 'TASK_STATE_COMPLETED']);
    expect(new Set(received.map(({ headers }) => headers.authorization))).toEqual(new Set(['Bearer secret']));
  });

  it('refuses a webhook on loopback while the guard is on', async () => {
    const { url, connections } = await listen();
    const { over, service } = startApp();
    const { call, send } = over(binding);
    const { id: taskId } = await send('ask');
    const refused = { reason: 'INVALID_PARAMS', message: expect.stringContaining('not a public address') };
    await expect(call('CreateTaskPushNotificationConfig', { taskId, url })).rejects.toMatchObject(refused);
    await expect(
      call('SendMessage', {
        message: userMessage('hi'),
        configuration: { taskPushNotificationConfig: { url } },
      }),
    ).rejects.toMatchObject(refused);
    await send('done', { taskId });
    await service.idle();
    expect(connections()).toBe(0);
  });

  it('serves the official client under a stage prefix', async () => {
    const client = await startApp({ tenant: 'acme', extendedCard: { version: '2.0.0' } }).sdkClient(binding);
    const request = (text: string) => SendMessageRequest.fromJSON({ message: userMessage(text) });
    const { id } = (await client.sendMessage(request('ask'))) as { id: string };
    const tenant = '';
    const config = await client.createTaskPushNotificationConfig(
      TaskPushNotificationConfig.fromJSON({ taskId: id, url: HOOK }),
    );
    await client.deleteTaskPushNotificationConfig({ tenant, taskId: id, id: config.id });
    expect((await client.cancelTask({ tenant, id, metadata: {} })).status?.state).toBe(
      TaskState.TASK_STATE_CANCELED,
    );
    const events = await Array.fromAsync(client.sendMessageStream(request('hi')));
    expect(events.at(-1)?.payload).toMatchObject({
      value: { status: { state: TaskState.TASK_STATE_COMPLETED } },
    });
    expect((await client.getAgentCard()).version).toBe('2.0.0');
    await expect(client.getTask({ tenant, id: 'missing' })).rejects.toBeInstanceOf(TaskNotFoundError);
  });
});
