// What a turn saves by running in the request that brought it, and what it must not save on.
import { type Model, ModelError, tool } from 'a2a-cdk/runtime';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { agUi } from '../../lambda/endpoints/index.ts';
import { call, request, virtualServer } from './virtual-server.ts';

const WRITES = /appendEntry|putSummary|writeLock|write|send|put/;
const ROUND_MS = 10;

/** A model that thinks for this long, and then says one word. Told to, it fails, or first calls `act` with no text. */
function serve(thinkMs: number, options = {}) {
  const [calledAt, effects]: [number[], string[]] = [[], []];
  const model: Model = {
    id: 'test',
    async *stream({ messages }) {
      calledAt.push(server.time.now);
      await server.time.sleep(thinkMs);
      if (JSON.stringify(messages).includes('"Fail"')) throw new ModelError('fatal', 'No.');
      const usage = { inputTokens: 1, outputTokens: 1 };
      if (JSON.stringify(messages.at(-1)).includes('"Act"')) {
        const content = [{ type: 'tool-call' as const, id: 'one', name: 'act', input: {} }];
        return yield { type: 'reply', reply: { content, stopReason: 'tool-calls', usage } };
      }
      yield { type: 'text', text: 'Yes' };
      yield { type: 'reply', reply: { content: [{ type: 'text', text: 'Yes' }], stopReason: 'end', usage } };
    },
  };
  const act = tool({
    name: 'act',
    description: 'Acts.',
    input: z.object({}),
    needsApproval: () => (effects.push('asked'), false),
    run: () => void effects.push('ran'),
  });
  const server = virtualServer({ model, tools: [act], ...options });
  const start = async (...message: Parameters<typeof request>) => {
    const events = (await server.service.streamMessage(request(...message), call))[Symbol.asyncIterator]();
    return { id: (await events.next()).value.task.id, rest: { [Symbol.asyncIterator]: () => events } };
  };
  return Object.assign(server, { calledAt, effects, start });
}

const listed = async (instance) =>
  (await instance.listTasks({}, call)).tasks.map(({ status }) => status.state);

describe('store rounds before the model is called', () => {
  it('are two, in a new context, in an old one and on another instance', async () => {
    const server = serve(0);
    const rounds: number[] = [];
    await server.play(async () => {
      for (const [text, contextId, instance] of [
        ['one', undefined, server.service],
        ['two', 'c', server.service],
        ['three', 'c', server.service],
        ['four', 'c', server.instance()],
      ] as const) {
        const start = server.time.now;
        await instance.sendMessage(request(text, { contextId }), call);
        rounds.push((server.calledAt.at(-1)! - start) / ROUND_MS);
      }
    });
    expect(rounds).toEqual([2, 2, 2, 2]);
  });

  it.each([
    ['a hook before the model', { hooks: { beforeModel() {} } }],
    ['a hook after the model', { hooks: { afterModel() {} } }],
    ['a tool set', { tools: [{ name: 'set', load: async () => [] }] }],
    ['an endpoint', { endpoints: [agUi()] }],
    ['no deduplication', { deduplicateMessages: false }],
  ])('include WORKING with %s', async (_, options) => {
    const server = serve(0, options);
    await server.play(async () => {
      const start = server.time.now;
      await server.send('go');
      expect(server.calledAt[0] - start).toBe(3 * ROUND_MS);
    });
  });

  it('include WORKING when the message brings a file', async () => {
    const server = serve(500);
    await server.play(async () => {
      const parts = [{ raw: btoa('a,b'), mediaType: 'text/csv', filename: 'rows.csv' }];
      const start = server.time.now;
      const { id } = await server.start('go', { parts });
      // Read long before the model's text or the timer could log it.
      await server.time.sleep(ROUND_MS);
      expect((await server.get(id)).status.state).toBe('TASK_STATE_WORKING');
      // The file's reader is imported in real time, during which the virtual clock must not leap.
      while (server.calledAt.length === 0) await server.time.sleep(1);
      expect(server.calledAt[0] - start).toBeGreaterThanOrEqual(3 * ROUND_MS);
    });
  });
});

