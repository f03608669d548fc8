import { randomUUID } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { AwsCall } from '../rig/aws-endpoint.ts';
import { answerOf, stateOf } from '../rig/caller.ts';
import { scriptModel, settled } from './support/conversation.ts';
import { deployTestAgent } from './support/deploy.ts';
import { outcomesOf, planOf, postTo, STEPS_AGENT } from './support/plans.ts';

const { rig, probe, bedrock, server } = await deployTestAgent(
  { entry: STEPS_AGENT, workspace: false },
  { A2A_LEASE_SECONDS: '2' },
);
const caller = server.caller();
const functions = [server.api, server.worker];
const instances = () => functions.flatMap((each) => each.instances);
const kill = (pid: number) =>
  instances()
    .find((instance) => instance.pid === pid)!
    .kill();
const killAll = () => Promise.all(functions.map((each) => each.killAll()));
const logsWait = ({ input }: AwsCall) => JSON.stringify(input?.Item ?? {}).includes('\\"type\\":\\"waiting');

/** Kills the first instance that makes such a call. The call itself still takes effect. */
function killAt(test: (call: AwsCall) => boolean): Promise<void> {
  return new Promise((resolve) => {
    const remove = rig.intercept(async (call) => {
      if (!test(call)) return;
      remove();
      await call.instance!.kill();
      resolve();
    });
  });
}

/** Resolves once a turn has next stopped to wait, and its invocation has ended. */
async function nextWait(): Promise<void> {
  const first = rig.calls.length;
  await expect.poll(() => rig.calls.slice(first).some(logsWait)).toBe(true);
  await rig.calls.slice(first).find(logsWait)!.instance!.current?.done;
}

describe('after kill -9', () => {
  // First, since a worker that is killed leaves its message in the queue.
  it('of every instance, a sleep ends at its time, and no invocation has run through it', async () => {
    const plan = planOf(probe, { step: 'before' }, { sleep: 8 }, { step: 'after' });
    const { id } = await caller.submit(plan.parts);
    const { startedAt } = await plan.finish('before');
    await nextWait();
    // The wake-up that watches a turn's lease comes once more, and finds nothing to do.
    await expect.poll(() => server.wakeUps.backlog()).toBe(1);
    expect(instances().filter(({ current }) => current)).toEqual([]);
    await killAll();
    const [idleAt, seen] = [Date.now(), functions.map(({ invocations }) => invocations.length)];
    const after = await plan.started('after');

    const until = startedAt + 8000;
    const later = functions.flatMap(({ invocations }, index) => invocations.slice(seen[index]));
    expect(idleAt).toBeLessThan(until);
    expect(later.filter((invocation) => invocation.startedAt! < until)).toEqual([]);
    expect(after.startedAt).toBeGreaterThanOrEqual(until);
    after.finish('after');
    expect(await outcomesOf(caller, id)).toEqual(['before', 'slept', 'after']);
    expect(plan.counts('before', 'after')).toEqual([1, 1]);
  });

  it('a step that was cut short has an unknown outcome, unless it is idempotent', async () => {
    const plan = planOf(probe, { step: 'reserve' }, { step: 'charge' }, { step: 'read', idempotent: true });
    const { id } = await caller.stream(plan.parts).task();
    await plan.finish('reserve');
    await kill((await plan.started('charge')).pid);
    const cutShort = await plan.started('read');
    await kill(cutShort.pid);
    const again = await plan.finish('read', '42', 2);

    expect(await outcomesOf(caller, id)).toEqual(['reserve', 'OutcomeUnknown', '42']);
    expect(plan.counts('reserve', 'charge', 'read')).toEqual([1, 1, 2]);
    expect(again.detail).toBe(cutShort.detail);
    expect(again.detail).not.toBe((await plan.started('charge')).detail);
  });

  it('between steps, the first gives its saved result, which may be too large for the table', async () => {
    const plan = planOf(probe, { step: 'fetch', repeat: 100_000 }, { pass: 'between' }, { step: 'send' });
    const { id } = await caller.stream(plan.parts).task();
    await plan.finish('fetch', 'é😀');
    await kill((await plan.started('between')).pid);
    await plan.finish('between', 'again', 2);
    await plan.finish('send');

    expect(await outcomesOf(caller, id)).toEqual(['é😀'.repeat(100_000), 'again', 'send']);
    expect(plan.counts('fetch', 'send')).toEqual([1, 1]);
  });

  it('as a sleep is logged, before it has a wake-up of its own, the sleep still ends', async () => {
    const plan = planOf(probe, { step: 'before' }, { sleep: 1 }, { step: 'after' });
    const killed = killAt(logsWait);
    const { id } = await caller.stream(plan.parts).task();
    await plan.finish('before');
    await killed;
    await plan.finish('after');

    expect(await outcomesOf(caller, id)).toEqual(['before', 'slept', 'after']);
    expect(plan.counts('before', 'after')).toEqual([1, 1]);
  });

  it("of every instance, a tool's callback still takes its post, and the context is free meanwhile", async () => {
    const plan = planOf(probe, { step: 'before' }, { callback: {} });
    const { calls } = scriptModel(bedrock, { tool: 'follow_plan', input: plan.input }, 'Meanwhile.', 'Sent.');
    const contextId = `tool-${randomUUID()}`;
    const { id } = await caller.submit('order', { contextId });
    await plan.finish('before');
    const { detail: url } = await plan.finish('address');
    await nextWait();
    await killAll();
    expect(answerOf(await caller.send('and now?', { contextId }))).toBe('Meanwhile.');
    expect(stateOf(await caller.get(id))).toBe('WORKING');
    expect((await postTo(url, { parcel: 7 })).status).toBe(202);

    expect(answerOf(await settled(caller, id))).toBe('Sent.');
    expect(calls().at(-1)!.toolResults).toMatchObject([{ text: '["before",{"parcel":7}]' }]);
    expect(plan.counts('before', 'address')).toEqual([1, 1]);
  });

  it('as a post is saved, before its wake-up is sent, the task still gets it', async () => {
    const plan = planOf(probe, { callback: {} });
    const { id } = await caller.submit(plan.parts);
    const { detail: url } = await plan.finish('address');
    await nextWait();
    const killed = killAt(({ input }) => JSON.stringify(input?.Item ?? {}).includes('first post'));
    expect((await postTo(url, 'first post')).status).toBe(502);
    await killed;

    expect(await outcomesOf(caller, id)).toEqual(['first post']);
  });
});

