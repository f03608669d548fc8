import { currentTurn } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { png } from '../../models/attachments/sample-files.ts';
import { agentWith, toolWith } from '../../support/agents.ts';
import { answerOf, failureOf, stateOf, taskOf, waitingServer } from '../../turn/steps/harness.ts';

const asJson = (work) => async (turn) => JSON.stringify(await work(turn));
const resultOf = async (work, options = {}) =>
  JSON.parse((await taskOf(asJson(work), options).send('go')).text);

describe('turn.callTool', () => {
  it('gives the value, the text and what was shown, also on a rerun', async () => {
    const run = vi.fn((_, turn) => (turn.show({ raw: png(), filename: 'a.png' }), { total: 3 }));
    const seen: any[] = [];
    const task = taskOf(
      async (turn) => {
        seen.push(await turn.callTool('act', {}, { details: () => ({ mine: true }) }));
        await turn.step('later', () => {}, { idempotent: true });
      },
      { tools: [toolWith({ run })] },
    );
    task.crashAt('later');
    await task.send('go');
    expect(seen[0]).toMatchObject({
      outcome: 'succeeded',
      text: '{"total":3}',
      value: { total: 3 },
      details: { mine: true },
    });
    expect(Buffer.from(seen[1].shown.at(-1).bytes)).toEqual(png());
    expect({ ...seen[1], shown: [] }).toEqual({ ...seen[0], shown: [] });
    expect(run).toHaveBeenCalledOnce();
  });

  it.each([
    ['an unknown tool', 'nothing', {}, 'not-run', 'There is no tool named nothing.'],
    ['invalid input', 'act', { id: 1 }, 'not-run', 'Invalid input. id'],
    ['a failure', 'act', { id: 'A' }, 'failed', 'The shelf is empty.'],
  ])('gives %s as a result', async (_, name, input, outcome, text) => {
    const tools = [
      toolWith({
        input: z.object({ id: z.string() }),
        run: () => Promise.reject(new Error('The shelf is empty.')),
      }),
    ];
    expect(await resultOf((turn) => turn.callTool(name, input), { tools })).toEqual({
      outcome,
      text: expect.stringContaining(text),
      shown: [],
    });
  });

  it('runs the hooks, and drops the details of a result that one replaced', async () => {
    const hooks = {
      beforeTool: ({ input }) => (input.bad ? Promise.reject(new Error('Blocked.')) : undefined),
      afterTool: () => ({ result: 'redacted' }),
    };
    const work = (turn) =>
      Promise.all([
        turn.callTool('act', { bad: true }),
        turn.callTool('act', {}, { details: () => 'secret' }),
      ]);
    expect(await resultOf(work, { tools: [toolWith({})], hooks })).toEqual([
      { outcome: 'not-run', text: 'Blocked.', shown: [] },
      { outcome: 'succeeded', text: 'redacted', value: 'redacted', shown: [] },
    ]);
  });

  it('keeps a success whose value is too large to save', async () => {
    const tools = [toolWith({ run: () => ({ rows: 'x'.repeat(5_000_000) }) })];
    const result = await resultOf((turn) => turn.callTool('act', {}), { tools });
    expect([result.outcome, result.value, result.text.length < 101_000]).toEqual([
      'succeeded',
      undefined,
      true,
    ]);
  });

  it('runs exactly what was approved, asks one call at a time, and lets the one beside them finish', async () => {
    const paid: unknown[] = [];
    const input = z.object({ order: z.string(), key: z.number().default(() => Math.random()) });
    const look = vi.fn(() => 'looked');
    const tools = [
      toolWith({ name: 'pay', input, needsApproval: true, run: (given) => paid.push(given) }),
      toolWith({ run: look }),
    ];
    const task = taskOf(
      async (turn) => {
        turn.write('Before. ');
        const calls = [
          turn.callTool('pay', { order: 'A' }),
          turn.callTool('pay', { order: 'B' }),
          turn.callTool('act', {}),
        ];
        turn.write(`${turn.text}: ${(await Promise.all(calls)).map(({ outcome }) => outcome).join()}`);
      },
      { tools },
    );
    const first = await task.send('go');
    expect(look).toHaveBeenCalledOnce();
    expect((await task.send('perhaps')).parts).toEqual(first.parts);
    expect((await task.send('yes')).text).toContain('"order":"B"');
    expect((await task.send('no')).text).toBe('go: succeeded,not-run,succeeded');
    expect(paid).toEqual([(first.parts.at(-1)!.data as any).approvals[0].input]);
    expect(look).toHaveBeenCalledOnce();
  });

  it('gives each call its own answer, and passes up a request for credentials', async () => {
    const run = (_, turn) => (turn.resumed ? `got ${turn.text}` : turn.askForCredentials('Sign in.'));
    const task = taskOf(
      async (turn) => `${(await turn.callTool('act', {})).text}, ${(await turn.callTool('act', {})).text}`,
      { tools: [toolWith({ run })] },
    );
    expect((await task.send('go')).state).toBe('auth-required');
    expect((await task.send('one')).state).toBe('auth-required');
    expect((await task.send('two')).text).toBe('got one, got two');
  });

  it('ends the task for a tool that rejects it, whatever the code catches', async () => {
    const tools = [toolWith({ run: (_, turn) => turn.reject('Not yours.') })];
    const task = taskOf((turn) => failureOf(turn.callTool('act', {})), { tools });
    task.crashAt('act', 'after');
    expect(await task.send('go')).toMatchObject({ state: 'rejected', text: 'Not yours.' });
  });

  it("tells a waiting tool of a cancel, with its own checkpoint, and execute's onCancel too", async () => {
    const [onCancel, own] = [vi.fn(), vi.fn()];
    const run = async (_, turn) => {
      await turn.checkpoint.set('job', 7);
      await turn.sleep('long', { seconds: 3600 });
    };
    const server = waitingServer({
      execute: async (turn) => (await turn.callTool('act', {})).text,
      onCancel: own,
      tools: [toolWith({ run, onCancel })],
    });
    await server.play(async () => server.cancel(await server.start('go')));
    expect([onCancel.mock.calls[0]![0], own.mock.calls[0]![0]]).toEqual([{ job: 7 }, {}]);
  });

  it('moves to a fresh invocation before a call that might not fit', async () => {
    const run = vi.fn(async () => (await server.time.sleep(200_000), 'paid'));
    const execute = async (turn) => {
      for (const index of [1, 2, 3, 4]) await turn.step(`work ${index}`, () => server.time.sleep(190_000));
      return (await turn.callTool('act', {})).text;
    };
    const server = waitingServer({ execute, tools: [toolWith({ run })] }, {}, 900_000);
    await server.play(async () => {
      const id = await server.start('go');
      await server.time.sleep(2_000_000);
      const task = await server.get(id);
      expect([stateOf(task), answerOf(task), run.mock.calls.length]).toEqual(['COMPLETED', 'paid', 1]);
    });
  });

  it('lists and calls the tools of a tool set, which loads once', async () => {
    const load = vi.fn(async () => [toolWith({ name: 'remote' })]);
    const work = async (turn) => [
      (await turn.callTool('remote', {})).text,
      (await turn.listTools()).map(({ name }) => name),
    ];
    expect(
      await resultOf(work, { tools: [toolWith({}), { name: 'set', description: 'A set.', load }] }),
    ).toEqual(['acted', ['act', 'remote']]);
    expect(load).toHaveBeenCalledOnce();
  });

  it('works inside a tool of the model loop, and nests at most 8 deep', async () => {
    const deeper = toolWith({
      name: 'deeper',
      run: async () => (await currentTurn().callTool('deeper', {})).text,
    });
    const model = scriptedModel([{ tool: 'deeper' }, ({ lastText }) => lastText]);
    expect((await agentWith({ model, tools: [deeper] }).invoke('go')).text).toContain('at most 8 deep');
  });

  it('keeps the session small over hundreds of calls', async () => {
    const server = waitingServer({
      limits: { historyTokens: 2000 },
      tools: [toolWith({ run: () => 'x'.repeat(1000) })],
      async execute(turn) {
        for (let index = 0; index < 200; index++) await turn.callTool('act', {});
      },
    });
    const write = vi.spyOn(server.stores.sessions, 'write');
    await server.play(async () => expect(stateOf(await server.send('go'))).toBe('COMPLETED'));
    expect(Math.max(...write.mock.calls.map(([, body]) => body.length))).toBeLessThan(12_000);
  });

  it.each([
    [[7, {}], "a tool's name, or a tool"],
    [[{ name: 'x' }, {}], 'Make it with tool()'],
    [[toolWith({ cloneForContext: () => ({}) }), {}], "Put act in the agent's tools"],
    [['act', {}, { key: 'a' }], 'no option key'],
  ])('refuses %j', async (given, message) => {
    expect(
      (await taskOf((turn) => failureOf(turn.callTool(...(given as [any, any])))).send('go')).text,
    ).toContain(message);
  });
});

