import { setTimeout as delay } from 'node:timers/promises';
import { isSuspension } from 'a2a-cdk/runtime';
import { scriptedModel, testTask } from 'a2a-cdk/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { collectSpans } from '../../../lambda/telemetry/lifecycle.ts';
import { agentWith, echo, toolWith, watchLog } from '../../support/agents.ts';
import { answerOf, failureOf, stateOf, taskOf, waitingServer } from './harness.ts';

describe('after a crash', () => {
  it.each([
    ['before', false, 1, 'paid'],
    ['after', false, 1, 'paid'],
    ['during', false, 1, 'OutcomeUnknown'],
    ['during', true, 2, 'paid'],
  ] as const)(
    '%s a step (idempotent: %s), it has run %i times and gives %s',
    async (moment, idempotent, runs, text) => {
      const keys: string[] = [];
      const task = taskOf(async (turn) => {
        const pay = ({ idempotencyKey }) => (keys.push(idempotencyKey), 'paid');
        const result = await turn.step('charge', pay, { idempotent }).catch((error) => error.name);
        await turn.step('next', () => {});
        return result;
      });
      task.crashAt('charge', moment);
      task.crashAt('next', 'after');
      expect((await task.send('go')).text).toBe(text);
      expect([keys.length, new Set(keys).size]).toEqual([runs, 1]);
    },
  );

  it('gives the same values and errors as the first time, whatever the code did to them', async () => {
    const seen: unknown[] = [];
    const task = taskOf(async (turn) => {
      const value = await turn.step('read', () => ({ at: new Date(0), list: [1], gone: undefined }));
      const error = await turn
        .step('fail', () => Promise.reject(Object.assign(new RangeError('declined'), { code: 402 })))
        .catch((thrown) => thrown);
      seen.push([structuredClone(value), error.name, error.message, error.code, error instanceof RangeError]);
      value.list.push(2);
      await turn.step('last', () => {});
    });
    task.crashAt('last', 'after');
    await task.send('go');
    const expected = [{ at: '1970-01-01T00:00:00.000Z', list: [1] }, 'RangeError', 'declined', 402, false];
    expect(seen).toStrictEqual([expected, expected]);
  });

  it('counts a repeated name within its own step, and skips what a finished step holds', async () => {
    let count = 0;
    const task = taskOf(async (turn) => {
      const next = () => turn.step('item', () => ++count);
      const inner = await turn.step('outer', async () => [await next(), await next()]);
      const all = [...inner, await next(), await next()];
      await turn.step('last', () => {});
      return all.join();
    });
    task.crashAt('last', 'after');
    expect((await task.send('go')).text).toBe('1,2,3,4');
  });

  it('gives a race the same winner', async () => {
    const winners: string[] = [];
    const task = taskOf(async (turn) => {
      const steps = [turn.step('slow', () => delay(20, 'slow')), turn.step('fast', () => 'fast')];
      winners.push(await Promise.race(steps));
      await Promise.all(steps);
      await turn.step('last', () => {});
    });
    task.crashAt('last', 'after');
    await task.send('go');
    expect(winners).toEqual(['fast', 'fast']);
  });

  it('still fails a task that a step failed', async () => {
    const task = taskOf((turn) => turn.step('check', () => turn.fail('No stock.')));
    task.crashAt('check', 'after');
    expect(await task.send('go')).toMatchObject({ state: 'failed', text: 'No stock.' });
    expect(task.stepsRun).toEqual(['check']);
  });

  it('continues an idempotent tool from its steps', async () => {
    const run = async (_, turn) => (await turn.step('a', () => 'A')) + (await turn.step('b', () => 'B'));
    const model = scriptedModel([{ tool: 'act' }, echo]);
    const task = testTask(agentWith({ model, tools: [toolWith({ idempotent: true, run })] }));
    task.crashAt('b', 'before');
    expect((await task.send('go')).text).toBe('AB');
    expect(task.stepsRun).toEqual(['a', 'b']);
  });
});

it('retries an idempotent step, without its finished steps or its failed text', async () => {
  let [attempts, charges] = [0, 0];
  const task = taskOf((turn) =>
    turn.step(
      'flaky',
      async () => {
        await turn.step('charge', () => charges++);
        turn.write(`attempt ${++attempts}`);
        if (attempts < 3) throw new Error('busy');
      },
      { idempotent: true, retries: 2 },
    ),
  );
  expect([(await task.send('go')).text, charges]).toEqual(['attempt 3', 1]);
});

it('saves the last error once the retries are used up', async () => {
  let attempts = 0;
  const work = () => Promise.reject(new Error(`busy ${++attempts}`));
  const task = taskOf((turn) => failureOf(turn.step('flaky', work, { idempotent: true, retries: 1 })));
  expect((await task.send('go')).text).toBe('Error: busy 2');
});

