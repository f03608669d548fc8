import { setImmediate, setTimeout as delay } from 'node:timers/promises';
import { bedrock, createContextPool, fileSessionStore, ModelError } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { memorySessionStore } from '../../lambda/stores/memory/memory-session-store.ts';
import { describeError } from '../../lambda/telemetry/describe-error.ts';
import { log } from '../../lambda/telemetry/log.ts';
import { agentWith, echo, toolWith } from '../support/agents.ts';
import { memoryQueue, memoryService } from '../support/memory-backend.ts';
import { scratchFolder } from '../support/scratch.ts';
import { call, request, virtualServer } from '../tasks/virtual-server.ts';

describe('definitions', () => {
  it.each([
    [{ name: ' ' }, 'needs a name'],
    [{ execute: () => 'x', model: 'some-model' }, 'remove model or remove execute'],
    [{ execute: () => 'x', hooks: { beforeModel() {} } }, 'remove hooks.beforeModel or remove execute'],
    [{ history: { summarise: true } as any }, 'history has no option summarise'],
    [{ history: { instructions: 'Keep ids.' } }, 'Add summarize: true'],
    [{ history: true as any }, 'history takes { summarize'],
    [{ tools: [toolWith({}), toolWith({})] }, 'act is taken'],
    [{ tools: [toolWith as any] }, 'Call it'],
    [{ limits: { step: 1 } as any }, 'limits.step is unknown'],
    [{ sytemPrompt: 'x' } as any, /no option sytemPrompt.*systemPrompt/],
    [{ hooks: { beforTool() {} } as any }, 'hooks has no option beforTool'],
    [{ outbound: { allowHosts: [] } as any }, 'outbound has no option allowHosts'],
    [{ tools: [agentWith({}) as any] }, 'asTool()'],
    [{ limits: { toolSeconds: 0 } }, 'limits.toolSeconds is 0'],
    [{ maxActiveContexts: 0 }, 'maxActiveContexts is 0'],
    [{ output: z.string() }, 'output must describe an object'],
  ])('names what is wrong with %o', (options, message) => {
    expect(() => agentWith(options)).toThrow(message);
  });

  it.each([
    [{ name: 'find order' }, '1 to 64 letters'],
    [{ description: '' }, 'give it a description'],
    [{ input: {} as any }, 'Standard Schema'],
    [{ scope: 'per-context' as const }, 'cloneForContext'],
    [{ timeoutSeconds: 0 }, 'timeoutSeconds is 0'],
  ])('names what is wrong with the tool %o', (options, message) => {
    expect(() => toolWith(options)).toThrow(message);
  });

  it('refuses a misspelt guard, and leaves a class its own fields', () => {
    class Counter {
      name = 'count';
      description = 'Counts.';
      input = z.object({});
      calls = 0;
      run = () => ++this.calls;
    }

    expect(() => toolWith({ needApproval: true } as any)).toThrow(/no option needApproval.*needsApproval/);
    expect(() => agentWith({}).asTool({ needApproval: true } as any)).toThrow('no option needApproval');
    expect(() => bedrock({ guardrails: [] } as any)).toThrow('no option guardrails');
    expect(agentWith({ tools: [new Counter()] }).options.tools).toHaveLength(1);
  });
});

