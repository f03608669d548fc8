// No refund is paid behind the back of a caller who canceled it, or was told that it failed.
import { A2AClientError } from 'a2a-cdk/client';
import { scriptedModel, testTask } from 'a2a-cdk/testing';
import { describe, expect, it, vi } from 'vitest';
import { TaskNotListed } from '../../../lambda/core/contracts/remote-tasks.ts';
import { toolWith } from '../../support/agents.ts';
import { executing, relaying } from '../../support/served-agents.ts';
import { call, virtualServer } from '../../tasks/virtual-server.ts';
import { asTool, host, hurry, user, WAYS, withParent } from './agents.ts';
import { refunds } from './refunds.ts';

vi.mock('node:timers/promises', async (original) => {
  const real = await original<any>();
  // The client's pauses between attempts.
  return { ...real, setTimeout: (ms, ...rest) => real.setTimeout(Math.min(ms, 1), ...rest) };
});

const MINUTE = 60_000;
const failing = (code: string) => () => {
  throw new TypeError('fetch failed', { cause: { code } });
};
const down = failing('ECONNREFUSED');

/** The server takes the next message, and goes down before it has answered. */
function loseAnswer(back) {
  back.intercept = async ({ method }, request) => {
    if (!method.startsWith('Send')) return undefined;
    const { url, headers } = request;
    back.intercept = undefined;
    await (await back.fetch(url, { method: 'POST', headers, body: await request.text() })).text();
    back.requests.pop();
    back.intercept = down;
    return failing('UND_ERR_SOCKET')();
  };
}

/** It tries a cancel again at once, and never polls. */
function impatientHost(definition, access = {}, options = {}) {
  const front = host(definition, access, options);
  const send = front.backend.queue.send.bind(front.backend.queue);
  const retries: number[] = [];
  front.backend.queue.send = (message, seconds, owner) => {
    const { canceled, erasure } = JSON.parse(message);
    if (canceled && seconds === 5) retries.push(seconds);
    return send(message, canceled && seconds === 5 ? 0 : canceled || erasure ? seconds : 900, owner);
  };
  return Object.assign(front, { retries });
}

async function startWaiting(front, hasReached: () => Promise<unknown>) {
  for await (const { taskId } of front.as('ann').stream('A-1')) {
    await hasReached();
    const waits = async () =>
      (await front.service.engineFor(call).localRuns.size) === 0 && (await front.as('ann').getTask(taskId));
    await expect.poll(waits).toMatchObject({ state: 'working' });
    return taskId;
  }
}

describe.each(WAYS)('a durable client, as %s', (_, frontOf) => {
  it('passes a cancel on once the other agent is back', async () => {
    hurry();
    const { back, remote, pending } = refunds();
    const front = impatientHost(frontOf(remote({ durable: true })));
    const taskId = await startWaiting(front, () => expect.poll(pending).toHaveLength(1));
    back.intercept = down;
    await front.as('ann').cancelTask(taskId);
    await expect.poll(() => front.retries.length).toBeGreaterThan(1);
    back.intercept = undefined;
    await expect.poll(pending).toEqual([]);
  });

  it('cancels a task whose id it never heard', async () => {
    const { back, remote, pending } = refunds();
    const front = impatientHost(frontOf(remote({ durable: true })));
    loseAnswer(back);
    const taskId = await startWaiting(front, () => expect.poll(() => back.intercept).toBe(down));
    back.intercept = undefined;
    expect(await pending()).toHaveLength(1);
    await front.as('ann').cancelTask(taskId);
    await expect.poll(pending).toEqual([]);
    expect(back.calls().filter(({ method }) => method === 'CancelTask')).not.toEqual([]);
  });

  it('waits for an agent that went down with its message, and finds the task there', async () => {
    const { back, remote, decide, run } = refunds();
    const task = testTask(frontOf(remote({ durable: true })), { caller: user('ann') });
    loseAnswer(back);
    expect((await task.send('A-1')).state).toBe('working');
    expect((await task.skip()).state).toBe('working');
    back.intercept = undefined;
    await decide({ approved: true });
    await expect.poll(async () => (await task.skip()).text).toContain('Refunded A-1');
    expect(run).toHaveBeenCalledOnce();
  });
});

