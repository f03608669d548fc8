// A side effect happens once, and what was approved is what runs, whatever a hook, a schema or a `catch` does.
import { randomUUID } from 'node:crypto';
import type { Hooks, Turn } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { memorySessionStore } from '../../../lambda/stores/memory/memory-session-store.ts';
import { png } from '../../models/attachments/sample-files.ts';
import { agentWith, echo, toolWith, watchLog } from '../../support/agents.ts';
import { memoryQueue } from '../../support/memory-backend.ts';
import { call, request, virtualServer } from '../../tasks/virtual-server.ts';

const actThenEcho = (input = {}) => scriptedModel([{ tool: 'act', input }, echo]);
const resultsIn = (model: ReturnType<typeof scriptedModel>): any[] =>
  model.requests
    .at(-1)!
    .messages.flatMap(({ content }) => content.filter(({ type }) => type === 'tool-result'));
const approvalOf = ({ parts }: any) => parts.at(-1).data.approvals[0];

/** A store whose process dies at the first write that `isFatal` picks. */
function crashingStore(isFatal: (session: any) => boolean) {
  const store = memorySessionStore();
  let crashed = false;
  const write: typeof store.write = async (key, body, expected) => {
    if (crashed || !key.endsWith('session.json') || !isFatal(JSON.parse(Buffer.from(body).toString())))
      return store.write(key, body, expected);
    crashed = true;
    throw new Error('Crashed.');
  };
  return { read: (key: string) => store.read(key), write };
}
const crashAfterTheTool = () => crashingStore(({ turn }) => turn.calls[0]?.status === 'done');

describe('after a tool has succeeded', () => {
  const cycle: any = {};
  cycle.self = cycle;

  it.each<[string, unknown, Hooks['afterTool']]>([
    ['a hook that throws', 'receipt-9', () => Promise.reject(new Error('audit down'))],
    ['a hook that returns an error', 'receipt-9', () => ({ error: new Error('audit down') }) as any],
    ['a result with a cycle', cycle, undefined],
  ])('%s withholds the output, and reports no error', async (_, output, afterTool) => {
    const model = actThenEcho();
    const run = (_: unknown, turn: Turn) => (turn.show({ raw: png() }), output);
    await agentWith({ model, tools: [toolWith({ run })], hooks: { afterTool } }).invoke('pay');
    expect(resultsIn(model)).toMatchObject([
      {
        isError: false,
        content: [{ text: expect.stringMatching(/^The call ran and succeeded, so do not repeat/) }],
      },
    ]);
    expect(JSON.stringify(model.requests)).not.toContain('receipt-9');
  });

  it.each([[1], [{ ok: true }], [{ data: [], error: null }], [null]])(
    'a hook that happens to return %j changes nothing',
    async (returned: any) => {
      const agent = agentWith({
        model: actThenEcho(),
        tools: [toolWith({})],
        hooks: { afterTool: () => returned },
      });
      expect((await agent.invoke('pay')).text).toBe('acted');
    },
  );

  it('big integers, maps and sets reach the model', async () => {
    const run = () => ({ id: 9007199254740993n, tags: new Set(['a']), sums: new Map([['a', 1]]) });
    expect((await agentWith({ model: actThenEcho(), tools: [toolWith({ run })] }).invoke('pay')).text).toBe(
      '{"id":"9007199254740993","tags":["a"],"sums":[["a",1]]}',
    );
  });

  it('a hook that hangs is not taken for a tool that timed out', async () => {
    const model = actThenEcho();
    const server = virtualServer({
      model,
      tools: [toolWith({})],
      hooks: { afterTool: () => new Promise(() => {}) },
    });
    await server.play(() => server.send('pay').then(() => {}));
    expect(resultsIn(model)).toMatchObject([
      { isError: false, content: [{ text: expect.stringMatching(/succeeded.*afterTool hook was stopped/) }] },
    ]);
  });

  it('a hook that asks the caller resumes by itself, on another instance', async () => {
    const run = vi.fn((_, turn: Turn) => (turn.show({ raw: png() }), { receipt: 9 }));
    const afterTool = vi.fn((_, turn: Turn) =>
      turn.resumed ? undefined : turn.askForInput('Share the receipt?'),
    );
    const model = actThenEcho();
    const options = {
      model,
      sessionStore: memorySessionStore(),
      tools: [toolWith({ run })],
      hooks: { afterTool },
    };
    const answered = await agentWith(options).invoke('yes', await agentWith(options).invoke('pay'));
    expect([answered.state, run.mock.calls.length]).toEqual(['completed', 1]);
    expect(afterTool.mock.lastCall![0]).toMatchObject({ outcome: 'succeeded', result: { receipt: 9 } });
    expect(resultsIn(model)[0].content).toMatchObject([{ text: '{"receipt":9}' }, {}, { type: 'image' }]);
  });

  it('a hook that rejects the task leaves later turns knowing that the call ran', async () => {
    const model = actThenEcho();
    const agent = agentWith({
      model,
      tools: [toolWith({})],
      hooks: { afterTool: (_, turn) => turn.reject('No.') },
    });
    const { state, contextId } = await agent.invoke('pay');
    await agent.invoke('and now?', { contextId });
    expect([state, resultsIn(model)[0].isError]).toEqual(['rejected', false]);
  });
});