describe('the loop', () => {
  it('gives the model invalid input, an unknown tool and a failure as results, and hides them from the caller', async () => {
    const strict = toolWith({
      input: z.object({ id: z.string() }),
      run: () => Promise.reject(new Error('the shelf is empty')),
    });
    const calls = [
      { tool: 'act', input: { id: 1 } },
      { tool: 'nothing' },
      { tool: 'act', input: { id: 'A' } },
    ];
    const model = scriptedModel([{ reasoning: 'private', text: 'Looking.', calls }, 'Sorry.']);
    const events = await Array.fromAsync(agentWith({ model, tools: [strict] }).stream('go'));
    expect(model.requests[1]!.lastText).toMatch(
      /Invalid input. id: .*\nThere is no tool named nothing.\nthe shelf is empty/,
    );
    expect(model.requests[1]!.messages[1]!.content[0]).toEqual({
      type: 'reasoning',
      text: 'private',
      signature: 'signature-1',
    });
    expect(events.at(-1)).toMatchObject({
      result: { text: 'Looking.\n\nSorry.', usage: { inputTokens: 20, outputTokens: 10 } },
    });
    const { toolCalls, ...result } = (events.pop() as any).result;
    expect(JSON.stringify([events, result])).not.toMatch(/private|shelf/);
    expect(toolCalls).toEqual([
      { name: 'act', input: { id: 1 }, outcome: 'not-run', text: expect.stringContaining('Invalid input') },
      { name: 'nothing', input: {}, outcome: 'not-run', text: 'There is no tool named nothing.' },
      { name: 'act', input: { id: 'A' }, outcome: 'failed', text: 'the shelf is empty' },
    ]);
  });

  it('runs calls in parallel', async () => {
    const meeting = Promise.withResolvers<void>();
    const tools = [
      toolWith({ run: () => meeting.promise }),
      toolWith({ name: 'other', run: () => meeting.resolve() }),
    ];
    const model = scriptedModel([{ calls: [{ tool: 'act' }, { tool: 'other' }] }, echo]);
    expect((await agentWith({ model, tools }).invoke('go')).text).toBe('(no output)\n(no output)');
  });

  it('withdraws the text of a stream that broke', async () => {
    const server = virtualServer({
      model: scriptedModel([
        { text: 'Half an', error: new ModelError('transient', 'Broke.') },
        'A whole answer.',
      ]),
    });
    await server.play(async () =>
      expect((await server.send('go')).artifacts![0]!.parts[0]!.text).toBe('A whole answer.'),
    );
  });

  it.each([
    ['throttled', 60_000, 'TASK_STATE_COMPLETED'],
    ['throttled', 120_000, 'TASK_STATE_FAILED'],
    ['transient', 3000, 'TASK_STATE_COMPLETED'],
    ['transient', 60_000, 'TASK_STATE_FAILED'],
  ] as const)('meets a %s fault that lasts %d ms with %s', async (kind, lastsMs, state) => {
    const recovered = scriptedModel(['An answer.']);
    const server = virtualServer({
      model: {
        id: 'faulty',
        stream(request) {
          if (server.time.now < recoversAt) throw new ModelError(kind, 'Not now.');
          return recovered.stream(request);
        },
      },
    });
    const recoversAt = server.time.now + lastsMs;
    await server.play(async () => expect((await server.send('go')).status.state).toBe(state));
  });

  it('carries a wait for quota across short invocations, and then names the cause', async () => {
    const soon = () => ({ deadline: server.time.now + 30_000 });
    const queue = memoryQueue(
      (message) => server.instance().wake(message, soon()),
      (ms, action) => server.time.after(ms, action),
    );
    const stream = () => {
      throw new ModelError('throttled', 'Not now.');
    };
    const server: any = virtualServer({ model: { id: 'throttled', stream } }, { queue });
    await server.play(async () => {
      const { task } = await server.service.sendMessage(request('go'), { ...call, ...soon() });
      await server.time.sleep(120_000);
      expect((await server.get(task.id)).status).toMatchObject({
        state: 'TASK_STATE_FAILED',
        message: { parts: [{ text: 'Not now.' }] },
      });
    });
  });

  it('calls hooks around model and tool calls, and lets them step in', async () => {
    const seen: string[] = [];
    const model = scriptedModel([{ calls: [{ tool: 'act', input: { safe: true } }, { tool: 'act' }] }, echo]);
    const result = await agentWith({
      model,
      tools: [toolWith({})],
      hooks: {
        beforeModel: (_, turn) => ({ systemPrompt: `For ${turn.caller.id}` }),
        afterModel: ({ stopReason }) => void seen.push(stopReason),
        beforeTool({ input }: any) {
          if (!input.safe) throw new Error('blocked');
        },
        afterTool: ({ result }) => ({ result: String(result).toUpperCase() }),
      },
    }).invoke('go');
    expect([result.text, model.requests[0]!.systemPrompt, seen]).toEqual([
      'ACTED\nblocked',
      'For local',
      ['tool-calls', 'end'],
    ]);
  });

  it('answers with validated data when there is an output schema', async () => {
    const answer = (total: any) => ({ tool: 'final_answer', input: { total } });
    const model = scriptedModel(['Just prose.', answer('three'), answer(3)]);
    const result = await agentWith({ model, output: z.object({ total: z.number() }) }).invoke('go');
    expect(result).toMatchObject({
      state: 'completed',
      text: '',
      parts: [{ data: { total: 3 }, mediaType: 'application/json' }],
    });
  });

  it('drops the oldest turns of a long conversation', async () => {
    const model = scriptedModel(() => 'ok');
    const agent = agentWith({ model, limits: { historyTokens: 1000 } });
    for (let turn = 0; turn < 20; turn++)
      await agent.invoke(`${turn} ${'x'.repeat(400)}`, { contextId: 'c' });
    const sent = JSON.stringify(model.requests.at(-1)!.messages);
    expect([sent.includes('"18 x'), sent.includes('"0 x'), sent.length < 5000]).toEqual([true, false, true]);
  });

  it('shortens the results of the latest turn rather than forget it', async () => {
    const model = scriptedModel([{ tool: 'act' }, 'The total is 40.', 'ok']);
    const tools = [toolWith({ run: () => 'x'.repeat(50_000) })];
    const agent = agentWith({ model, tools, limits: { historyTokens: 10_000 } });
    for (const text of ['add it up', 'and twice that?']) await agent.invoke(text, { contextId: 'c' });
    expect(JSON.stringify(model.requests[2]!.messages)).toMatch(/add it up.*The total is 40/);
  });

  it('keeps the conversation when one result alone overflows the window', async () => {
    const model = scriptedModel(({ messages, lastText }) => {
      if (lastText.length > 30_000) return new ModelError('too-long', 'Too long.');
      return lastText === 'read' ? { tool: 'act' } : `${JSON.stringify(messages).includes('plum')}`;
    });
    const agent = agentWith({ model, tools: [toolWith({ run: () => 'x'.repeat(50_000) })] });
    await agent.invoke('my word is plum', { contextId: 'c' });
    expect((await agent.invoke('read', { contextId: 'c' })).text).toBe('true');
  });

  it("leaves out a loaded tool that has a name of the loop's, and a malformed one", async () => {
    const model = scriptedModel(['ok']);
    const setOf = (name: string, tools: any[]) => ({ name, description: name, load: async () => tools });
    const tools = [
      setOf('one', [toolWith({ name: 'ask_caller' }), toolWith({})]),
      setOf('two', [{ name: 'broken', description: 'Has no input.', run: () => '' }]),
    ];
    expect((await agentWith({ model, tools }).invoke('go')).state).toBe('completed');
    expect(model.requests[0]!.tools.map(({ name }) => name)).toEqual(['act', 'ask_caller']);
  });

  it('gives a slow reader the events that came before an error', async () => {
    const stop = new AbortController();
    const agent = agentWith({
      execute(turn) {
        for (const text of ['a', 'b']) turn.write(text);
        stop.abort(new Error('enough'));
      },
    });
    const seen: string[] = [];
    const read = async () => {
      for await (const event of agent.stream('go', { signal: stop.signal })) {
        seen.push(event.type);
        await setImmediate();
      }
    };
    await expect(read()).rejects.toThrow('enough');
    expect(seen).toEqual(['status', 'text', 'text']);
  });

  it("hides the text of an error in the agent's own code", async () => {
    const result = await agentWith({ execute: () => Promise.reject(new Error('arn:aws:secret')) }).invoke(
      'go',
    );
    expect(result).toMatchObject({
      state: 'failed',
      text: 'The agent failed with an internal error. Its log has the cause.',
    });
  });
});