describe('a message with no answer', () => {
  const errorOf = (remote) =>
    testTask(
      executing('front', (parent) => remote.invoke('A-1', { parent }).catch(({ message }) => message)),
      {
        caller: user('ann'),
      },
    );

  it.each([true, false])('fails at once if it cannot have arrived (durable: %s)', async (durable) => {
    const { back, remote } = refunds();
    back.intercept = ({ method }) => (method.startsWith('Send') ? down() : undefined);
    expect((await errorOf(remote({ durable })).send('Go')).text).toBe(
      'Could not reach https://agent.invalid (ECONNREFUSED).',
    );
  });

  it('tells a model that the agent may still act on it', async () => {
    const { back, remote } = refunds();
    loseAnswer(back);
    const { text } = await testTask(asTool(remote()), { caller: user('ann') }).send('A-1');
    expect(text).toContain('may still act on it');
  });

  it('is sent for one more round, and no longer, to a server that keeps failing it', async () => {
    const { back, remote } = refunds();
    back.intercept = ({ method }) =>
      method.startsWith('Send') ? new Response('', { status: 500 }) : undefined;
    const task = errorOf(remote({ durable: true }));
    await task.send('Go');
    expect([(await task.skip()).text, back.sent().length]).toEqual([
      expect.stringContaining('may still act'),
      8,
    ]);
  });

  it('is still said to be in doubt when the server then refuses the caller', async () => {
    const { back, remote } = refunds();
    loseAnswer(back);
    const task = errorOf(remote({ durable: true }));
    await task.send('Go');
    back.intercept = () => new Response('', { status: 403 });
    expect((await task.skip()).text).toMatch(/403.*may still act on it/);
  });

  it.each([true, false])('may also be the answer to a paused task (durable: %s)', async (durable) => {
    const run = vi.fn(() => 'Refunded');
    const back = host(relaying(toolWith({ needsApproval: true, run })));
    const task = testTask(asTool(back.as('front', { durable, timeout: 1 })));
    await task.send('A-1');
    loseAnswer(back);
    const { state, text } = await task.send('yes');
    back.intercept = undefined;
    expect(state).toBe(durable ? 'working' : 'completed');
    expect(durable ? (await task.skip()).text : text).toContain(durable ? 'Refunded' : 'may still act on it');
    expect(run).toHaveBeenCalledOnce();
  });

  it("never leads a cancel to another's task with the same message id", async () => {
    const back = host(executing('back', (turn) => turn.askForInput('Pay?')));
    const remote = back.as('front', { durable: true });
    const other = await remote.invoke('For Bob', { messageId: 'm1' });
    const canceled = Promise.withResolvers<void>();
    const execute = async (parent) => {
      await remote.invoke('For Ann', { parent, messageId: 'm1' }).catch(() => {});
      parent.askForInput('Try again?');
    };
    const front = host({
      options: { ...executing('front', execute).options, onCancel: () => canceled.resolve() },
    });
    back.intercept = down;
    const { taskId } = await front.as('ann').invoke('Go');
    back.intercept = undefined;
    await front.as('ann').cancelTask(taskId);
    await canceled.promise;
    await front.service.idle();
    expect((await remote.getTask(other.taskId)).state).toBe('input-required');
  });

  it('is given up after an hour of silence', async () => {
    const { back, remote } = refunds();
    loseAnswer(back);
    const task = errorOf(remote({ durable: true }));
    let result = await task.send('Go');
    for (let polls = 0; polls < 100 && result.state === 'working'; polls++) result = await task.skip();
    expect(result.text).toMatch(/ECONNREFUSED.*may still act on it/);
  });

  it('is canceled by a tool that is not durable, though its task has no id yet', async () => {
    const { back, remote, pending } = refunds();
    const front = impatientHost(asTool(remote()));
    loseAnswer(back);
    const lose = back.intercept;
    const held = Promise.withResolvers<void>();
    back.intercept = (seen, request) =>
      lose(seen, request).catch(() => ((back.intercept = undefined), held.promise.then(down)));
    for await (const { taskId } of front.as('ann').stream('A-1')) {
      await expect.poll(() => back.intercept).toBeUndefined();
      await expect.poll(pending).toHaveLength(1);
      await front.as('ann').cancelTask(taskId);
      break;
    }
    await expect.poll(pending).toEqual([]);
    held.resolve();
  });
});