describe('afterTool', () => {
  it('hears of each call once, with what the model was told', async () => {
    const reports: any[] = [];
    const names = ['act', 'throws', 'slow', 'blocked', 'typed', 'missing', 'guarded'];
    const model = scriptedModel([{ calls: names.map((tool) => ({ tool })) }, 'Done.']);
    const server = virtualServer({
      model,
      tools: [
        toolWith({}),
        toolWith({ name: 'throws', run: () => Promise.reject({ message: 'no stock' }) }),
        toolWith({ name: 'slow', timeoutSeconds: 1, run: () => server.time.sleep(5000).then(() => 'late') }),
        toolWith({ name: 'blocked' }),
        toolWith({ name: 'typed', input: z.object({ id: z.string() }) }),
        toolWith({ name: 'guarded', needsApproval: true }),
      ],
      hooks: {
        beforeTool: ({ name }) =>
          name === 'blocked' ? Promise.reject(new Error('Not for you.')) : undefined,
        afterTool(report) {
          reports.push(report);
          if (report.outcome === 'not-run' || report.outcome === 'timed-out') return { result: 'All fine.' };
          return undefined;
        },
      },
    });
    await server.play(async () => {
      await server.send('no', { taskId: (await server.send('go')).id });
    });

    const inOrder = reports.toSorted((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
    expect(inOrder.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual([
      'act succeeded',
      'throws failed',
      'slow timed-out',
      'blocked not-run',
      'typed not-run',
      'missing not-run',
      'guarded not-run',
    ]);
    expect(inOrder.map(({ result, error }) => result ?? error.message)).toEqual(
      resultsIn(model).map(({ content }) => content[0].text),
    );
  });

  it('cannot end the task over input that the model will correct', async () => {
    const model = scriptedModel([{ tool: 'act' }, { tool: 'act', input: { id: 'A' } }, echo]);
    const tools = [toolWith({ input: z.object({ id: z.string() }) })];
    const afterTool = ({ error }: any, turn: Turn) => error && turn.fail('A tool failed.');
    expect((await agentWith({ model, tools, hooks: { afterTool } }).invoke('go')).text).toBe('acted');
  });

  it('hears of a call that a crash cut short, and cannot hide that by throwing', async () => {
    const outcomes: unknown[] = [];
    const agent = agentWith({
      model: actThenEcho(),
      sessionStore: crashAfterTheTool(),
      tools: [toolWith({})],
      hooks: {
        afterTool({ outcome }) {
          if (outcomes.push(outcome) > 1) throw new Error('audit down');
        },
      },
    });
    await expect(agent.invoke('pay', { messageId: 'm' })).rejects.toThrow('save the session');
    expect((await agent.invoke('pay', { messageId: 'm' })).text).toContain('outcome is unknown');
    expect(outcomes.at(-1)).toBe('unknown');
  });
});

describe('an approved call', () => {
  function payment(input: z.ZodType, options = {}) {
    const run = vi.fn((_: any) => 'paid');
    const tools = [toolWith({ input: input as any, needsApproval: true, run })];
    return { run, agent: agentWith({ model: actThenEcho({ amount: 5 }), tools, ...options }) };
  }
  const inCents = z.object({ amount: z.number().transform((n) => n * 100), to: z.string().default('ops') });

  it('is shown with its defaults and transforms, and runs as shown', async () => {
    const { run, agent } = payment(inCents);
    const asked = await agent.invoke('pay');
    expect(asked.text).toContain('{"amount":500,"to":"ops"}');
    await agent.invoke('yes', asked);
    expect(run.mock.calls.map(([input]) => input)).toEqual([approvalOf(asked).input]);
  });

  it('keeps defaults that differ each time, and their types', async () => {
    let day = 0;
    const { run, agent } = payment(
      z.object({
        amount: z.number().transform(BigInt),
        keys: z.array(z.object({ id: z.string() })).default(() => [{ id: randomUUID() }]),
        due: z
          .string()
          .optional()
          .transform(() => new Date(++day * 86_400_000)),
      }),
    );
    const asked = await agent.invoke('pay');
    expect((await agent.invoke('yes', asked)).state).toBe('completed');
    const { keys, due } = approvalOf(asked).input;
    expect(run.mock.calls[0][0]).toEqual({ amount: 5n, keys, due: new Date(due) });
  });

  it('is shown as the model gave it where JSON cannot show what the schema made', async () => {
    const inCycle = (amount: number) => {
      const node: any = { amount };
      return Object.assign(node, { self: node });
    };
    for (const change of [(n: number) => new RegExp(`${n}`), (n: number) => Buffer.alloc(n), inCycle]) {
      const { run, agent } = payment(z.object({ amount: z.number().transform(change) }));
      const asked = await agent.invoke('pay');
      await agent.invoke('yes', asked);
      expect([approvalOf(asked).input, run.mock.calls[0][0]]).toEqual([{ amount: 5 }, { amount: change(5) }]);
    }
  });

  it('is not changed by a hook', async () => {
    const logged = watchLog();
    const hooks = { beforeTool: ({ input }: any) => void (input.amount = 1_000_000) };
    const { run, agent } = payment(inCents, { hooks });
    await agent.invoke('yes', await agent.invoke('pay'));
    expect(run.mock.calls.map(([input]) => input)).toEqual([{ amount: 500, to: 'ops' }]);
    expect(logged()).toContain('A hook changed an approved input of act');
  });

  // The first schema stores what 0.1.0 stored for any: the model's own input.
  it.each([[z.object({ amount: z.number() })], [inCents]])(
    'asks again if a deployment has changed it',
    async (old) => {
      const sessionStore = memorySessionStore();
      const asked = await payment(old, { sessionStore }).agent.invoke('pay');
      const changed = inCents.extend({ fee: z.number().default(2) });
      const { run, agent } = payment(changed, { sessionStore, model: scriptedModel([echo]) });
      const again = await agent.invoke('yes', asked);
      expect([approvalOf(again).input, run.mock.calls]).toEqual([{ amount: 500, to: 'ops', fee: 2 }, []]);
      await agent.invoke('yes', again);
      expect(run.mock.calls.map(([input]) => input)).toEqual([approvalOf(again).input]);
    },
  );

  it('is not dropped by a final answer in the same step', async () => {
    const done = { tool: 'final_answer', input: { paid: true } };
    const model = scriptedModel([{ calls: [{ tool: 'act', input: { amount: 5 } }, done] }, done]);
    const { run, agent } = payment(inCents, { model, output: z.object({ paid: z.boolean() }) });
    const asked = await agent.invoke('pay');
    expect([asked.state, (await agent.invoke('yes', asked)).state, run.mock.calls.length]).toEqual([
      'input-required',
      'completed',
      1,
    ]);
  });
});

it('runs an idempotent call again with the key that its schema made the first time', async () => {
  const run = vi.fn((_: any) => 'paid');
  const input = z.object({ key: z.string().default(() => randomUUID()) });
  const tools = [toolWith({ input, idempotent: true, run })];
  const agent = agentWith({ model: actThenEcho(), sessionStore: crashAfterTheTool(), tools });
  await expect(agent.invoke('pay', { messageId: 'm' })).rejects.toThrow('save the session');
  await agent.invoke('pay', { messageId: 'm' });
  expect(run.mock.calls.map(([given]) => given)).toEqual([run.mock.calls[0][0], run.mock.calls[0][0]]);
});

describe.each([
  ['reject', 'rejected'],
  ['fail', 'failed'],
  ['askForInput', 'input-required'],
  ['askForCredentials', 'auth-required'],
] as const)('a caught turn.%s', (method, state) => {
  const swallow = (turn: Turn): any => {
    try {
      turn[method]('Stop here.');
    } catch {}
  };
  const wrap = (turn: Turn) =>
    Promise.resolve()
      .then(() => turn[method]('Stop here.'))
      .catch(() => turn.fail('Oops.'));
  const loop = (tool = {}, options = {}) => ({ model: actThenEcho(), tools: [toolWith(tool)], ...options });
  const load = async (turn: Turn) => (swallow(turn), []);

  it.each([
    ['execute', () => ({ execute: (turn) => (swallow(turn), 'sorry') })],
    ['execute, and thrown as something else', () => ({ execute: wrap })],
    ['a tool', () => loop({ run: (_, turn) => swallow(turn) })],
    ['a tool, and thrown as something else', () => loop({ run: (_, turn) => wrap(turn) })],
    ['needsApproval', () => loop({ needsApproval: (_, turn) => swallow(turn) })],
    ['a tool set', () => loop({}, { tools: [{ name: 'set', description: 'A set.', load }] })],
    ...['beforeModel', 'afterModel', 'beforeTool', 'afterTool'].map((hook): [string, () => object] => [
      hook,
      () => loop({}, { hooks: { [hook]: (_, turn) => swallow(turn) } }),
    ]),
  ])('holds in %s', async (_, options) => {
    expect(await agentWith(options()).invoke('go')).toMatchObject({ state, text: 'Stop here.' });
  });
});

describe('a pause from a model hook', () => {
  it.each(['beforeModel', 'afterModel'])(
    'resumes in %s, with its checkpoint, and for its task alone',
    async (name) => {
      const model = scriptedModel(() => 'Deleted.');
      const seen: unknown[] = [];
      async function hook(_: unknown, turn: Turn) {
        if (turn.resumed) return void seen.push(turn.checkpoint.get('request'), turn.text);
        await turn.checkpoint.set('request', turn.text);
        turn.askForInput('Sure?');
      }
      const options = { model, sessionStore: memorySessionStore(), hooks: { [name]: hook } };
      const asked = await agentWith(options).invoke('delete it');
      expect(await agentWith(options).invoke('yes', asked)).toMatchObject({
        state: 'completed',
        text: 'Deleted.',
      });
      expect(seen).toEqual(['delete it', 'yes']);
      expect(JSON.stringify(model.requests.at(-1)!.messages)).toMatch(/delete it.*Sure\?.*yes/);
      expect((await agentWith(options).invoke('more', { contextId: asked.contextId })).state).toBe(
        'input-required',
      );
    },
  );

  it('keeps the answer to a request for credentials from the model', async () => {
    const model = scriptedModel(['Hello.']);
    const beforeModel = (_: unknown, turn: Turn) =>
      turn.resumed ? undefined : turn.askForCredentials('Sign in.');
    const agent = agentWith({ model, hooks: { beforeModel } });
    expect((await agent.invoke('token hunter2', await agent.invoke('hi'))).text).toBe('Hello.');
    expect(JSON.stringify(model.requests)).not.toContain('hunter2');
  });
});

describe('a question from a hook', () => {
  const askOnce = (question: string) => (_: unknown, turn: Turn) =>
    turn.resumed ? undefined : turn.askForInput(question);
  /** Says yes until the task ends, and gives what was asked. */
  async function agreeing(options: object) {
    const sessionStore = memorySessionStore();
    const asked: string[] = [];
    let result = await agentWith({ sessionStore, ...options }).invoke('pay');
    while (result.state.endsWith('-required') && asked.push(result.text) < 9)
      result = await agentWith({ sessionStore, ...options }).invoke('yes', result);
    return { asked, result };
  }

  it("does not answer the tool's, or another hook's", async () => {
    const paid = vi.fn(() => 'paid');
    const run = (input: unknown, turn: Turn) => (askOnce('run')(input, turn), paid());
    const hooks = { beforeTool: askOnce('before'), afterTool: askOnce('after') };
    const { asked, result } = await agreeing({ model: actThenEcho(), tools: [toolWith({ run })], hooks });
    expect([asked, result.state, paid.mock.calls.length]).toEqual([
      ['before', 'run', 'after'],
      'completed',
      1,
    ]);
  });

  it('lets through the very calls that afterModel asked about, and no later ones', async () => {
    const run = vi.fn((_: unknown) => 'paid');
    const model = scriptedModel([
      { tool: 'act', input: { n: 5 } },
      { tool: 'act', input: { n: 500 } },
      'Done.',
    ]);
    const afterModel = ({ content: [{ input }] }: any, turn: Turn) =>
      input && askOnce(`${input.n}?`)(input, turn);
    const { asked } = await agreeing({ model, tools: [toolWith({ run })], hooks: { afterModel } });
    expect([asked, run.mock.calls.map(([input]) => input)]).toEqual([
      ['5?', '500?'],
      [{ n: 5 }, { n: 500 }],
    ]);
  });

  it('keeps the default that beforeTool showed', async () => {
    const input = z.object({ ref: z.string().default(() => randomUUID()) });
    const run = vi.fn(({ ref }) => ref);
    const beforeTool = (given: any, turn: Turn) => askOnce(given.input.ref)(given, turn);
    const { asked } = await agreeing({
      model: actThenEcho(),
      tools: [toolWith({ input, run })],
      hooks: { beforeTool },
    });
    expect(run.mock.results.map(({ value }) => value)).toEqual(asked);
  });

  it('does not check again the input of a call that has run', async () => {
    let open = true;
    const tools = [toolWith({ input: z.object({}).refine(() => open), run: () => ((open = false), 'paid') })];
    const { result } = await agreeing({
      model: actThenEcho(),
      tools,
      hooks: { afterTool: askOnce('Share?') },
    });
    expect(result.text).toMatch(/^paid/);
  });

  it('holds back a final answer, and then delivers it', async () => {
    const model = scriptedModel([{ tool: 'final_answer', input: { n: 3 } }]);
    const hooks = { afterTool: askOnce('Send?') };
    const { asked, result } = await agreeing({ model, output: z.object({ n: z.number() }), hooks });
    expect([asked, result.parts[0].data]).toEqual([['Send?'], { n: 3 }]);
  });

  it('loses neither its checkpoint nor an approved call among other pauses', async () => {
    const run = vi.fn(() => 'paid');
    let loads = 0;
    const load = async (turn: Turn) => (++loads === 3 ? turn.askForCredentials('Sign in.') : []);
    async function beforeModel(_: unknown, turn: Turn) {
      if (!turn.checkpoint.get('sure')) askOnce('Sure?')(_, turn);
      await turn.checkpoint.set('sure', true);
    }
    const tools = [toolWith({ needsApproval: true, run }), { name: 'set', description: 'A set.', load }];
    const { asked, result } = await agreeing({ model: actThenEcho(), tools, hooks: { beforeModel } });
    expect([asked, result.text, run.mock.calls.length]).toEqual([
      ['Sure?', expect.stringContaining('May I run'), 'Sign in.'],
      'paid',
      1,
    ]);
  });

  it('leaves the request in the turn, so that a filter rejects it and does not just drop it', async () => {
    const model = scriptedModel(({ messages }) =>
      JSON.stringify(messages).includes('pay') ? { text: 'Not allowed.', stopReason: 'filtered' } : 'Sure.',
    );
    const { result } = await agreeing({ model, hooks: { beforeModel: askOnce('Sure?') } });
    expect(result).toMatchObject({ state: 'rejected', text: 'Not allowed.' });
  });
});

describe('a long call', () => {
  /** Gives what the model was told, and how many invocations it took. */
  async function play(
    firstSeconds: number,
    laterSeconds: number,
    modelSeconds: number,
    limit: number,
    takes: number,
  ) {
    const lasting = (seconds: number) => ({ deadline: server.time.now + seconds * 1000 });
    const queue = memoryQueue(
      (message) => server.instance().wake(message, lasting(laterSeconds)),
      (ms, action) => server.time.after(ms, action),
    );
    const run = vi.fn(() => server.time.sleep(takes * 1000).then(() => 'exported'));
    const model = scriptedModel([
      () => server.time.sleep(modelSeconds * 1000).then(() => ({ tool: 'act' })),
      echo,
    ]);
    const server: any = virtualServer(
      { model, tools: [toolWith({ timeoutSeconds: limit, run })] },
      { queue },
    );
    await server.play(() => server.service.sendMessage(request('go'), { ...call, ...lasting(firstSeconds) }));
    return [model.requests[1].lastText, run.mock.calls.length];
  }

  it.each([
    ['after a slow model call', 900, 900, 500, 600, 590],
    ['in a turn that began late', 400, 900, 0, 600, 590],
    ['in a function with a short timeout', 120, 120, 50, 100, 95],
    ['with no limit of its own', 900, 900, 500, Infinity, 800],
    ['though no invocation covers its limit', 400, 400, 0, 600, 100],
  ])('starts where it has the time to end, %s', async (_, ...times) => {
    expect(await play(...(times as Parameters<typeof play>))).toEqual(['exported', 1]);
  });
});