describe('budgets', () => {
  it.each([
    [{ steps: 3 }, '3 model calls'],
    [{ tokens: 40 }, '40 tokens'],
    [{ turnSeconds: 5 }, '5 seconds'],
  ])('ends a turn at %o, and the next one works', async (limits, reason) => {
    const model = scriptedModel(({ lastText }) => (lastText.endsWith('stop') ? 'Stopped.' : { tool: 'act' }));
    const server = virtualServer({
      model,
      limits,
      tools: [toolWith({ run: () => server.time.sleep(2000) })],
    });
    await server.play(async () => {
      const { status, metadata } = await server.send('go', { contextId: 'c' });
      expect([status.state, status.message!.parts[0]!.text]).toEqual([
        'TASK_STATE_FAILED',
        expect.stringContaining(reason),
      ]);
      expect(metadata).toEqual({ usage: { inputTokens: 30, outputTokens: 15 } });
      expect((await server.send('stop', { contextId: 'c' })).status.state).toBe('TASK_STATE_COMPLETED');
    });
  });

  it('lets a tool do without a time limit of its own', async () => {
    const tools = [toolWith({ timeoutSeconds: Infinity, run: () => delay(5, 'acted') })];
    const model = scriptedModel([{ tool: 'act' }, echo]);
    expect((await agentWith({ model, tools }).invoke('go')).text).toBe('acted');
  });

  it('gives up on a tool that ignores its time limit, and tells the model', async () => {
    const server = virtualServer({
      model: scriptedModel([{ tool: 'act' }, echo]),
      tools: [toolWith({ run: () => new Promise(() => {}) })],
    });
    await server.play(async () =>
      expect((await server.send('go')).artifacts![0]!.parts[0]!.text).toContain('limit of 300 seconds'),
    );
  });
});

