import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { A2AServer, AgentAuth, type AgentTargetOptions } from 'a2a-cdk';
import { CfnParameter, Duration } from 'aws-cdk-lib';
import { EventBus, Rule } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Schedule, ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import type { CfnQueue } from 'aws-cdk-lib/aws-sqs';
import { afterAll, expect, it, vi } from 'vitest';
import { answerOf, stateOf } from '../../rig/caller.ts';
import { startRig } from '../../rig/rig.ts';

const ODD_TEXT = 'Say "hi" to <time>,\n<aws.scheduler.execution-id> \\ and Zoë 🙂';

const rig = await startRig({
  stack(stack) {
    const server = new A2AServer(stack, 'Agent', {
      entry: join(import.meta.dirname, 'agent.ts'),
      auth: AgentAuth.apiKey({ callers: ['orders', 'nightly', 'waiter', 'late', 'direct'] }),
      workspace: false,
      encryptionKey: new Key(stack, 'Key'),
      eventBus: new EventBus(stack, 'Bus'),
    });
    // Twelve deliveries would take over an hour.
    (server.queue.node.defaultChild as CfnQueue).addPropertyOverride('RedrivePolicy.maxReceiveCount', 1);
    const rule = (id: string, options: AgentTargetOptions) =>
      new Rule(stack, id, { eventPattern: { source: ['shop'] }, targets: [server.asTarget(options)] });
    const schedule = (id: string, options: AgentTargetOptions) =>
      new Schedule(stack, id, {
        schedule: ScheduleExpression.rate(Duration.days(1)),
        target: server.asTarget(options),
      });
    const token = new CfnParameter(stack, 'Odd', { default: ODD_TEXT }).valueAsString;
    rule('Orders', { caller: 'orders', text: `Given: ${token}` });
    rule('Waits', { caller: 'waiter', text: 'Wait.' });
    rule('LateRule', { caller: 'late' });
    schedule('Nightly', { caller: 'nightly', text: ODD_TEXT, contextId: 'reports' });
    schedule('LateSchedule', { caller: 'late', text: 'Report.' });
  },
});
const { eventBridge } = rig;
const server = rig.server();
afterAll(() => rig.close());

const PATIENCE = { timeout: 30_000, interval: 100 };
const TIME = '2026-01-31T09:30:00Z';

const eventWith = (detail: string) =>
  `{"version":"0","id":"${randomUUID()}","detail-type":"Order Placed","source":"shop","time":"${TIME}","detail":${detail}}`;
const logged = (text: string) => rig.logs.filter(({ line }) => line.includes(text)).map(({ line }) => line);

/** A caller's tasks, once this many triggers have been accepted in all and those tasks have ended. */
async function tasksOf(name: string, source: string, accepted: number): Promise<any[]> {
  const fromSource = (line: string) => line.includes(`/${source}`);
  const lines = () => logged('A trigger was accepted').filter(fromSource);
  await vi.waitFor(() => expect(lines()).toHaveLength(accepted), PATIENCE);
  const ids = new Set(lines().map((line) => /"taskId":"([^"]+)"/.exec(line)![1]));
  return vi.waitFor(async () => {
    const { tasks } = await server.caller({ name }).call('ListTasks', { includeArtifacts: true });
    // A task is out of the index for a moment while its state changes.
    expect(new Set(tasks.map(({ id }) => id))).toEqual(ids);
    expect(new Set(tasks.map(stateOf))).toEqual(new Set(['COMPLETED']));
    return tasks;
  }, PATIENCE);
}

const deadLetters = server.wakeUps.queue.properties.RedrivePolicy.deadLetterTargetArn;
const QueueUrl = `http://127.0.0.1/${deadLetters.split(':').slice(4).join('/')}`;

async function takeDeadLetter(): Promise<string> {
  const [{ Body, ReceiptHandle }] = await vi.waitUntil(
    async () => (await server.wakeUps.call('ReceiveMessage', { QueueUrl })).Messages,
    PATIENCE,
  );
  await server.wakeUps.call('DeleteMessage', { QueueUrl, ReceiptHandle });
  return Body;
}