describe('an execute that is longer than several invocations', () => {
  it('moves between steps, and none runs twice', async () => {
    for (const each of functions) {
      const { timeoutSeconds } = each;
      onTestFinished(() => void (each.timeoutSeconds = timeoutSeconds));
      each.timeoutSeconds = 6;
    }
    const names = ['a', 'b', 'c', 'd'];
    const plan = planOf(probe, ...names.map((step) => ({ step })));
    const { id } = await caller.stream(plan.parts).task();
    const hosts = [];
    for (const name of names) {
      const run = await plan.started(name);
      const invocation = instances().find(({ pid }) => pid === run.pid)!.current!;
      hosts.push(invocation);
      // No step begins in the second half of so short an invocation. Four runs are more than a turn has tries.
      await expect.poll(() => Date.now() - invocation.startedAt!).toBeGreaterThan(3300);
      run.finish(name);
    }

    expect(await outcomesOf(caller, id)).toEqual(names);
    expect(plan.counts(...names)).toEqual([1, 1, 1, 1]);
    expect(new Set(hosts).size).toBe(names.length);
    expect(hosts.flatMap(({ error }) => error ?? [])).toEqual([]);
  });
});

// Last, since its wake-ups stay in the queue.
it('a cold worker holds the wake-up of a long sleep, and carries the sleep on when it returns', async () => {
  const first = rig.calls.length;
  const made = (action: string, from = first) =>
    rig.calls.slice(from).filter((call) => call.action === action);
  const hops = () => made('sqs:SendMessage').filter(({ input }) => input.DelaySeconds > 800);
  const { id } = await caller.submit(planOf(probe, { sleep: 86_400 }).parts);
  await nextWait();
  // The wake-up that watches the lease would warm the worker.
  await expect
    .poll(() =>
      server.worker.invocations.some(({ startedAt, endedAt }) => startedAt! > hops()[0]!.endedAt! && endedAt),
    )
    .toBe(true);
  await killAll();

  const cold = rig.calls.length;
  await server.wakeUps.call('SendMessage', { MessageBody: hops()[0]!.input.MessageBody });
  await expect.poll(() => made('sqs:ChangeMessageVisibility', cold)).toMatchObject([{ status: 200 }]);
  const [{ input, instance }] = made('sqs:ChangeMessageVisibility', cold) as [AwsCall];
  await instance!.current?.done;
  expect(input.VisibilityTimeout).toBe(4 * 3600);
  expect(hops()).toHaveLength(1);

  await killAll();
  await server.wakeUps.call('ChangeMessageVisibility', { ...input, VisibilityTimeout: 0 });
  await expect.poll(hops).toHaveLength(2);
  expect(stateOf(await caller.cancel(id))).toBe('CANCELED');
  expect(await rig.denied()).toEqual([]);
});
