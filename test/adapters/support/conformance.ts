// What every adapter promises, with its real framework, over HTTP. kills.check.ts does the same with real kills.
import { once } from 'node:events';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { type AgentOptions, currentTurn } from 'a2a-cdk/runtime';
import { testTask } from 'a2a-cdk/testing';
import { shell } from 'a2a-cdk/tools';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { memorySessionStore } from '../../../lambda/stores/memory/memory-session-store.ts';
import { DEV_HOOKS } from '../../../lambda/telemetry/dev-hooks.ts';
import { png, zip } from '../../models/attachments/sample-files.ts';
import { agentWith, toolWith, watchLog } from '../../support/agents.ts';
import { type Blueprint, type Framework, INSTRUCTIONS, MODEL } from './framework.ts';
import { type ChatScript, openAiServer, textOf } from './openai-server.ts';
import { calls, replies, resultsIn, wordsIn } from './scripts.ts';

export async function serverWith(script: ChatScript) {
  const server = await openAiServer(script);
  onTestFinished(() => server.close());
  return server;
}

export function describeAdapter(name: string, framework: Framework): void {
  async function setUp(
    script: ChatScript,
    blueprint: Omit<Blueprint, 'url'> = {},
    options: Partial<AgentOptions> = {},
  ) {
    const server = await serverWith(script);
    const agent = agentWith({ execute: framework({ url: server.url, ...blueprint }), ...options });
    onTestFinished(() => agent.close());
    return { agent, requests: server.requests, last: () => server.requests.at(-1)! };
  }
  const refund = (more = {}) => ({ name: 'refund', run: vi.fn((_: { order: string }) => 'paid'), ...more });
  const REFUNDS = replies(calls('refund', 'A1', 'Refunding.'), { text: ['All ', 'done.'] });

  describe(`${name}: a turn`, () => {
    it('streams text, runs a tool, and reports usage and the call', async () => {
      const tool = refund();
      const { agent, requests } = await setUp(REFUNDS, { tools: [tool] });
      const events = await Array.fromAsync(agent.stream('go'));
      const pieces = events.flatMap((event) => (event.type === 'text' ? event.text : []));
      expect(pieces.join('')).toBe('Refunding.\n\nAll done.');
      expect(pieces.length).toBeGreaterThan(2);
      expect(events.at(-1)).toMatchObject({
        result: {
          state: 'completed',
          text: 'Refunding.\n\nAll done.',
          usage: { inputTokens: 20, outputTokens: 10 },
          toolCalls: [{ name: 'refund', input: { order: 'A1' }, outcome: 'succeeded', text: 'paid' }],
        },
      });
      expect(textOf(requests[0]!.messages[0])).toBe(INSTRUCTIONS);
      expect(resultsIn(requests[1]!)).toEqual(['paid']);
    });

    it("gives dev's console the input of each model call, and nothing of how the model is called", async () => {
      const inputs: any[] = [];
      const note = ({ input = null }) => inputs.push(JSON.parse(JSON.stringify(input)));
      const hooks = { note, observe() {}, log() {}, connections: {} };
      vi.stubGlobal(DEV_HOOKS, { getStore: () => hooks });
      onTestFinished(() => void vi.unstubAllGlobals());
      const { agent } = await setUp(REFUNDS, { tools: [refund()] });
      await agent.invoke('go');

      const shown = inputs.filter((input) => input?.messages);
      const each = { system: INSTRUCTIONS, tools: expect.arrayContaining(['refund']) };
      expect(shown).toEqual([
        { ...each, messages: [{ role: 'user', content: expect.anything() }] },
        { ...each, messages: expect.any(Array) },
      ]);
      expect(JSON.stringify(shown[1].messages)).toMatch(/"go".*"assistant".*"refund".*paid/);
      expect(JSON.stringify(shown)).not.toMatch(/providerOptions|metadata|headers|127\.0\.0\.1/);
    });

    it("waits for someone else's approval, of the agent's tool or inside the framework's own", async () => {
      const paid = vi.fn(() => 'paid');
      const byManagers = { approvedBy: 'managers' };
      const own = {
        name: 'ship',
        run: async () => ((await currentTurn().approve('ship', null, byManagers)) ? 'shipped' : 'kept'),
      };
      const { agent, requests, last } = await setUp(
        replies(calls('refund', 'A1'), calls('ship', 'A1'), { text: 'Done.' }),
        { tools: [own] },
        {
          access: { approvers: { managers: () => true } },
          tools: [toolWith({ name: 'refund', run: paid, ...byManagers })],
        },
      );
      const task = testTask(agent);
      expect((await task.send('go')).state).toBe('auth-required');
      expect(await task.approvals()).toEqual([{ tool: 'refund', input: { order: 'A1' } }]);
      expect((await task.decide({ approved: true })).state).toBe('auth-required');
      expect((await task.decide({ approved: false, reason: 'No stock.' })).text).toBe('Done.');
      expect(JSON.stringify(last().messages)).toMatch(/paid.*kept.*No stock/);
      expect([paid.mock.calls.length, requests.length]).toEqual([1, 3]);
    });

    it('has one span for each model call and tool call', async () => {
      const exporter = new InMemorySpanExporter();
      context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
      trace.setGlobalTracerProvider(
        new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }),
      );
      onTestFinished(() => [trace, context].forEach((api) => api.disable()));
      await (await setUp(REFUNDS, { tools: [refund()] })).agent.invoke('go');
      await vi.waitUntil(() => exporter.getFinishedSpans().some((span) => span.name === 'invoke_agent test'));
      const spans = exporter
        .getFinishedSpans()
        .filter((span) => span.instrumentationScope.name === 'a2a-cdk');
      expect(spans.map((span) => span.name).filter((each) => !each.startsWith('step '))).toEqual([
        `chat ${MODEL}`,
        'execute_tool refund',
        `chat ${MODEL}`,
        'invoke_agent test',
      ]);
      expect(
        spans.find((span) => span.name.startsWith('chat'))!.attributes['gen_ai.usage.input_tokens'],
      ).toBe(10);
      expect(new Set(spans.map((span) => span.spanContext().traceId)).size).toBe(1);
    });

    it.each([
      [{ steps: 3 }, '3 model calls', 3],
      [{ tokens: 25 }, '25 tokens', 2],
    ])('stops at the limit %j', async (limits, words, count) => {
      const { agent, requests } = await setUp(() => calls('refund'), { tools: [refund()] }, { limits });
      expect(await agent.invoke('go')).toMatchObject({
        state: 'failed',
        text: expect.stringContaining(words),
      });
      expect(requests).toHaveLength(count);
    });

    it("tells the model of a tool's error and of its time limit, and goes on", async () => {
      const tools = [
        refund({ run: () => Promise.reject(new Error('The bank is closed.')) }),
        { name: 'slow', run: () => new Promise(() => {}) },
      ];
      const script = replies(calls('refund'), calls('slow'), { text: 'Sorry.' });
      const { agent, last } = await setUp(script, { tools }, { limits: { toolSeconds: 0.2 } });
      expect(await agent.invoke('go')).toMatchObject({ state: 'completed', text: 'Sorry.' });
      expect(resultsIn(last())).toEqual([
        expect.stringContaining('The bank is closed.'),
        expect.stringContaining('limit of 0.2 seconds'),
      ]);
    });

    it('fails on a refused request without quoting it, and the context stays usable', async () => {
      const { agent } = await setUp((request) =>
        wordsIn(request).includes('poison')
          ? { status: 400, error: { message: 'secret-words' } }
          : { text: 'Fine.' },
      );
      const logged = watchLog();
      const { state, text, contextId } = await agent.invoke('poison');
      expect([logged().includes('"status":400'), logged().includes('secret-words')]).toEqual([true, false]);
      expect([state, text.includes('secret-words')]).toEqual(['failed', false]);
      expect((await agent.invoke('hello', { contextId })).text).toBe('Fine.');
    });
  });

  describe(`${name}: history`, () => {
    it("keeps each context's turns and tool calls, apart from the others'", async () => {
      const { agent, last } = await setUp(REFUNDS, { tools: [refund()] });
      const { contextId } = await agent.invoke('I am Ada, go');
      await agent.invoke('I am Bob, go');
      expect(wordsIn(last())).not.toContain('Ada');
      await agent.invoke('again, go', { contextId });
      expect(wordsIn(last()).match(/I am \w+|All done|paid|again/g)).toEqual([
        'I am Ada',
        'paid',
        'All done',
        'again',
        'paid',
      ]);
    });

    it('stays bounded over many turns', async () => {
      const inner = memorySessionStore();
      const sizes: number[] = [];
      const sessionStore = {
        ...inner,
        write: (key, body, version) => (sizes.push(body.length), inner.write(key, body, version)),
      };
      const { agent, last } = await setUp(
        () => ({ text: 'Noted.' }),
        {},
        { limits: { historyTokens: 2000 }, sessionStore },
      );
      for (let index = 0; index < 40; index++)
        await agent.invoke(`turn-${index} ${'x'.repeat(2000)}`, { contextId: 'long' });
      expect(wordsIn(last())).toContain('turn-38');
      expect(wordsIn(last())).not.toContain('turn-30');
      expect(Math.max(...sizes)).toBeLessThan(50_000);
    });

    it('gives a model with a small window less of it', async () => {
      const { agent } = await setUp((request) =>
        wordsIn(request).length > 3500
          ? {
              status: 400,
              error: {
                code: 'context_length_exceeded',
                message: "This model's maximum context length is 900 tokens.",
              },
            }
          : { text: 'Noted.' },
      );
      vi.spyOn(console, 'warn').mockImplementation(() => {});
      for (let index = 0; index < 5; index++)
        expect((await agent.invoke('x'.repeat(1000), { contextId: 'small' })).text).toBe('Noted.');
      expect((await agent.invoke('x'.repeat(5000), { contextId: 'small' })).text).toContain('context window');
      expect((await agent.invoke('short', { contextId: 'small' })).text).toBe('Noted.');
    });

    it('loses nothing to one stray refusal', async () => {
      let count = 0;
      const { agent, last } = await setUp(() =>
        ++count === 2 ? { status: 400, error: { message: 'Upstream failed.' } } : { text: 'Hi.' },
      );
      for (const text of ['I am Ada.', 'Hello?', 'Who am I?'])
        expect((await agent.invoke(text, { contextId: 'one' })).text).toBe('Hi.');
      expect(wordsIn(last())).toContain('I am Ada.');
    });

    it('keeps to the smaller history after a pause', async () => {
      const tooLong = { status: 400, error: { code: 'context_length_exceeded', message: 'Too long.' } };
      const script: ChatScript = (request, more) => {
        if (wordsIn(request).length > 3500) return tooLong;
        return wordsIn(request).includes(', go') ? REFUNDS(request, more) : { text: 'Noted.' };
      };
      const { agent } = await setUp(script, { tools: [refund({ needsApproval: true })] });
      vi.spyOn(console, 'warn').mockImplementation(() => {});
      for (let index = 0; index < 3; index++) await agent.invoke('x'.repeat(1000), { contextId: 'small' });
      const { taskId } = await agent.invoke(`${'x'.repeat(1000)}, go`, { contextId: 'small' });
      expect((await agent.invoke('yes', { taskId })).text).toBe('All done.');
    });

    it("outlives a tool's result that the provider refuses, and still tells of the call", async () => {
      const script: ChatScript = (request) => {
        if (wordsIn(request).includes('poison'))
          return { status: 400, error: { code: 'content_filter', message: 'No.' } };
        return wordsIn(request).includes('hello') ? { text: 'Hi.' } : calls('refund');
      };
      const { agent, requests, last } = await setUp(script, { tools: [refund({ run: () => 'poison' })] });
      vi.spyOn(console, 'warn').mockImplementation(() => {});
      const { state, contextId } = await agent.invoke('go');
      expect([state, (await agent.invoke('hello', { contextId })).text]).toEqual(['failed', 'Hi.']);
      const before = requests.length;
      await agent.invoke('hello again', { contextId });
      expect(requests).toHaveLength(before + 1);
      expect(JSON.stringify(last().messages)).toContain('refund');
    });

    it('goes on without a document that the provider cannot take, through a pause too, and keeps the image', async () => {
      const { agent, last } = await setUp(REFUNDS, { tools: [refund({ needsApproval: true })] });
      vi.spyOn(console, 'warn').mockImplementation(() => {});
      const workbook = { raw: zip({ 'xl/workbook.xml': '<workbook/>' }), filename: 'sales.xlsx' };
      const { taskId, contextId } = await agent.invoke([workbook, { raw: png() }, { text: 'go' }]);
      expect((await agent.invoke('yes', { taskId })).text).toBe('All done.');
      expect((await agent.invoke('thanks', { contextId })).state).toBe('completed');
      expect(JSON.stringify(last().messages)).toMatch(/sales\.xlsx[^]*data:image\/png/);
    });

    it('shows attachments, in later turns too, and keeps their bytes out of the session', async () => {
      const inner = memorySessionStore();
      const sizes: number[] = [];
      const write = (key, body, version) => (
        key.endsWith('session.json') && sizes.push(body.length),
        inner.write(key, body, version)
      );
      const { agent, requests } = await setUp(
        () => ({ text: 'Seen.' }),
        {},
        { sessionStore: { ...inner, write } },
      );
      const raw = png({ size: 300_000 });
      const table = { raw: Buffer.from('city,count\nKöln,7\n'), filename: 'cities.csv' };
      const { contextId } = await agent.invoke([
        { text: 'Look.' },
        { raw, filename: 'dot.png' },
        table,
        { data: { id: 42 } },
      ]);
      await agent.invoke('And now?', { contextId });
      for (const request of requests) {
        expect(JSON.stringify(request).includes(`data:image/png;base64,${raw.toString('base64')}`)).toBe(
          true,
        );
        expect(wordsIn(request)).toMatch(/Köln,7[^]*\{"id":42\}/);
      }
      expect(requests).toHaveLength(2);
      expect(Math.max(...sizes)).toBeLessThan(50_000);
    });
  });

  describe(`${name}: a crash`, () => {
    it.each(['before', 'during', 'after'] as const)(
      '%s the saving of a finished tool repeats nothing',
      async (moment) => {
        const tool = refund();
        const { agent, requests } = await setUp(REFUNDS, { tools: [tool] });
        const task = testTask(agent);
        task.crashAt('refund', moment);
        expect(await task.send('go')).toMatchObject({
          state: 'completed',
          text: 'Refunding.\n\nAll done.',
          usage: { inputTokens: 20, outputTokens: 10 },
        });
        expect([tool.run.mock.calls.length, requests.length]).toEqual([1, 2]);
        expect(wordsIn(requests[1]!).match(/go|paid/g)).toEqual(['go', 'paid']);
      },
    );
  });

  describe(`${name}: a pause`, () => {
    it.each([
      ['yes', 1],
      ['no', 0],
    ])("by the framework's own approval takes %s, on another instance", async (answer, runs) => {
      const tool = refund({ needsApproval: true });
      const { agent, requests } = await setUp(REFUNDS, { tools: [tool] });
      const task = testTask(agent);
      const paused = await task.send('go');
      expect(paused).toMatchObject({ state: 'input-required', text: expect.stringContaining('A1') });
      expect(tool.run).not.toHaveBeenCalled();
      expect(await task.send(answer)).toMatchObject({
        state: 'completed',
        text: 'All done.',
        usage: { inputTokens: 10 },
      });
      expect([tool.run.mock.calls.length, requests.length]).toEqual([runs, 2]);
    });

    it('lets other turns of the context run meanwhile, and loses neither', async () => {
      const tool = refund({ needsApproval: true });
      const script: ChatScript = (request, more) =>
        textOf(request.messages.at(-1)).includes('hello') ? { text: 'Hi.' } : REFUNDS(request, more);
      const { agent, last } = await setUp(script, { tools: [tool] });
      const { taskId, contextId } = await agent.invoke('refund it, go');
      expect((await agent.invoke('hello one', { contextId })).text).toBe('Hi.');
      expect((await agent.invoke('yes', { taskId })).text).toBe('All done.');
      await agent.invoke('hello two', { contextId });
      expect(
        wordsIn(last())
          .match(/refund it|hello one|paid|All done/g)
          ?.sort(),
      ).toEqual(['All done', 'hello one', 'paid', 'refund it']);
      expect(tool.run).toHaveBeenCalledOnce();
    });

    it("from inside the framework's tool reaches the caller, and not the model", async () => {
      const before = vi.fn(() => 'charged');
      const run = async () => {
        const turn = currentTurn();
        await turn.step('charge', before);
        const day = await turn.ask('day', 'Which day?');
        await turn.sleep('cool-off', { seconds: 86_400 });
        await turn.publish({ name: 'receipt', parts: `for ${turn.caller.id}` });
        return turn.resumed ? `${day.text}, ${turn.text}` : turn.askForInput('Which hour?');
      };
      const { agent, requests } = await setUp(REFUNDS, { tools: [refund({ run })] });
      const task = testTask(agent);
      expect(await task.send('go')).toMatchObject({ state: 'input-required', text: 'Which day?' });
      expect((await task.send('Monday')).state).toBe('working');
      expect(await task.skip()).toMatchObject({ state: 'input-required', text: 'Which hour?' });
      const done = await task.send('noon');
      expect(done).toMatchObject({ state: 'completed', text: 'All done.' });
      expect(done.artifacts.map((artifact) => artifact.name)).toContain('receipt');
      expect([before.mock.calls.length, requests.length]).toEqual([1, 2]);
      expect(resultsIn(requests[1]!)).toEqual(['Monday, noon']);
    });

    it('lets a tool reject the task', async () => {
      const { agent, requests } = await setUp(REFUNDS, {
        tools: [refund({ run: () => currentTurn().reject('Not yours.') })],
      });
      expect(await agent.invoke('go')).toMatchObject({ state: 'rejected', text: 'Not yours.' });
      expect(requests).toHaveLength(1);
    });
  });

  describe(`${name}: a cancel`, () => {
    it('hangs up on the model', async () => {
      const cancel = new AbortController();
      const hungUp = Promise.withResolvers();
      const { agent } = await setUp((_, { signal }) => ({
        text: (async function* () {
          yield 'Hm';
          cancel.abort();
          hungUp.resolve(await once(signal, 'abort'));
        })(),
      }));
      await expect(agent.invoke('go', { signal: cancel.signal })).rejects.toThrow('aborted');
      await hungUp.promise;
    });

    it('reaches a running tool, and the next turn hears what had run', async () => {
      const cancel = new AbortController();
      const stopped = Promise.withResolvers();
      const run = async (_, signal) => {
        const aborted = once(signal, 'abort');
        cancel.abort();
        stopped.resolve(await aborted);
        throw signal.reason;
      };
      const script: ChatScript = (request, more) =>
        textOf(request.messages.at(-1)).includes('hello')
          ? { text: 'Hi.' }
          : replies(calls('refund'), calls('slow'))(request, more);
      const { agent, requests, last } = await setUp(script, { tools: [refund(), { name: 'slow', run }] });
      await expect(agent.invoke('go', { contextId: 'one', signal: cancel.signal })).rejects.toThrow(
        'aborted',
      );
      await stopped.promise;
      expect((await agent.invoke('hello', { contextId: 'one' })).text).toBe('Hi.');
      expect(requests).toHaveLength(3);
      expect(resultsIn(last())).toEqual(['paid', expect.stringContaining('outcome is unknown')]);
    });
  });

  describe(`${name}: the agent's own tools`, () => {
    it('read an attachment with the shell', async () => {
      const script: ChatScript = (request) => {
        const [, path] = /saved at ([^\s,\]]+)/.exec(wordsIn(request))!;
        const [result] = resultsIn(request);
        return result
          ? { text: result }
          : { toolCalls: [{ name: 'shell', input: { command: `wc -l < ${path}` } }] };
      };
      const { agent, requests } = await setUp(script, {}, { tools: [shell()] });
      const table = { raw: Buffer.from('order,total\n'.repeat(30_000)), filename: 'orders.csv' };
      expect((await agent.invoke([{ text: 'Count.' }, table])).text).toContain('30000');
      expect(wordsIn(requests[0]!).length).toBeLessThan(5000);
    });

    it('keep their approval, and pass up the question of another agent', async () => {
      const clerk = agentWith({
        name: 'clerk',
        execute: async (turn) => `Booked ${(await turn.ask('day', 'Which day?')).text}.`,
      });
      const run = vi.fn(() => 'paid');
      const tools = [toolWith({ name: 'pay', needsApproval: true, run }), clerk.asTool()];
      const script = replies(
        calls('pay'),
        { toolCalls: [{ name: 'clerk', input: { message: 'Book.' } }] },
        { text: 'Done.' },
      );
      const { agent, requests } = await setUp(script, {}, { tools });
      const task = testTask(agent);
      expect((await task.send('go')).text).toContain('May I run pay');
      expect((await task.send('yes')).text).toBe('Which day?');
      expect((await task.send('Monday')).text).toBe('Done.');
      expect([run.mock.calls.length, requests.length]).toEqual([1, 3]);
      expect(resultsIn(requests[2]!)).toEqual(['paid', expect.stringContaining('Booked Monday.')]);
    });

    it('show the model an image', async () => {
      const run = (_, turn) => (turn.show({ raw: png(), filename: 'chart.png' }), 'drawn');
      const { agent, last } = await setUp(
        replies(calls('draw'), { text: 'Nice.' }),
        {},
        { tools: [toolWith({ name: 'draw', run })] },
      );
      expect((await agent.invoke('go')).text).toBe('Nice.');
      expect(JSON.stringify(last())).toContain(`data:image/png;base64,${png().toString('base64')}`);
    });
  });
}
