// What only Strands has. conformance.test.ts holds what every adapter promises.
import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import {
  AfterModelCallEvent,
  Agent,
  BedrockModel,
  BeforeInvocationEvent,
  BeforeToolCallEvent,
  BeforeToolsEvent,
  ConstantBackoff,
  DefaultModelRetryStrategy,
  ExecuteToolStage,
  Graph,
  ImageBlock,
  McpClient,
  Message,
  Model,
  SessionManager,
  SlidingWindowConversationManager,
  SummarizingConversationManager,
  Swarm,
  TextBlock,
  tool,
  type ToolContext,
  ToolStreamUpdateEvent,
} from '@strands-agents/sdk';
import { HumanInTheLoop } from '@strands-agents/sdk/vended-interventions/hitl';
import { currentTurn } from 'a2a-cdk/runtime';
import { fromStrands } from 'a2a-cdk/strands';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { usageIn } from '../../../lambda/adapters/strands/model-events.ts';
import { pdf, png } from '../../models/attachments/sample-files.ts';
import { inOrder, type Reply, startBedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { agentWith, toolWith, watchLog } from '../../support/agents.ts';
import { serverWith } from '../support/conformance.ts';
import { type ChatScript, textOf } from '../support/openai-server.ts';
import { calls, replies, resultsIn, wordsIn } from '../support/scripts.ts';
import { modelAt } from '../support/strands.ts';
import {
  confirm,
  DONE,
  hosted,
  paying,
  REFUNDS,
  setUp,
  strandsTool,
  together,
  watchWarnings,
} from './set-up.ts';
// Part of this file, so that Strands is loaded once.
import './reruns.ts';

/** The message `use a b, go` calls those tools one after the other, and the answer is the last result. */
const USES: ChatScript = (request, more) => {
  const names = [...wordsIn(request).matchAll(/use ([\w ]+), go/g)].at(-1)![1]!.split(' ');
  return replies(...names.map((name) => calls(name)), { text: resultsIn(request).at(-1) })(request, more);
};

describe('appState', () => {
  const add = ({ agent: { appState } }: Pick<ToolContext, 'agent'>) => {
    appState.set('count', Number(appState.get('count') ?? 0) + 1);
    return appState.get('count');
  };
  const tools = [
    strandsTool('add', add),
    strandsTool('read', ({ agent }) => agent.appState.getAll()),
    strandsTool('clear', ({ agent }) => agent.appState.delete('count')),
    strandsTool('broken', (context) => Promise.reject(new Error(`at ${Number(add(context))}`))),
    confirm,
  ];

  it('lasts as long as its context, over the initial values, with deletions and the changes of a failed tool', async () => {
    const { agent } = await setUp(USES, { tools, appState: { plan: 'free' } });
    const say = async (names: string, contextId = 'one') =>
      (await agent.invoke(`use ${names}, go`, { contextId })).text;
    expect([await say('add broken'), await say('add'), await say('add', 'two')]).toEqual([
      expect.stringContaining('at 2'),
      '3',
      '1',
    ]);
    await say('clear');
    expect(await say('read')).toBe('{"plan":"free"}');
  });

  it.each(['before', 'during', 'after'] as const)(
    'is changed once by a crash %s the saving',
    async (moment) => {
      const { task } = await setUp(USES, { tools }, { idempotent: ['add'] });
      task.crashAt('add', moment);
      expect((await task.send('use add add read, go')).text).toBe('{"count":2}');
    },
  );

  it('is stored with its format, and a later format is refused', async () => {
    const logged = watchLog();
    const key = 'strands:appState';
    const bump = strandsTool('bump', async () => {
      const stored = currentTurn().state.get(key);
      await currentTurn().state.set(key, { format: 2 });
      return stored;
    });
    const { agent } = await setUp(USES, { tools: [...tools, bump] });
    const { text, contextId } = await agent.invoke('use add bump, go');
    expect(JSON.parse(text)).toEqual({ format: 1, value: { count: 1 } });
    expect((await agent.invoke('use read, go', { contextId })).state).toBe('failed');
    expect(logged()).toContain('cannot read format 2');
  });

  it('keeps what other turns changed during a pause', async () => {
    const { agent } = await setUp(USES, { tools });
    const { taskId, contextId } = await agent.invoke('use add confirm add, go');
    expect((await agent.invoke('use add, go', { contextId })).text).toBe('2');
    await agent.invoke('yes', { taskId });
    expect((await agent.invoke('use read, go', { contextId })).text).toBe('{"count":3}');
  });

  it("takes a hook's change once, though the hook runs on each rerun", async () => {
    const prepare = (agent: Agent) => agent.addHook(BeforeInvocationEvent, (event) => void add(event));
    const { agent } = await setUp(USES, { tools }, { prepare });
    const { taskId, contextId } = await agent.invoke('use confirm confirm, go');
    await agent.invoke('yes', { taskId });
    await agent.invoke('yes', { taskId });
    expect((await agent.invoke('use read, go', { contextId })).text).toBe('{"count":2}');
  });
});

describe('an interrupt', () => {
  it('from a tool takes text or data, and starts the tool once for each', async () => {
    const [before, after] = [vi.fn(), vi.fn((result: object) => result)];
    const refund = strandsTool('refund', (context) => {
      before();
      const day = context.interrupt({ name: 'day', reason: 'Which day?' });
      return after({ day, card: context.interrupt({ name: 'card', reason: { choices: [1, 2] } }) });
    });
    const script = replies(calls('refund'), calls('confirm'), DONE);
    const { task, requests, last } = await setUp(script, { tools: [refund, confirm] });
    expect(await task.send('go')).toMatchObject({ state: 'input-required', text: 'Which day?' });
    expect((await task.send('Monday')).parts).toContainEqual(
      expect.objectContaining({ data: { choices: [1, 2] } }),
    );
    expect((await task.send([{ data: { choice: 2 } }])).text).toBe('Sure?');
    expect((await task.send('yes')).text).toBe('Done.');
    expect(resultsIn(last())).toEqual(['{"day":"Monday","card":{"choice":2}}', 'yes']);
    expect([before.mock.calls.length, after.mock.calls.length, requests.length]).toEqual([3, 1, 3]);
  });

  it.each(['concurrent', 'sequential'] as const)(
    'is asked for each of several %s calls',
    async (toolExecutor) => {
      const { pay, tools } = paying();
      const { task, last } = await setUp(
        replies(together(['refund', 'A1'], ['confirm', 'A2'], ['refund', 'A3']), DONE),
        () => ({
          tools: [...tools, confirm],
          toolExecutor,
          interventions: [new HumanInTheLoop({ allowedTools: ['confirm'] })],
        }),
      );
      const asked: string[] = [];
      let result = await task.send('go');
      while (result.state === 'input-required' && asked.push(result.text) < 9)
        result = await task.send(result.text.includes('A1') ? 'no' : 'yes');
      expect([result.text, asked.length]).toEqual(['Done.', 3]);
      expect(resultsIn(last())).toEqual([expect.stringContaining('CONFIRMATION_FAILED'), 'yes', 'paid A3']);
      expect(pay).toHaveBeenCalledOnce();
    },
  );

  it('lets a call beside it finish, with a signal that has not aborted', async () => {
    const asked = Promise.withResolvers<void>();
    const pay = vi.fn(async ({ cancelSignal }: ToolContext) => {
      await asked.promise;
      await new Promise(setImmediate);
      return `aborted: ${cancelSignal.aborted}`;
    });
    const ask = strandsTool('ask', (context) => (asked.resolve(), context.interrupt({ name: 'sure' })));
    const { task, last } = await setUp(replies(together(['ask', 'A1'], ['refund', 'A2']), DONE), {
      tools: [ask, strandsTool('refund', pay)],
    });
    expect((await task.send('go')).text).toBe('sure');
    await task.send('yes');
    expect([resultsIn(last()), pay.mock.calls.length]).toEqual([['yes', 'aborted: false'], 1]);
  });

  it('comes from hooks and middleware too', async () => {
    const { pay, tools } = paying();
    const heard = new Set<unknown>();
    const prepare = (agent: Agent) => {
      agent.addHook(BeforeToolsEvent, (event) => void heard.add(event.interrupt({ name: 'all' })));
      agent.addHook(BeforeToolCallEvent, (event) => void heard.add(event.interrupt({ name: 'one' })));
      agent.addMiddleware(ExecuteToolStage, async function* (context, next) {
        heard.add(context.interrupt({ name: 'stage' }).response);
        return yield* next(context);
      });
    };
    const { task } = await setUp(REFUNDS, { tools }, { prepare });
    const texts = [];
    for (const text of ['go', 'a', 'b', 'c']) texts.push((await task.send(text)).text);
    expect([texts, [...heard]]).toEqual([
      ['all', 'one', 'stage', 'Done.'],
      ['a', 'b', 'c'],
    ]);
    expect(pay).toHaveBeenCalledOnce();
  });

  it('that was declined stays so when the tool is trusted later', async () => {
    const { pay, tools } = paying();
    const script = replies(calls('refund', 'A1'), calls('refund', 'A2'), calls('confirm'), DONE);
    const { task } = await setUp(script, () => ({
      tools: [...tools, confirm],
      interventions: [new HumanInTheLoop({ allowedTools: ['confirm'], enableTrust: true })],
    }));
    for (const text of ['go', 'no', 'trust']) await task.send(text);
    expect((await task.send('yes')).text).toBe('Done.');
    expect(pay.mock.calls.map(([, order]) => order)).toEqual(['A2']);
  });
});

describe('a hook', () => {
  it('discards a reply, which leaves the answer', async () => {
    const texts = ['Polite.', 'Rude.'];
    const prepare = (agent: Agent) =>
      agent.addHook(AfterModelCallEvent, (event) => void (event.retry = event.attemptCount === 1));
    const { agent } = await setUp(() => ({ text: texts.pop() }), {}, { prepare });
    expect(await agent.invoke('go')).toMatchObject({ text: 'Polite.', usage: { inputTokens: 20 } });
  });

  it("of the kit replaces a tool's result", async () => {
    const tools = [strandsTool('refund', () => [new TextBlock('card 4242'), new TextBlock('paid')])];
    const { agent, last } = await setUp(
      REFUNDS,
      { tools },
      { hooks: { afterTool: () => ({ result: 'hidden' }) } },
    );
    await agent.invoke('go');
    expect(resultsIn(last())).toEqual(['hidden']);
  });
});

describe('a tool', () => {
  it('streams its events, and its image outlasts a crash', async () => {
    const refund = strandsTool('refund', async function* () {
      yield 'drawing';
      return [new TextBlock('receipt'), new ImageBlock({ format: 'png', source: { bytes: png() } })];
    });
    const seen: unknown[] = [];
    const prepare = (agent: Agent) =>
      agent.addHook(ToolStreamUpdateEvent, ({ event }) => void seen.push(event.data));
    const { task, requests } = await setUp(REFUNDS, { tools: [refund] }, { prepare });
    task.crashAt('refund', 'after');
    await task.send('go');
    expect(seen).toEqual(['drawing']);
    expect(resultsIn(requests[1]!)).toEqual([expect.stringContaining('receipt')]);
    expect(JSON.stringify(requests[1]).split(png().toString('base64'))).toHaveLength(2);
  });

  it('of an MCP client runs once', async () => {
    const pay = vi.fn(() => ({ content: [{ type: 'text' as const, text: 'paid' }] }));
    const server = new McpServer({ name: 'bank', version: '1' });
    server.registerTool(
      'refund',
      { description: 'Refunds.', inputSchema: z.object({ order: z.string() }) },
      pay,
    );
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    const client = new McpClient({ transport: near });
    onTestFinished(() => client.disconnect());
    const { task, last } = await setUp(REFUNDS, { tools: [client] });
    task.crashAt('refund', 'after');
    await task.send('go');
    expect([resultsIn(last()), pay.mock.calls.length]).toEqual([['paid'], 1]);
  });

  it.each([
    ['is not JSON', { cents: 1n }],
    ['is an empty image', new ImageBlock({ format: 'png', source: { bytes: new Uint8Array() } })],
  ])('whose result %s has still succeeded', async (_, result) => {
    const { agent } = await setUp(REFUNDS, { tools: [strandsTool('refund', () => result)] });
    expect(await agent.invoke('go')).toMatchObject({ text: 'Done.', toolCalls: [{ outcome: 'succeeded' }] });
  });

  it("of the kit keeps the limit on a result's length", async () => {
    const tools = [toolWith({ name: 'refund', run: () => ({ log: 'x'.repeat(300_000) }) })];
    const { agent, last } = await setUp(REFUNDS, {}, { tools });
    await agent.invoke('go');
    expect(resultsIn(last())[0]!.length).toBeLessThan(101_000);
  });

  it('that the model invents is answered as missing', async () => {
    const { agent, last } = await setUp(REFUNDS, { tools: [confirm] });
    expect((await agent.invoke('go')).text).toBe('Done.');
    expect(resultsIn(last())).toEqual([expect.stringContaining('not found')]);
  });
});

describe('an agent as a tool', () => {
  const inner = replies(calls('refund', 'A1', 'Inner words.'), { text: 'Refunded.' });
  const outer = replies({ toolCalls: [{ name: 'clerk', input: { input: 'go' } }] }, DONE);
  const script: ChatScript = (request, more) => (request.model === 'inner' ? inner : outer)(request, more);
  const clerk = (url: string, config: object) =>
    new Agent({ name: 'clerk', model: modelAt(url, 'inner'), ...config });

  it('resumes after a crash inside it, with its usage counted and its words unheard', async () => {
    const { pay, tools } = paying();
    const { task, requests, last } = await setUp(script, (url) => ({ tools: [clerk(url, { tools })] }));
    task.crashAt('refund', 'after');
    expect(await task.send('go')).toMatchObject({ text: 'Done.', usage: { inputTokens: 40 } });
    expect([resultsIn(last()), pay.mock.calls.length, requests.length]).toEqual([['Refunded.'], 1, 4]);
  });

  it('passes up its interrupts, and answers as a delegate', async () => {
    const tools = [
      strandsTool('refund', (context) => context.interrupt({ name: 'day', reason: 'Which day?' })),
    ];
    const { task, requests } = await setUp(script, (url) => ({
      tools: [clerk(url, { tools, interventions: [new HumanInTheLoop()] }).asTool({ delegate: true })],
    }));
    expect((await task.send('go')).text).toContain('Approve "refund"');
    expect((await task.send('yes')).text).toBe('Which day?');
    expect(await task.send('Monday')).toMatchObject({ state: 'completed', text: 'Refunded.' });
    expect(requests.map(resultsIn)).toEqual([[], [], ['Monday']]);
  });

  it('is warned of when turns share it', async () => {
    const warnings = watchWarnings();
    let shared: Agent | undefined;
    const { agent } = await setUp(script, (url) => ({ tools: [(shared ??= clerk(url, paying()))] }));
    for (const _ of [1, 2]) expect((await agent.invoke('go')).usage).toMatchObject({ inputTokens: 40 });
    expect(warnings()).toContain('Turns share the agent in the tool clerk');
  });

  it("is counted when a tool's own code builds it", async () => {
    const { agent } = await setUp(script, (url) => {
      const run = async () => String(await clerk(url, { ...paying(), printer: false }).invoke('go'));
      return { tools: [tool({ name: 'clerk', description: 'Asks.', callback: run })] };
    });
    expect(await agent.invoke('go')).toMatchObject({ text: 'Done.', usage: { inputTokens: 40 } });
  });
});

describe('a reply', () => {
  it('as structured output is a data part, and no text streams', async () => {
    const output = (total: unknown) => ({
      toolCalls: [{ name: 'strands_structured_output', input: { total } }],
    });
    const list = [{ text: 'Seven.' }, output('seven'), output(7)];
    const { agent } = await setUp(() => list.shift()!, {
      structuredOutputSchema: z.object({ total: z.number() }),
    });
    const events = await Array.fromAsync(agent.stream('go'));
    expect(JSON.stringify(events)).not.toContain('Seven.');
    expect(events.at(-1)).toMatchObject({ result: { state: 'completed', parts: [{ data: { total: 7 } }] } });
  });

  it('is asked for again by the retry strategy, and not on a rerun', async () => {
    const failures = [{ status: 429, error: { message: 'Slow down.' } }];
    const { task, requests } = await setUp(
      (request, more) => failures.pop() ?? REFUNDS(request, more),
      () => ({
        tools: paying().tools,
        retryStrategy: new DefaultModelRetryStrategy({ backoff: new ConstantBackoff({ delayMs: 1 }) }),
      }),
    );
    task.crashAt('refund', 'after');
    expect([(await task.send('go')).text, requests.length]).toEqual(['Done.', 3]);
  });

  it.each([
    ['length', 'failed', 'output limit'],
    ['model_context_window_exceeded', 'failed', 'output limit'],
    ['content_filter', 'rejected', 'content filter'],
  ])('that stops for %s ends the task as %s', async (finishReason, state, words) => {
    watchWarnings();
    const { agent } = await setUp(() => ({ text: 'Half', finishReason }));
    expect(await agent.invoke('go')).toMatchObject({
      state,
      text: expect.stringContaining(words),
      usage: { outputTokens: 5 },
    });
  });

  it.each(['error', 'malformed_tool_use'])('that stops for %s fails the task', async (finishReason) => {
    watchWarnings();
    const { agent } = await setUp(() => ({ text: 'Half', finishReason }));
    expect((await agent.invoke('go')).state).toBe('failed');
  });

  it('goes only to its own turn, on a model that other turns and other code use at once', async () => {
    const arrived = Promise.withResolvers<void>();
    const { agent, model, requests } = await setUp(async (request) => {
      if (requests.length === 3) arrived.resolve();
      await arrived.promise;
      return { text: ['To ', wordsIn(request)] };
    });
    const [one, two, outside] = await Promise.all([
      agent.invoke('one'),
      agent.invoke('two'),
      new Agent({ model, printer: false }).invoke('three'),
    ]);
    expect([one.text, two.text, String(outside)]).toEqual(['To one', 'To two', 'To three']);
    expect([one.usage?.inputTokens, two.usage?.inputTokens]).toEqual([10, 10]);
  });

  it('runs its calls though the server says that it simply stopped', async () => {
    const { pay, tools } = paying();
    const { agent } = await setUp(replies({ ...calls('refund'), finishReason: 'stop' }, DONE), { tools });
    expect([(await agent.invoke('go')).text, pay.mock.calls.length]).toEqual(['Done.', 1]);
  });

  it('after which the agent cancels itself does not complete the task', async () => {
    const prepare = (agent: Agent) => agent.addHook(AfterModelCallEvent, () => agent.cancel());
    const { agent } = await setUp(() => calls('refund', 'A1', 'Refunding.'), paying(), { prepare });
    expect((await agent.invoke('go')).state).toBe('failed');
  });

  it('counts once through a model that wraps another', async () => {
    class Wrapper extends Model {
      inner: Model;
      constructor(inner: Model) {
        super();
        this.inner = inner;
      }
      updateConfig() {}
      getConfig = () => this.inner.getConfig();
      async *stream(...request: Parameters<Model['stream']>) {
        for await (const event of this.inner.streamAggregated(...request))
          if (event.type.startsWith('model')) yield event as never;
      }
    }
    const { agent } = await setUp(
      () => DONE,
      (url) => ({ model: new Wrapper(modelAt(url)) }),
    );
    expect(await agent.invoke('go')).toMatchObject({ text: 'Done.', usage: { inputTokens: 10 } });
  });

  it('counts cached tokens apart', async () => {
    const { agent } = await setUp(() => ({ text: 'Hi.', usage: { input: 100, output: 5, cached: 60 } }));
    expect((await agent.invoke('go')).usage).toEqual({
      inputTokens: 40,
      outputTokens: 5,
      cacheReadTokens: 60,
    });
    const usage = { inputTokens: 100, outputTokens: 5, totalTokens: 105, cacheReadInputTokens: 60 };
    const anthropic = { _client: { messages: {} } } as never;
    expect(usageIn([{ type: 'modelMetadataEvent', usage }], anthropic)?.inputTokens).toBe(100);
  });

  it('is not printed, though Strands alone prints it', async () => {
    const { url } = await serverWith(() => ({ text: 'private-words' }));
    const write = vi.spyOn(process.stdout, 'write').mockImplementation(() => true);
    onTestFinished(() => write.mockRestore());
    await hosted(() => ({ model: modelAt(url) })).agent.invoke('go');
    expect(write.mock.calls.join()).not.toContain('private-words');
    await new Agent({ model: modelAt(url) }).invoke('go');
    expect(write.mock.calls.join()).toContain('private-words');
  });
});

it('gives Mistral ids of nine letters and digits for earlier calls', async () => {
  const { agent, requests } = await setUp(REFUNDS, (url) => ({
    tools: paying().tools,
    model: modelAt(url, 'mistral-large-latest'),
  }));
  for (const _ of [1, 2]) await agent.invoke('go', { contextId: 'one' });
  expect(requests[2]!.messages.flatMap(({ tool_call_id: id }) => id ?? [])).toEqual([
    expect.stringMatching(/^[a-zA-Z0-9]{9}$/),
  ]);
});

describe('a conversation manager', () => {
  it('slides its window over the history', async () => {
    const { agent, last } = await setUp(
      () => DONE,
      () => ({ conversationManager: new SlidingWindowConversationManager({ windowSize: 2 }) }),
    );
    for (const text of ['one', 'two', 'three']) await agent.invoke(text, { contextId: 'long' });
    expect(last().messages.map(textOf)).toEqual(['two', 'Done.', 'three']);
  });

  it("has its summary journaled and counted, and kept from the caller's answer", async () => {
    const warnings = watchWarnings();
    const script: ChatScript = (request, more) => {
      if (request.model === 'small') return { text: 'A summary.' };
      return wordsIn(request).includes('go') ? REFUNDS(request, more) : DONE;
    };
    const { agent, requests, last } = await setUp(script, (url) => ({
      tools: [strandsTool('refund', (context) => context.interrupt({ name: 'sure' }))],
      conversationManager: new SummarizingConversationManager({
        model: modelAt(url, 'small'),
        preserveRecentMessages: 1,
        summaryRatio: 0.8,
        proactiveCompression: { compressionThreshold: 0.001 },
      }),
    }));
    await agent.invoke('x'.repeat(1000), { contextId: 'long' });
    const { taskId, usage } = await agent.invoke('go', { contextId: 'long' });
    expect(usage).toMatchObject({ inputTokens: 20 });
    expect((await agent.invoke('yes', { taskId })).text).toBe('Done.');
    expect(requests.filter(({ model }) => model === 'small')).toHaveLength(1);
    expect(wordsIn(last())).toMatch(/^A summary\./);
    expect(warnings()).toContain('SummarizingConversationManager');
  });
});

describe('BedrockModel', () => {
  async function onBedrock(list: Reply[], options = {}) {
    const mock = await startBedrockMock(inOrder(...list));
    onTestFinished(() => mock.close());
    const model = new BedrockModel({
      modelId: 'global.anthropic.claude-sonnet-4-6',
      // The mock does not speak HTTP/2.
      clientConfig: { endpoint: mock.url, requestHandler: new NodeHttpHandler() },
      ...options,
    });
    return { mock, ...hosted(() => ({ model, tools: paying().tools })) };
  }

  it('gets its signed reasoning back after a crash, and reports its cache', async () => {
    const usage = {
      inputTokens: 50,
      outputTokens: 2,
      totalTokens: 82,
      cacheReadInputTokens: 20,
      cacheWriteInputTokens: 10,
    };
    const redactedReasoning = new Uint8Array([0, 255, 7]);
    const { mock, task } = await onBedrock(
      [
        [
          { reasoning: 'Let me think.' },
          { redactedReasoning },
          { tool: 'refund', input: { order: 'A1' } },
          { usage },
        ],
        ['Done.', { usage }],
      ],
      { maxTokens: 4096, additionalRequestFields: { thinking: { type: 'enabled', budget_tokens: 1024 } } },
    );
    task.crashAt('refund', 'after');
    expect(await task.send('go')).toMatchObject({
      text: 'Done.',
      usage: { inputTokens: 100, cacheReadTokens: 40, cacheWriteTokens: 20 },
    });
    expect(mock.calls.map(({ refusals }) => refusals)).toEqual([[], []]);
    expect(mock.calls[1]!.request.messages[1].content.slice(0, 2)).toEqual([
      { reasoningContent: { reasoningText: { text: 'Let me think.', signature: expect.any(String) } } },
      { reasoningContent: { redactedContent: 'AP8H' } },
    ]);
  });

  it('takes two documents of one name, and a history with tool calls', async () => {
    const { mock, agent } = await onBedrock([{ tool: 'refund', input: { order: 'A1' } }, 'Done.']);
    const file = { raw: pdf(), filename: 'a_b.v2.pdf' };
    for (const _ of [1, 2]) expect((await agent.invoke([file], { contextId: 'one' })).text).toBe('Done.');
    expect(JSON.stringify(mock.calls.at(-1)!.request).match(/"document":/g)).toHaveLength(2);
  });

  it("rejects the task in a guardrail's words, and the context stays usable", async () => {
    const guardrailConfig = { guardrailIdentifier: 'abc', guardrailVersion: '1', trace: 'enabled' };
    const { mock, agent } = await onBedrock(['Call 555.'], { guardrailConfig });
    mock.guardrail = (text) => {
      if (text.includes('poison')) return { block: 'Not here.' };
      return text.includes('555') ? { mask: 'Call {PHONE}.' } : undefined;
    };
    const say = (text: string) => agent.invoke(text, { contextId: 'one' });
    expect(await say('poison')).toMatchObject({ state: 'rejected', text: 'Not here.' });
    expect(await say('hello')).toMatchObject({ state: 'completed', text: 'Call {PHONE}.' });
    expect(JSON.stringify(mock.calls.at(-1)!.request)).not.toContain('poison');
  });
});

describe('fromStrands refuses', () => {
  const model = modelAt('http://127.0.0.1:9/v1');
  const node = () => new Agent({ id: 'one', model });
  const withModel = (other: unknown) => new Agent({ model: other as never });

  it('an Agent in place of a function, and an unknown option', () => {
    expect(() => fromStrands(node() as never)).toThrow('takes a function');
    expect(() => fromStrands(node, { retries: 1 } as never)).toThrow('no option retries');
  });

  it.each<[string, () => unknown]>([
    ['a Graph', () => new Graph({ nodes: [node()], edges: [], maxSteps: 1 })],
    ['a Swarm', () => new Swarm({ nodes: [node()], maxSteps: 1 })],
    ['second copy', () => ({ addMiddleware() {} })],
    ['must return a Strands Agent', () => undefined],
    [
      'a sessionManager',
      () =>
        new Agent({
          model,
          sessionManager: Object.create(SessionManager.prototype, { name: { value: 's' } }),
        }),
    ],
    ['a stateful model', () => withModel(Object.create(model, { stateful: { value: true } }))],
    ['backgroundTasks', () => new Agent({ model, backgroundTasks: true })],
    ['checkpointing', () => new Agent({ model, checkpointing: true })],
    ['the model foreign', () => withModel({ modelId: 'foreign' })],
    ['a tool named re_fund', () => new Agent({ model, tools: [strandsTool('re-fund', () => '')] })],
  ])('%s', async (words, build) => {
    const logged = watchLog();
    const agent = agentWith({ execute: fromStrands(build as never), tools: [toolWith({ name: 're_fund' })] });
    expect((await agent.invoke('go')).state).toBe('failed');
    expect(logged()).toContain(words);
  });

  it('the same Agent twice', async () => {
    const logged = watchLog();
    const only = withModel(modelAt((await serverWith(() => DONE)).url));
    const agent = agentWith({ execute: fromStrands(async () => only) });
    expect([(await agent.invoke('go')).state, (await agent.invoke('go')).state]).toEqual([
      'completed',
      'failed',
    ]);
    expect(logged()).toContain('the same Agent twice');
  });

  it('nothing in silence: it warns of a model that goes around the journal, and of an unknown name', async () => {
    const warnings = watchWarnings();
    const streamAggregated = async function* () {
      yield* [];
      return {
        stopReason: 'endTurn',
        message: new Message({ role: 'assistant', content: [new TextBlock('Hi.')] }),
      };
    };
    const own = Object.create(model, { streamAggregated: { value: streamAggregated } });
    const { agent } = hosted(() => ({ model: own }), { idempotent: ['lookpu'] });
    expect((await agent.invoke('go')).text).toBe('Hi.');
    expect(warnings()).toMatch(/names lookpu[^]*replaces streamAggregated/);
  });
});