describe('pauses', () => {
  const booking = (sessionStore = memorySessionStore()) => {
    const run = vi.fn(({ room }) => `booked ${room}`);
    const model = scriptedModel(({ lastText }) =>
      lastText === 'book' ? { tool: 'act', input: { room: 7 } } : lastText,
    );
    return {
      run,
      model,
      agent: agentWith({ model, sessionStore, tools: [toolWith({ needsApproval: true, run })] }),
    };
  };

  it.each([
    ['yes', 'completed', 1],
    [' Approve! ', 'completed', 1],
    ['No, room 8 instead', 'completed', 0],
    ['yes, but room 8', 'input-required', 0],
    ['不ok', 'input-required', 0],
    ['ok 👎', 'input-required', 0],
    ['ok?', 'input-required', 0],
  ])('takes %j as the answer to an approval', async (answer, state, runs) => {
    const { agent, run } = booking();
    const { taskId } = await agent.invoke('book');
    expect([(await agent.invoke(answer, { taskId })).state, run.mock.calls.length]).toEqual([state, runs]);
  });

  it('runs the input that was shown, on another instance, after the conversation has moved on', async () => {
    const store = fileSessionStore(scratchFolder());
    const [first, second] = [booking(store), booking(store)];
    const { taskId, contextId, parts } = await first.agent.invoke('book');
    const [approval] = (parts.at(-1)!.data as any).approvals;
    expect(approval).toMatchObject({ tool: 'act', input: { room: 7 } });
    expect((await first.agent.invoke('something else', { contextId })).text).toMatch(
      /^Not run.*\nsomething else$/,
    );
    const result = await second.agent.invoke(
      [{ data: { approvals: [{ id: approval.id, approved: true }] } }],
      { taskId, contextId },
    );
    expect([result.text.split('\n')[0], first.run.mock.calls.length, second.run.mock.calls.length]).toEqual([
      'booked 7',
      0,
      1,
    ]);
  });

  it('shows the model its question and the answer, also when that comes with the contextId alone', async () => {
    const model = scriptedModel([{ tool: 'ask_caller', input: { question: 'When?' } }, echo]);
    const agent = agentWith({ model });
    const asked = await agent.invoke('book a table');
    expect(asked).toMatchObject({ state: 'input-required', text: 'When?' });
    expect((await agent.invoke('noon', { contextId: asked.contextId })).text).toMatch(/When\?[^]*noon/);
  });

  it('asks for credentials, keeps the checkpoint, and keeps the answer from the model', async () => {
    const signIn = toolWith({
      async run(_, turn) {
        if (turn.resumed) return `flow ${turn.checkpoint.get<number>('flow')}`;
        await turn.checkpoint.set('flow', 42);
        return turn.askForCredentials('Sign in first.');
      },
    });
    const agent = agentWith({ model: scriptedModel([{ tool: 'act' }, echo]), tools: [signIn] });
    const { state, taskId } = await agent.invoke('go');
    expect([state, (await agent.invoke('token hunter2', { taskId })).text]).toEqual([
      'auth-required',
      'flow 42',
    ]);
  });

  it('lets a tool reject the task', async () => {
    const agent = agentWith({
      model: scriptedModel([{ tool: 'act' }]),
      tools: [toolWith({ run: (_, turn) => turn.reject('Not mine.') })],
    });
    expect(await agent.invoke('go')).toMatchObject({ state: 'rejected', text: 'Not mine.' });
  });
});

