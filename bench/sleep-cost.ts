// What a day's sleep costs. The worker is handed the real wake-ups, without the time that the queue keeps them.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { stateOf } from '../test/rig/caller.ts';
import type { Rig } from '../test/rig/rig.ts';
import { customMetrics, markOf, total, usageCharges } from './bill.ts';
import { isStoreCall, lastInvocation, sum } from './measure.ts';
import { dollars, figure, table, verdict } from './report.ts';
import { complete } from './tenfold.ts';

const DAY_SECONDS = 86_400;
const SHORTEST_HOP = 880;
const isHop = (seconds = 0): boolean => seconds >= SHORTEST_HOP;
const MEASURED_HOPS = 12;
const SHORT_SECONDS = 3;
const TARGET_DOLLARS = 0.001;

const KEYS = ['invocations', 'gbSeconds', 'storeCalls', 'messages', 'dollars'] as const;
type Spent = Record<(typeof KEYS)[number], number>;

const spentBy = (amount: (key: keyof Spent) => number): Spent =>
  Object.fromEntries(KEYS.map((key) => [key, amount(key)])) as Spent;

async function spentOn(rig: Rig, work: () => Promise<unknown>): Promise<Spent> {
  const { api } = rig.server();
  const since = markOf(rig);
  await work();
  await lastInvocation(api);
  const charges = usageCharges(rig, api.resource.properties.MemorySize, 0, since);
  const quantityOf = (name: string) => charges.find(({ item }) => item === name)!.quantity;
  const calls = rig.calls.slice(since.calls).filter(isStoreCall);
  const toQueue = calls.filter(({ action }) => action.startsWith('sqs:'));
  return {
    invocations: quantityOf('Lambda requests'),
    gbSeconds: quantityOf('Lambda GB-seconds'),
    storeCalls: calls.length - toQueue.length,
    messages: toQueue.filter(({ action }) => action === 'sqs:SendMessage').length,
    dollars: total(charges),
  };
}

/** Resolves to the seconds for which the worker held the wake-up, or 0 if it was handled. */
async function handToWorker(rig: Rig, body: string, cold: boolean, receives: number): Promise<number> {
  const { worker, wakeUps } = rig.server();
  if (cold) await worker.killAll();
  // A hold needs a receipt that the queue knows. Any message's will do.
  await wakeUps.call('SendMessage', { MessageBody: body });
  const { Messages } = await wakeUps.call('ReceiveMessage', {});
  const attributes = { ApproximateReceiveCount: String(receives) };
  const record = { messageId: 'm', body, receiptHandle: Messages[0].ReceiptHandle, attributes };
  const first = rig.calls.length;
  const { payload } = await worker.call(JSON.stringify({ Records: [record] }));
  if (JSON.parse(payload).batchItemFailures.length === 0) return 0;
  const [hold, ...others] = rig.calls.slice(first).filter(isStoreCall);
  assert.deepEqual([hold!.action, hold!.status, others], ['sqs:ChangeMessageVisibility', 200, []]);
  return hold!.input.VisibilityTimeout;
}

/** Gives a function that delivers the earliest wake-up sent from now on, if any, and resolves to its seconds in the queue. */
function courier(rig: Rig, cold: boolean): () => Promise<number | undefined> {
  const pending: { body: string; dueAt: number; seconds: number }[] = [];
  let seen = rig.calls.length;
  return async () => {
    for (const { action, input } of rig.calls.slice(seen)) {
      if (action !== 'sqs:SendMessage') continue;
      const { MessageBody: body, DelaySeconds: seconds = 0 } = input;
      pending.push({ body, seconds, dueAt: JSON.parse(body).dueAt });
    }
    seen = rig.calls.length;
    const next = pending.sort((a, b) => a.dueAt - b.dueAt).shift();
    if (!next) return undefined;
    if (next.seconds <= SHORT_SECONDS) await sleep(Math.max(0, next.dueAt - Date.now()) + 10);
    const held = await handToWorker(rig, next.body, cold, 1);
    if (held > 0) assert.equal(await handToWorker(rig, next.body, cold, 2), 0);
    return next.seconds + held;
  };
}

/** A whole task whose sleep is too short for a hop. */
async function withoutHops(rig: Rig, cold: boolean): Promise<Spent> {
  const { api } = rig.server();
  const caller = rig.server().caller();
  if (cold) await api.killAll();
  const deliver = courier(rig, cold);
  let id = '';
  const spent = await spentOn(rig, async () => {
    ({ id } = await caller.submit([{ data: { seconds: SHORT_SECONDS } }]));
    await lastInvocation(api);
    for (let count = 0; (await deliver()) !== undefined; count++) assert.ok(count < 20);
  });
  assert.equal(stateOf(await caller.get(id)), 'COMPLETED');
  return spent;
}

async function oneHop(rig: Rig, cold: boolean): Promise<{ hop: Spent; hopsADay: number }> {
  const { api } = rig.server();
  const caller = rig.server().caller();
  const deliver = courier(rig, cold);
  await caller.submit([{ data: { seconds: DAY_SECONDS } }]);
  await lastInvocation(api);
  for (let count = 0; !isHop(await deliver()); count++) assert.ok(count < 20);
  const firstLine = rig.logs.length;
  const seconds: number[] = [];
  const spent = await spentOn(rig, async () => {
    while (seconds.length < MEASURED_HOPS) seconds.push((await deliver())!);
  });
  assert.ok(seconds.every(isHop));
  // One metric in each hour of the day would cost ten times the target.
  assert.deepEqual([...customMetrics({ logs: rig.logs.slice(firstLine) })], []);
  return {
    hop: spentBy((key) => spent[key] / MEASURED_HOPS),
    hopsADay: Math.ceil((DAY_SECONDS * MEASURED_HOPS) / sum(seconds)),
  };
}

/** Beyond a blocking call that is answered at once. */
async function blockingMinute(rig: Rig): Promise<Spent> {
  const caller = rig.server().caller({ instance: 'blocked' });
  await complete(caller, 'Warm up');
  const answered = await spentOn(rig, () => complete(caller, 'Hello'));
  const blocked = await spentOn(rig, async () =>
    assert.equal(stateOf(await caller.send([{ data: { seconds: DAY_SECONDS } }])), 'WORKING'),
  );
  return spentBy((key) => blocked[key] - answered[key]);
}

function line(title: string, spent: Spent, target = ''): string[] {
  const count = (value: number) => figure(value, Number.isInteger(value) ? 0 : 1);
  return [
    title,
    count(spent.invocations),
    figure(spent.gbSeconds, 2),
    count(spent.storeCalls),
    count(spent.messages),
    dollars(spent.dollars, 6),
    target,
  ];
}

export async function costOfSleep(rig: Rig): Promise<string> {
  const lines: string[][] = [];
  for (const start of ['warm', 'cold']) {
    const rest = await withoutHops(rig, start === 'cold');
    const { hop, hopsADay } = await oneHop(rig, start === 'cold');
    const day = spentBy((key) => rest[key] + hopsADay * hop[key]);
    lines.push(
      line(`The task without its hops, ${start}`, rest),
      line(`One hop of ${hopsADay}, ${start}`, hop),
      line(`**A day, ${start}**`, day, verdict(`< $${TARGET_DOLLARS}`, day.dollars < TARGET_DOLLARS)),
    );
  }
  lines.push(line("A blocking caller's minute adds", await blockingMinute(rig)));
  return table(
    ["A day's sleep", 'Invocations', 'GB-seconds', 'DynamoDB and S3 calls', 'Wake-ups', 'Cost', 'Target'],
    lines,
  );
}