it('never doubles or loses text, artifacts or usage', async () => {
  const usage = { inputTokens: 10, outputTokens: 1 };
  const server = waitingServer({
    async execute(turn) {
      const give = async (text) => {
        turn.write(text);
        turn.addUsage(usage);
        await turn.publish({ parts: text });
        await turn.publish({ artifactId: 'log', parts: text, append: text !== 'a' });
      };
      await give('a');
      await turn.step('b', () => give('b'));
      await turn.sleep('nap', { seconds: 5 });
      await give('c');
      await turn.ask('more', 'More?');
      await turn.step('d', () => give('d'));
      await give('e');
      await turn.sleep('nap', { seconds: 5 });
      await give('f');
    },
  });
  await server.play(async () => {
    const { id } = await server.send('go');
    const task = await server.send('yes', { taskId: id });
    const texts = task.artifacts.map(({ parts }) => parts.map(({ text }) => text).join(''));
    expect(texts.sort()).toEqual(['a', 'abc', 'abcdef', 'b', 'c', 'd', 'def', 'e', 'f']);
    expect(task.metadata.usage).toEqual({ inputTokens: 60, outputTokens: 6 });
  });
});

it('stops at limits.tokens, before the next step', async () => {
  const execute = async (turn) => {
    for (;;)
      await turn
        .step('think', () => turn.addUsage({ inputTokens: 60, outputTokens: 0 }))
        .catch(() => turn.fail('x'));
  };
  const task = taskOf(execute, { limits: { tokens: 100 } });
  expect((await task.send('go')).text).toContain('limit of 100 tokens');
  expect(task.stepsRun).toHaveLength(2);
});

describe('on a server', () => {
  it('costs two writes a step, and parallel steps share them', async () => {
    const writesFor = async (execute) => {
      const server = waitingServer({ execute });
      await server.play(() => server.send('go'));
      return server.calls.filter((name) => /appendEntry|sessions.write|files.put/.test(name)).length;
    };
    const base = await writesFor(() => 'done');
    const names = Array.from({ length: 50 }, (_, index) => `item ${index}`);
    const serial = await writesFor(async (turn) => {
      for (const name of names) await turn.step(name, () => name);
    });
    const parallel = await writesFor(async (turn) =>
      (await Promise.all(names.map((name) => turn.step(name, () => name)))).join(),
    );
    expect([serial - base, parallel - base]).toEqual([100, 2]);
  });

  it('moves between invocations at a step, even if the code catches that', async () => {
    const ran: number[] = [];
    const caught: boolean[] = [];
    const execute = async (turn) => {
      for (let index = 0; index < 20; index++) {
        const work = () => (ran.push(index), server.time.sleep(20_000));
        await turn.step('work', work).catch((error) => caught.push(isSuspension(error)));
      }
      return 'done';
    };
    const server = waitingServer({ execute }, {}, 60_000);
    await server.play(async () => {
      const id = await server.start('go');
      await server.time.sleep(600_000);
      expect(stateOf(await server.get(id))).toBe('COMPLETED');
    });
    expect(ran).toEqual([...Array(20).keys()]);
    expect(new Set(caught)).toEqual(new Set([true]));
  });

  it('starts no step after a cancel', async () => {
    const ran: string[] = [];
    const server = waitingServer({
      async execute(turn) {
        await turn.step('reserve', async () => void ran.push(stateOf(await server.cancel(turn.taskId))));
        await turn.step('charge', () => void ran.push('charge'));
      },
    });
    await server.play(() => server.start('go'));
    expect(ran).toEqual(['CANCELED']);
  });

  it('keeps a result that is too large for an item', async () => {
    const server = waitingServer({
      async execute(turn) {
        const text = await turn.step('large', () => 'é'.repeat(1_000_000));
        await turn.sleep('nap', { seconds: 2 });
        return String(text.length);
      },
    });
    await server.play(async () => expect(answerOf(await server.send('go'))).toBe('1000000'));
    expect(server.count('files.put')).toBe(1);
  });

  it("does not take the journal's outage for a step's failure", async () => {
    let runs = 0;
    const server = waitingServer({
      async execute(turn) {
        if (runs++ === 0) server.failing.add('tasks.entriesFrom');
        return turn.step('charge', () => 'paid').catch(() => (server.failing.clear(), 'declined'));
      },
    });
    await server.play(async () => {
      const id = await server.start('go');
      await server.time.sleep(60_000);
      expect(answerOf(await server.get(id))).toBe('paid');
    });
  });
});