describe('contexts', () => {
  it('evicts the least recently used idle context, never a busy one, and deletes nothing stored', async () => {
    const closed: string[] = [];
    const busy = Promise.withResolvers<void>();
    const agent = agentWith({
      maxActiveContexts: 3,
      cleanup: ({ contextId }) => void closed.push(contextId),
      async execute(turn) {
        if (turn.contextId === 'busy') await busy.promise;
        await turn.state.set('turns', (turn.state.get<number>('turns') ?? 0) + 1);
        return `${turn.state.get<number>('turns')}`;
      },
    });
    const running = agent.invoke('go', { contextId: 'busy' });
    for (const contextId of ['a', 'b', 'a', 'c']) await agent.invoke('go', { contextId });
    expect([closed, agent.pool.stats()]).toEqual([['b'], { size: 3, hits: 1, misses: 4, evictions: 1 }]);
    expect([
      await agent.pool.close('busy'),
      await agent.pool.close('a'),
      await agent.pool.closeAll(),
    ]).toEqual([0, 1, 1]);
    expect((await agent.invoke('go', { contextId: 'b' })).text).toBe('2');
    busy.resolve();
    expect((await running).text).toBe('1');
  });

  it("uses a supplied pool, and never a warm context's old history", async () => {
    const agent = agentWith({ model: scriptedModel(({ messages }) => `${messages.length}`) });
    const pool = createContextPool({ maxActiveContexts: Infinity });
    const one = memoryService(agent, { pool });
    const two = memoryService(agent, { backend: one.backend });
    const answers = [];
    for (const [index, { service }] of [one, two, one].entries()) {
      const message = {
        messageId: `${index}`,
        contextId: 'c',
        role: 'ROLE_USER' as const,
        parts: [{ text: 'go' }],
      };
      answers.push(
        ((await service.sendMessage({ message }, { caller: { id: 'x', claims: {} } })) as any).task
          .artifacts[0].parts[0].text,
      );
    }
    expect([answers, pool.stats().hits]).toEqual([['1', '3', '5'], 1]);
  });

  it("finds a repeated call's result in the agent's own store, after later turns and a lost reply", async () => {
    const store = memorySessionStore();
    const losesReplies = {
      ...store,
      write: (...args: Parameters<typeof store.write>) => store.write(...args).then(() => undefined),
    };
    const execute = vi.fn(() => 'done');
    for (const messageId of ['one', 'two', 'one'])
      await agentWith({ sessionStore: losesReplies, execute }).invoke('go', { contextId: 'c', messageId });
    expect(execute).toHaveBeenCalledTimes(2);
  });

  it('fails a turn whose session belongs to another context', async () => {
    const store = memorySessionStore();
    const oneSlot = {
      read: () => store.read('only'),
      write: (_: string, body: Uint8Array, expected?: string) => store.write('only', body, expected),
    };
    const agent = agentWith({ factory: () => ({ sessionStore: oneSlot, execute: () => 'done' }) });
    await agent.invoke('go', { contextId: 'a' });
    expect(await agent.invoke('go', { contextId: 'b' })).toMatchObject({
      state: 'failed',
      text: expect.stringContaining('different context'),
    });
  });

  it('reports stateful tools at start-up, and warns of a shared one', async () => {
    const [warn, info] = [vi.spyOn(log, 'warn'), vi.spyOn(log, 'info')];
    const tools = [
      toolWith({ name: 'shell' }),
      toolWith({ name: 'browser', cloneForContext: () => ({}) }),
      toolWith({}),
    ];
    await memoryService(agentWith({ tools })).service.ready;
    expect(warn.mock.calls.map(([, fields]) => fields)).toEqual([{ tool: 'shell', scope: 'shared' }]);
    expect(info.mock.calls.map(([, fields]) => fields)).toEqual([{ tool: 'browser', scope: 'per-context' }]);
    expect(() => agentWith({ tools, strictToolPolicy: true })).toThrow('The tool shell keeps state');
  });

  it('checks a factory under the strict policy with a probe, and discards that', async () => {
    const cleanup = vi.fn();
    const serve = (scope?: 'context-keyed') =>
      memoryService(
        agentWith({
          strictToolPolicy: true,
          factory: () => ({ cleanup, tools: [toolWith({ name: 'shell', scope })] }),
        }),
      ).service;
    await expect(serve().ready).rejects.toThrow('The tool shell keeps state');
    const service = serve('context-keyed');
    await service.ready;
    expect([cleanup.mock.calls.length, service.pool.stats().size]).toEqual([1, 0]);
  });

  it("refuses a server's option from a factory, where it would do nothing", async () => {
    const agent = agentWith({
      factory: () => ({ execute: () => 'ran', outbound: { allowedHosts: [] } }) as any,
    });
    const logged = vi.spyOn(log, 'error');
    expect((await agent.invoke('Go')).state).toBe('failed');
    expect(describeError(logged.mock.lastCall![1]!.error).fix).toContain(
      "A factory's result has no option outbound",
    );
  });

  it('gives each context its own instance of a tool that is a class', async () => {
    class Counter {
      name = 'count';
      description = 'Counts.';
      input = z.object({});
      #calls = 0;
      run() {
        return `call ${++this.#calls}`;
      }
      cloneForContext() {
        return new Counter();
      }
    }
    const model = scriptedModel(({ lastText }) =>
      lastText === 'Count' ? { tool: 'count', input: {} } : lastText,
    );
    const agent = agentWith({ model, tools: [new Counter()] });
    const answers: string[] = [];
    for (const contextId of ['a', 'a', 'b']) answers.push((await agent.invoke('Count', { contextId })).text);
    expect(answers).toEqual(['call 1', 'call 2', 'call 1']);
  });

  it("keeps a tool's guard when its clone is a class that has none", async () => {
    class Payment {
      run() {
        return 'paid';
      }
    }
    const tools = [toolWith({ needsApproval: true, cloneForContext: () => new Payment() })];
    const agent = agentWith({ model: scriptedModel([{ tool: 'act', input: {} }, echo]), tools });
    const { state, taskId } = await agent.invoke('Pay');
    expect(state).toBe('input-required');
    expect((await agent.invoke('yes', { taskId })).text).toContain('paid');
  });

  it('rejects an aborted call at once, though it waits behind another', async () => {
    const busy = Promise.withResolvers<string>();
    const agent = agentWith({ execute: () => busy.promise });
    const first = agent.invoke('one', { contextId: 'c' });
    await expect(agent.invoke('two', { contextId: 'c', signal: AbortSignal.timeout(1) })).rejects.toThrow(
      'timeout',
    );
    busy.resolve('done');
    expect((await first).text).toBe('done');
  });

  it("stores a repeatable call's chunks once, and limits its artifacts", async () => {
    const sessionStore = memorySessionStore();
    const write = vi.spyOn(sessionStore, 'write');
    const agent = agentWith({
      sessionStore,
      async execute(turn) {
        for (let n = 0; n < 500; n++)
          await turn.publish({ artifactId: 'log', parts: `${n}`, append: true, lastChunk: false });
        expect(write).not.toHaveBeenCalled();
        for (let n = 1; n < 200; n++) await turn.publish({ parts: `${n}` });
        return turn.publish({ parts: 'too many' }).catch(({ message }) => message);
      },
    });
    const { text, artifacts } = await agent.invoke('go', { messageId: 'm' });
    expect([text, artifacts[0]!.parts.length]).toEqual([
      expect.stringContaining('at most 200 artifacts'),
      500,
    ]);
  });

  it('cancels a call through its signal, and the context goes on', async () => {
    const stop = new AbortController();
    const waiting = toolWith({
      run: (_, { signal }) =>
        new Promise(
          (resolve) => (signal.addEventListener('abort', resolve), stop.abort(new Error('enough'))),
        ),
    });
    const agent = agentWith({ model: scriptedModel([{ tool: 'act' }, 'Fine.']), tools: [waiting] });
    await expect(agent.invoke('go', { contextId: 'c', signal: stop.signal })).rejects.toThrow('enough');
    expect((await agent.invoke('next', { contextId: 'c' })).text).toBe('Fine.');
  });
});