describe('a step that is a model call', () => {
  const model = { id: 'own-model' };

  it('starts a paragraph, withdraws the text of a failure, and runs again after a crash', async () => {
    const task = taskOf(async (turn) => {
      await turn.step('one', () => turn.write('One.'), { model });
      await failureOf(
        turn.step('two', () => (turn.write('Tw'), Promise.reject(new Error('503'))), { model }),
      );
      await turn.step('three', () => ['Th', 'ree.'].forEach((piece) => turn.write(piece)), { model });
    });
    task.crashAt('three');
    expect((await task.send('go')).text).toBe('One.\n\nThree.');
    expect(task.stepsRun).toEqual(['one', 'two', 'three', 'three']);
  });

  it('fails the task at limits.steps, whatever the code catches', async () => {
    const execute = async (turn) => {
      for (const name of 'abc') await failureOf(turn.step(name, () => {}, { model }));
    };
    const task = taskOf(execute, { limits: { steps: 2 } });
    expect(await task.send('go')).toMatchObject({
      state: 'failed',
      text: expect.stringContaining('2 model calls'),
    });
    expect(task.stepsRun).toEqual(['a', 'b']);
  });
});

it('says that currentTurn needs a turn', () => {
  expect(currentTurn).toThrow('outside a turn');
});