it.each([0, 800])(
  'writes a one-token reply eight times, when the model thinks for %i ms',
  async (thinkMs) => {
    const server = serve(thinkMs);
    await server.play(async () => {
      const { rest } = await server.start('go');
      const events = await Array.fromAsync(rest);
      expect(
        events.map(
          (each: any) => each.statusUpdate?.status.state ?? each.artifactUpdate.artifact.parts[0].text,
        ),
      ).toEqual(['TASK_STATE_WORKING', 'Yes', '', 'TASK_STATE_COMPLETED']);
      expect(server.calls.filter((name) => WRITES.test(name))).toHaveLength(8);
      expect(server.calls).not.toContain('tasks.readLock');
    });
  },
);

it('calls no model for a request that stalled while another instance ran its turn and the next', async () => {
  const server = serve(0);
  const readLock = server.stores.tasks.readLock.bind(server.stores.tasks);
  server.stores.tasks.readLock = async (key) => {
    server.stores.tasks.readLock = readLock;
    await server.time.sleep(5000);
    return readLock(key);
  };
  await server.play(async () => {
    const stalled = server.send('one', { contextId: 'c' });
    await server.time.sleep(100);
    for (const text of ['one', 'two'])
      await server.instance().sendMessage(request(text, { contextId: 'c' }), call);
    expect((await stalled).status.state).toBe('TASK_STATE_COMPLETED');
  });
  expect(server.calledAt).toHaveLength(2);
});

it('shows a slow turn as working after a second, also in the lists of other instances', async () => {
  const server = serve(5000);
  await server.play(async () => {
    const { id } = await server.start('go');
    await server.time.sleep(1000 + 3 * ROUND_MS);
    expect((await server.get(id)).status.state).toBe('TASK_STATE_WORKING');
    const working = await server.instance().listTasks({ status: 'TASK_STATE_WORKING' }, call);
    expect(working.tasks).toMatchObject([{ id }]);
  });
});

it('lists a task at once on the instance that runs it, and to its own caller alone', async () => {
  const server = serve(5000);
  await server.play(async () => {
    await server.start('go');
    const other = { caller: { id: 'other', claims: {} } };
    expect((await server.service.listTasks({}, other)).tasks).toEqual([]);
    expect(server.calls).not.toContain('tasks.putSummary');
    expect(await listed(server.service)).toEqual(['TASK_STATE_SUBMITTED']);
    await server.time.sleep(1100);
    const working = await server.instance().listTasks({ status: 'TASK_STATE_WORKING' }, call);
    expect(working.tasks).toHaveLength(1);
  });
});

it.each(['Act', 'Talk', 'Fail'])(
  'lets nothing follow a first model call whose task was canceled: %s',
  async (text) => {
    const server = serve(500);
    await server.play(async () => {
      const { id } = await server.start(text);
      await server.instance().cancelTask({ id }, call);
      await server.time.sleep(60_000);
      expect(server.effects).toEqual([]);
      expect(server.calls).not.toContain('sessions.write');
      expect(await server.get(id)).toMatchObject({
        status: { state: 'TASK_STATE_CANCELED' },
        ...(text === 'Act' && { metadata: { usage: { inputTokens: 1, outputTokens: 1 } } }),
      });
    });
  },
);

it('runs a tool once, on another instance, when WORKING could not be written', async () => {
  const server = serve(500);
  await server.play(async () => {
    const { id } = await server.start('Act');
    server.failing.add('tasks.appendEntry');
    await server.time.sleep(2000);
    expect(server.effects).toEqual([]);
    server.failing.clear();
    await server.time.sleep(60_000);
    expect(server.effects).toEqual(['asked', 'ran']);
    expect((await server.get(id)).status.state).toBe('TASK_STATE_COMPLETED');
  });
});