it("starts one task for a rule's event that is delivered twice", async () => {
  const event = eventWith('{"order":"A-1001","note":"a \\"gift\\""}');
  await Promise.all([eventBridge.fireRule('Orders', event), eventBridge.fireRule('Orders', event)]);

  const tasks = await tasksOf('orders', 'orders', 2);

  expect(tasks.map((task) => JSON.parse(answerOf(task)))).toEqual([
    {
      caller: 'orders',
      parts: [{ text: `Given: ${ODD_TEXT}` }, { data: JSON.parse(event) }],
      metadata: { trigger: { source: expect.stringContaining(':rule/orders'), time: TIME } },
    },
  ]);
});

it('starts one task for each time of a schedule', async () => {
  for (const time of [TIME, TIME, '2026-02-01T09:30:00Z']) await eventBridge.fireSchedule('Nightly', time);

  const tasks = await tasksOf('nightly', 'nightly', 3);

  expect(tasks.map((task) => [task.contextId, JSON.parse(answerOf(task)).parts])).toEqual([
    ['reports', [{ text: ODD_TEXT }]],
    ['reports', [{ text: ODD_TEXT }]],
  ]);
});

it('gives a triggered task a callback that works', async () => {
  await eventBridge.fireRule('Waits', eventWith('{}'));
  const url = await vi.waitUntil(() => /Post to (https:[\w./:-]+)/.exec(logged('Post to')[0])?.[1], PATIENCE);

  expect((await rig.fetch(url, { method: 'POST', body: '{"done":true}' })).status).toBe(202);

  const [task] = await tasksOf('waiter', 'waits', 1);
  expect(JSON.parse(answerOf(task)).posted).toEqual({ done: true });
});

it('sets aside an event that it would have to change', async () => {
  await eventBridge.fireRule('Orders', eventWith('{"order":12345678901234567891}'));

  expect(await takeDeadLetter()).toContain('"order":12345678901234567891');
  expect(logged('message.parts[1].data.detail.order is a number whose digits would change')).not.toEqual([]);
});

it('starts the tasks of failed deliveries, once their dead letters are back on the queue', async () => {
  await eventBridge.fireRule('LateRule', eventWith('{}'), { fails: true });
  await eventBridge.fireSchedule('LateSchedule', TIME, { fails: true });

  for (const MessageBody of [await takeDeadLetter(), await takeDeadLetter()])
    await server.wakeUps.call('SendMessage', { MessageBody });

  expect(await tasksOf('late', 'late', 2)).toHaveLength(2);
});

it('puts events on the bus in order, also after EventBridge has failed an entry', async () => {
  const puts = () => rig.calls.filter(({ action, endedAt }) => action === 'events:PutEvents' && endedAt);
  eventBridge.failEntries = 'ThrottlingException';
  const task = await server.caller({ name: 'direct' }).send('Hello.');
  expect(stateOf(task)).toBe('COMPLETED');
  await vi.waitUntil(() => puts().some(({ input }) => input.Entries[0].Detail.includes(task.id)), PATIENCE);
  eventBridge.failEntries = undefined;

  const events = () =>
    eventBridge.events.map(({ event }) => event).filter(({ detail }) => detail.taskId === task.id);
  await vi.waitUntil(() => events().some(({ detail }) => /completed/i.test(detail.state)), PATIENCE);

  expect(events().map(({ detail }) => detail.state)).toEqual(['submitted', 'working', 'completed']);
  expect(events().at(-1)).toMatchObject({
    source: 'a2a-cdk',
    'detail-type': 'Task State Changed',
    detail: {
      serverId: server.worker.resource.properties.Environment.Variables.A2A_SERVER_ID,
      caller: { id: 'direct' },
    },
  });
});

it('did all of that within the synthesized policies', async () => {
  expect([...(await rig.denied()), ...eventBridge.lost]).toEqual([]);
});