describe('code that changed', () => {
  async function afterChange(changed) {
    let code = (turn) => turn.step('first', () => 'old');
    const task = taskOf(async (turn) => {
      const text = await code(turn);
      await turn.sleep('nap', { seconds: 60 });
      return String(text);
    });
    await task.send('go');
    code = changed;
    return task.skip();
  }

  it('runs a renamed step as a new one, ignores a removed one, and logs both', async () => {
    const logged = watchLog();
    expect((await afterChange((turn) => turn.step('second', () => 'new'))).text).toBe('new');
    expect((await afterChange(() => 'none')).text).toBe('none');
    expect(logged().match(/did not reach.*"first"/g)).toHaveLength(2);
  });

  it('fails on another kind of call, even if the code catches that', async () => {
    const logged = watchLog();
    expect((await afterChange((turn) => turn.approve('first').catch(() => true))).state).toBe('failed');
    expect(logged()).toMatch(/JournalMismatch.*was a turn.step.*now a turn.approve/);
  });
});

const cycle: any = {};
cycle.self = cycle;
const nest = (turn) => turn.step('deeper', () => nest(turn));

it.each<[string, (turn: any) => Promise<unknown>]>([
  ['is not JSON: it holds a Map', (turn) => turn.step('x', () => ({ inner: new Map() }))],
  ['is not JSON: it holds a BigInt', (turn) => turn.step('x', () => 1n)],
  ['is not JSON: it holds a Function', (turn) => turn.step('x', () => () => {})],
  ['is not JSON: it holds NaN', (turn) => turn.step('x', () => [NaN])],
  ['is not JSON: it holds bytes', (turn) => turn.step('x', () => Buffer.from('x'))],
  ['is not JSON: it has a cycle', (turn) => turn.step('x', () => cycle)],
  ['is too large: the limit is 4194304 bytes', (turn) => turn.step('x', () => 'x'.repeat(4194304))],
  ['takes a name first', (turn) => turn.step(() => {})],
  ['takes a function', (turn) => turn.step('x', Promise.resolve())],
  ['has no option idempotant', (turn) => turn.step('x', () => {}, { idempotant: true })],
  ['needs idempotent: true', (turn) => turn.step('x', () => {}, { retries: 1 })],
  ['from 0 to 20 as retries', (turn) => turn.step('x', () => {}, { idempotent: true, retries: -1 })],
  ['steps nest at most 16 deep', nest],
  ['Too many steps', (turn) => Promise.all(Array.from({ length: 10_001 }, () => turn.step('x', () => {})))],
  ...[undefined, 5, {}, { seconds: -1 }, { seconds: NaN }, { seconds: '5' }, { seconds: Infinity }].map(
    (options): [string, (turn: any) => Promise<unknown>] => [
      'its duration as { seconds }',
      (turn) => turn.sleep('x', options),
    ],
  ),
  ['has no option days', (turn) => turn.sleep('x', { days: 1 })],
  ['its duration as { timeoutSeconds }', (turn) => turn.callback('x', 60)],
  ["past the task's expiry", (turn) => turn.sleep('x', { seconds: 31 * 86_400 })],
  ["past the task's expiry", (turn) => turn.callback('x', { timeoutSeconds: 31 * 86_400 })],
  ['The payload of turn.approve("x") is not JSON', (turn) => turn.approve('x', new Set())],
  ['inputTokens is a whole number', async (turn) => turn.addUsage({ inputTokens: -1 })],
])('refuses with "%s" (%#)', async (message, work) => {
  expect((await taskOf((turn) => failureOf(work(turn))).send('go')).text).toContain(message);
});

it('refuses a step in a hook that would not run again', async () => {
  let refusal = '';
  const beforeModel = async (_, turn) => void (refusal = await failureOf(turn.step('x', () => {})));
  await agentWith({ model: scriptedModel(['hi']), hooks: { beforeModel } }).invoke('go');
  expect(refusal).toContain('is for execute, a tool or beforeTool');
});

it('makes a span of each step that runs, with none of its content', async () => {
  const spans: any[] = [];
  onTestFinished(await collectSpans((span) => spans.push(span)));
  const task = taskOf(async (turn) => {
    await turn.step('outer', () =>
      failureOf(turn.step('inner', () => Promise.reject(new TypeError('MARKER')))),
    );
    await turn.sleep('nap', { seconds: 5 });
  });
  await task.send('go');
  await task.skip();
  const [inner, outer] = spans;
  expect(spans.map(({ name, failed }) => [name, failed])).toEqual([
    ['step inner', true],
    ['step outer', false],
  ]);
  expect(inner).toMatchObject({ parentSpanId: outer.spanId, attributes: { 'error.type': 'TypeError' } });
  expect(JSON.stringify(spans)).not.toContain('MARKER');
});