it('deletes nothing of an erased user until the other agent has heard of the cancel', async () => {
  hurry();
  const { back, remote, pending } = refunds();
  const front = impatientHost(
    withParent(remote({ durable: true })),
    { operators: ({ id }) => id === 'ops' },
    { leaseSeconds: 2 },
  );
  const taskId = await startWaiting(front, () => expect.poll(pending).toHaveLength(1));
  // The cancel's own wake-ups are lost, so that only the erasure can pass it on.
  const send = front.backend.queue.send.bind(front.backend.queue);
  front.backend.queue.send = async (message, ...rest) =>
    JSON.parse(message).canceled ? undefined : send(message, ...rest);
  back.intercept = down;
  const admin = async (method: string, path = '') =>
    front.fetch(`https://agent.invalid/admin/callers/ann${path}`, {
      method,
      headers: { authorization: 'Bearer ops' },
    });
  expect(await (await admin('DELETE')).json()).toMatchObject({ state: 'erasing', tasks: 0 });

  back.intercept = undefined;
  await expect.poll(async () => (await (await admin('DELETE')).json()).tasks, { timeout: 20_000 }).toBe(1);
  expect(await pending()).toEqual([]);
  expect((await admin('GET', `/tasks/${taskId}`)).status).toBe(404);
});

describe('an onCancel that throws', () => {
  const DOWN = new A2AClientError('unavailable', 'Down.');
  const cancel = (server, id) => server.service.cancelTask({ id }, call);

  /** Two tools are paused. One's `onCancel` throws what `errorAt` gives for the time since its first run. */
  async function triesOf(errorAt: (ms: number) => Error | undefined, stop = cancel, options = {}) {
    const times: number[] = [];
    const ofOther = vi.fn();
    const run = (_, turn) => turn.askForInput('Well?');
    function onCancel() {
      times.push(server.time.now);
      const error = errorAt(server.time.now - times[0]);
      if (error) throw error;
    }
    const server = virtualServer({
      model: scriptedModel([{ calls: [{ tool: 'act' }, { tool: 'other' }] }]),
      tools: [toolWith({ run, onCancel }), toolWith({ name: 'other', run, onCancel: ofOther })],
      ...options,
    });
    await server.play(async () => stop(server, (await server.send('go')).id));
    return {
      count: times.length,
      minutes: (times.at(-1)! - times[0]) / MINUTE,
      others: ofOther.mock.calls.length,
    };
  }

  it('is tried for a day, less and less often and alone, if another agent was unavailable', async () => {
    const { count, minutes, others } = await triesOf(() => DOWN);
    expect([Math.round(minutes / 60), others]).toEqual([24, 2]);
    expect(count).toBeLessThan(170);
  });

  it('has one chain of tries, however often the cancel is sent', async () => {
    const { count } = await triesOf(
      () => DOWN,
      async (server, id) => {
        for (let n = 0; n < 10; n++) await cancel(server, id).then(() => server.time.sleep(n * MINUTE));
      },
    );
    expect(count).toBeLessThan(190);
  });

  it('is tried no more once it succeeds', async () => {
    expect((await triesOf((ms) => (ms < 10 * MINUTE ? DOWN : undefined))).minutes).toBeLessThan(12);
  });

  it('looks for an unlisted task for two minutes from the end of the outage', async () => {
    const { minutes } = await triesOf((ms) => (ms < 5 * MINUTE ? DOWN : new TaskNotListed()));
    expect(minutes).toBeGreaterThan(7);
    expect(minutes).toBeLessThan(8);
  });

  it.each([new Error('A bug.'), new DOMException('Slow.', 'TimeoutError')])(
    'is not tried again for %s',
    async (error) => {
      expect((await triesOf(() => error)).count).toBe(2);
    },
  );

  it.each([undefined, 40])(
    'holds up an erasure for 15 minutes (canceled %s minutes before)',
    async (before) => {
      const erase = async (server, id) => {
        if (before) await cancel(server, id).then(() => server.time.sleep(before * MINUTE));
        const operators = await server.service.operators();
        await operators.erase(call, {});
        await server.time.sleep(40 * MINUTE);
        expect(await operators.erasureStatus(call)).toMatchObject({ state: 'complete' });
      };
      const { minutes } = await triesOf(() => DOWN, erase, { access: { operators: () => true } });
      expect(Math.round(minutes)).toBe((before ?? 0) + 15);
    },
  );
});
