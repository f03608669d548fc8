import { createAnthropic } from '@ai-sdk/anthropic';
import { fromAiSdk } from 'a2a-cdk/ai-sdk';
import { testTask } from 'a2a-cdk/testing';
import { isStepCount, Output, tool, ToolLoopAgent } from 'ai';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { png } from '../../models/attachments/sample-files.ts';
import { agentWith, toolWith } from '../../support/agents.ts';
import { modelAt } from '../support/ai-sdk.ts';
import { ANTHROPIC_KEY, anthropicServer } from '../support/anthropic-server.ts';
import { serverWith } from '../support/conformance.ts';
import { calls, replies, resultsIn } from '../support/scripts.ts';

const inputSchema = z.object({ order: z.string() });
const REFUNDS = replies(calls('refund'), { text: 'Done.' });
const taskWith = (agent, options = {}) => testTask(agentWith({ execute: fromAiSdk(agent), ...options }));

describe('fromAiSdk', () => {
  it('runs a ToolLoopAgent, and journals the tools and models that it chooses late', async () => {
    const { url, requests } = await serverWith(replies(calls('refund'), calls('note'), { text: 'Done.' }));
    const execute = vi.fn(async () => 'paid');
    const tools = {
      refund: tool({ inputSchema, execute }),
      note: tool({ inputSchema, execute: async () => 'noted' }),
    };
    const task = taskWith(
      new ToolLoopAgent({
        model: modelAt(url),
        prepareCall: (call) => ({ ...call, tools }),
        prepareStep: ({ stepNumber, model }) => ({
          model: stepNumber === 1 ? modelAt(url, 'larger') : model,
        }),
      }),
    );
    task.crashAt('note', 'after');
    expect(await task.send('go')).toMatchObject({ text: 'Done.', usage: { inputTokens: 30 } });
    expect(requests.map(({ model }) => model)).toEqual(['test-model', 'larger', 'test-model']);
    expect(execute).toHaveBeenCalledOnce();
  });

  it("builds its settings for each turn, and keeps the user's stopWhen and callbacks", async () => {
    const { url, requests } = await serverWith(() => calls('refund'));
    const onStepEnd = vi.fn();
    const refund = tool({ inputSchema, execute: async () => ({ id: 7 }) });
    await taskWith((turn) => ({
      model: modelAt(url),
      instructions: `For ${turn.caller.id}.`,
      tools: { refund },
      stopWhen: isStepCount(2),
      onStepEnd,
    })).send('go');
    expect(requests.map(({ messages }) => messages[0]!.content)).toEqual(['For local.', 'For local.']);
    expect(onStepEnd.mock.calls[0]![0].toolResults[0].output).toEqual({ id: 7 });
  });

  it("gives the model a generator's last value and a tool's toModelOutput, on a rerun and in later turns", async () => {
    const { url, requests } = await serverWith(replies(calls('count'), calls('refund'), { text: 'Done.' }));
    const tools = {
      count: tool({
        inputSchema,
        async *execute() {
          yield 'counting';
          yield { total: 3 };
        },
      }),
      refund: tool({
        inputSchema,
        execute: async () => ({ card: '4111' }),
        toModelOutput: () => ({ type: 'text', value: 'paid' }),
      }),
    };
    const task = taskWith({ model: modelAt(url), tools });
    task.crashAt('refund', 'after');
    await task.send('go');
    expect(resultsIn(requests.at(-1)!)).toEqual(['{"total":3}', 'paid']);
    const agent = agentWith({ execute: fromAiSdk({ model: modelAt(url), tools }) });
    for (const text of ['go', 'again']) await agent.invoke(text, { contextId: 'one' });
    expect(JSON.stringify(requests)).not.toContain('4111');
  });

  it('keeps the signature of reasoning through a crash', async () => {
    const claude = await anthropicServer(({ messages }) =>
      messages.length > 1 ? ['Done.'] : [{ thinking: 'Hm.' }, { tool: 'refund', input: { order: 'A1' } }],
    );
    onTestFinished(() => claude.close());
    const task = taskWith({
      model: createAnthropic({ baseURL: claude.url, apiKey: ANTHROPIC_KEY })('claude-sonnet-4-5'),
      providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } },
      tools: { refund: tool({ inputSchema, execute: async () => 'paid' }) },
    });
    task.crashAt('refund', 'after');
    expect((await task.send('go')).text).toBe('Done.');
    expect(claude.requests).toHaveLength(2);
    expect(JSON.stringify(claude.requests[1])).toContain('"signature"');
  });

  it('repeats nothing when a deployment changes the model of a paused task', async () => {
    const { url, requests } = await serverWith(replies(calls('refund'), calls('act'), { text: 'Done.' }));
    const execute = vi.fn(async () => 'paid');
    let id = 'old';
    const settings = () => ({ model: modelAt(url, id), tools: { refund: tool({ inputSchema, execute }) } });
    const task = taskWith(settings, { tools: [toolWith({ needsApproval: true })] });
    await task.send('go');
    id = 'new';
    expect((await task.send('yes')).text).toBe('Done.');
    expect([requests.map(({ model }) => model), execute.mock.calls.length]).toEqual([
      ['old', 'old', 'new'],
      1,
    ]);
  });

  it('passes over a failed attempt on a rerun', async () => {
    let failures = 1;
    const busy = { status: 429, error: { message: 'Busy.' }, headers: { 'retry-after-ms': '1' } };
    const { url, requests } = await serverWith((request, more) =>
      failures-- > 0 ? busy : REFUNDS(request, more),
    );
    const task = taskWith({
      model: modelAt(url),
      tools: { refund: tool({ inputSchema, execute: async () => 'paid' }) },
    });
    task.crashAt('refund', 'after');
    expect((await task.send('go')).text).toBe('Done.');
    expect(requests).toHaveLength(3);
  });

  it('fails, with no half answer and no tool run, when the stream breaks', async () => {
    const text = (async function* () {
      yield 'Half';
      throw new Error('cut');
    })();
    const { url } = await serverWith(() => ({ text }));
    expect(await taskWith({ model: modelAt(url) }).send('go')).toMatchObject({
      state: 'failed',
      artifacts: [],
    });
  });

  it.each([
    ['needsApproval', (rule, refund) => ({ tools: { refund: { ...refund, needsApproval: () => rule() } } })],
    [
      'toolApproval',
      (rule, refund) => ({ tools: { refund }, toolApproval: () => (rule() ? 'user-approval' : 'approved') }),
    ],
    [
      'a map of rules',
      (rule, refund) => ({
        tools: { refund },
        toolApproval: { refund: () => (rule() ? 'user-approval' : 'approved') },
      }),
    ],
  ])('keeps a no, though %s would no longer ask', async (_, settings) => {
    const { url } = await serverWith(REFUNDS);
    const execute = vi.fn(async () => 'paid');
    const task = taskWith({
      model: modelAt(url),
      ...settings(vi.fn().mockReturnValueOnce(true), tool({ inputSchema, execute })),
    });
    expect((await task.send('go')).state).toBe('input-required');
    expect((await task.send('no')).text).toBe('Done.');
    expect(execute).not.toHaveBeenCalled();
  });

  it('keeps a no, with its words, though the approval has since been removed', async () => {
    const { url, requests } = await serverWith(replies(calls('refund'), calls('act'), { text: 'Done.' }));
    const execute = vi.fn(async () => 'paid');
    let needsApproval = true;
    const settings = () => ({
      model: modelAt(url),
      tools: { refund: tool({ inputSchema, execute, needsApproval }) },
    });
    const task = taskWith(settings, { tools: [toolWith({ needsApproval: true })] });
    await task.send('go');
    needsApproval = false;
    expect((await task.send('No, I meant B7.')).toolCalls).toMatchObject([
      { name: 'refund', outcome: 'not-run' },
    ]);
    expect((await task.send('yes')).text).toBe('Done.');
    expect(execute).not.toHaveBeenCalled();
    expect(resultsIn(requests.at(-1)!)[0]).toContain('I meant B7');
  });

  it('keeps a denial, and runs the default that was approved', async () => {
    const { url, requests } = await serverWith(
      replies(calls('refund', 'big'), calls('refund'), { text: 'Done.' }),
    );
    const execute = vi.fn(async (_) => 'paid');
    const refund = tool({
      inputSchema: inputSchema.extend({ key: z.number().default(() => Math.random()) }),
      execute,
    });
    const rule = vi
      .fn()
      .mockReturnValueOnce({ type: 'denied', reason: 'Too much.' })
      .mockReturnValue('user-approval');
    const task = taskWith({ model: modelAt(url), tools: { refund }, toolApproval: { refund: rule } });
    await task.send('go');
    const { parts } = await task.send('yes');
    expect((await task.send('yes')).text).toBe('Done.');
    expect(execute.mock.calls.map(([input]) => input)).toEqual([
      (parts.at(-1)!.data as any).approvals[0].input,
    ]);
    expect(resultsIn(requests.at(-1)!)).toEqual(['Error: Not run: Too much.', 'paid']);
  });

  it('gives the saved result of a tool that is no longer on offer', async () => {
    const { url, requests } = await serverWith(replies(calls('nothing'), calls('refund'), { text: 'Done.' }));
    const execute = vi.fn(async () => 'paid');
    const prepareStep = () => ({ activeTools: execute.mock.calls.length > 0 ? [] : ['refund'] });
    const task = taskWith({
      model: modelAt(url),
      tools: { refund: tool({ inputSchema, execute }) },
      prepareStep,
    });
    task.crashAt('refund', 'after');
    expect((await task.send('go')).toolCalls!.map(({ outcome }) => outcome)).toEqual([
      'not-run',
      'succeeded',
    ]);
    expect(resultsIn(requests.at(-1)!)).toEqual([expect.stringContaining('unavailable tool'), 'paid']);
  });

  it('tells calls apart for a server that repeats their id', async () => {
    const call = (name) => ({ toolCalls: [{ name, input: { order: 'A1' }, id: 'call_0' }] });
    const { url, requests } = await serverWith(
      replies(call('draw'), call('nothing'), call('act'), { text: 'Done.' }),
    );
    const draw = toolWith({ name: 'draw', run: (_, turn) => turn.show({ raw: png() }) });
    const { toolCalls } = await taskWith({ model: modelAt(url) }, { tools: [draw, toolWith({})] }).send('go');
    expect(toolCalls!.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual([
      'draw succeeded',
      'nothing not-run',
      'act succeeded',
    ]);
    expect(JSON.stringify(requests.at(-1)).match(/data:image/g)).toHaveLength(1);
  });

  it('says that an answer was cut off', async () => {
    const { url } = await serverWith(() => ({ text: 'Half', finishReason: 'length' }));
    const events = await Array.fromAsync(
      agentWith({ execute: fromAiSdk({ model: modelAt(url) }) }).stream('go'),
    );
    expect(events.slice(-3)).toContainEqual(
      expect.objectContaining({ type: 'status', text: expect.stringContaining('cut off') }),
    );
  });

  it('makes a forced call once', async () => {
    const { url } = await serverWith(() => calls('refund'));
    const execute = vi.fn(async () => 'paid');
    await taskWith({
      model: modelAt(url),
      tools: { refund: tool({ inputSchema, execute }) },
      toolChoice: 'required',
    }).send('go');
    expect(execute).toHaveBeenCalledOnce();
  });

  it("gives stopWhen a converted tool's own output on a rerun, and never fails a call for its conversion", async () => {
    const { url, requests } = await serverWith(replies(calls('note'), calls('refund')));
    const execute = vi.fn(async () => ({ settled: true }));
    const tools = {
      note: tool({
        inputSchema,
        execute: async () => 1,
        toModelOutput: () => Promise.reject(new Error('bug')),
      }),
      refund: tool({ inputSchema, execute, toModelOutput: () => ({ type: 'text', value: 'paid' }) }),
    };
    const task = taskWith({
      model: modelAt(url),
      tools,
      stopWhen: ({ steps }) => steps.at(-1).toolResults[0].output.settled,
    });
    task.crashAt('refund', 'after');
    await task.send('go');
    expect(execute).toHaveBeenCalledOnce();
    expect(requests.map(resultsIn)).toEqual([[], [expect.stringContaining('ran and succeeded')]]);
  });

  it.each(['error', 'insufficient_system_resource'])(
    'fails on a reply that ends with %s',
    async (finishReason) => {
      const { url } = await serverWith(() => ({ text: 'Half', finishReason }));
      expect((await taskWith({ model: modelAt(url) }).send('go')).state).toBe('failed');
    },
  );

  it('gives earlier calls ids that every provider takes', async () => {
    const { url, requests } = await serverWith(REFUNDS);
    const agent = agentWith({
      execute: fromAiSdk({
        model: modelAt(url),
        tools: { refund: tool({ inputSchema, execute: async () => 'paid' }) },
      }),
    });
    for (const text of ['go', 'again']) await agent.invoke(text, { contextId: 'one' });
    expect(requests.at(-1)!.messages[1]!.tool_calls![0]!.id).toMatch(/^[\da-z]{9}$/);
  });

  it('lets a call finish beside one that pauses', async () => {
    const both = { toolCalls: ['guarded', 'slow'].map((name) => ({ name, input: { order: 'A1' } })) };
    const { url, requests } = await serverWith(replies(both, { text: 'Done.' }));
    const execute = vi.fn(
      (_, { abortSignal }) =>
        new Promise((resolve) => setTimeout(() => resolve(`aborted: ${abortSignal.aborted}`), 100)),
    );
    const task = taskWith(
      { model: modelAt(url), tools: { slow: tool({ inputSchema, execute }) } },
      { tools: [toolWith({ name: 'guarded', needsApproval: true })] },
    );
    await task.send('go');
    await task.send('yes');
    expect([resultsIn(requests[1]!), execute.mock.calls.length]).toEqual([['acted', 'aborted: false'], 1]);
  });

  it.each([
    [
      'structured output',
      { text: '{"total":3}' },
      { output: Output.object({ schema: z.object({ total: z.number() }) }) },
    ],
    [
      'the input of a tool with no execute',
      { toolCalls: [{ name: 'answer', input: { total: 3 } }] },
      { tools: { answer: tool({ inputSchema: z.object({ total: z.number() }) }) } },
    ],
  ])('answers with %s as data', async (_, reply, settings) => {
    const { url } = await serverWith(() => reply);
    const { parts } = await taskWith({ model: modelAt(url), ...settings }).send('go');
    expect(parts).toEqual([{ data: { total: 3 }, mediaType: 'application/json' }]);
  });

  it('gives the caller only what has passed a transform', async () => {
    const { url } = await serverWith(() => ({ text: ['Card ', '4111'] }));
    const experimental_transform = () =>
      new TransformStream({
        transform: (part, out) =>
          out.enqueue(
            part.type === 'text-delta' ? { ...part, text: part.text.replaceAll(/\d/g, '*') } : part,
          ),
      });
    const events = await Array.fromAsync(
      agentWith({ execute: fromAiSdk({ model: modelAt(url), experimental_transform }) }).stream('go'),
    );
    expect(events.flatMap((event) => (event.type === 'text' ? event.text : [])).join('')).not.toContain(
      '4111',
    );
    expect(events.at(-1)).toMatchObject({ result: { text: 'Card ****' } });
  });

  it('rejects the task when a filter stops the answer', async () => {
    const { url } = await serverWith(() => ({ text: 'Well', finishReason: 'content_filter' }));
    expect((await taskWith({ model: modelAt(url) }).send('go')).state).toBe('rejected');
  });

  it.each([
    [[{ stream() {}, generate() {} }], 'cannot journal another kind of agent'],
    [[modelAt('http://127.0.0.1:9')], "takes streamText's options"],
    [[{ model: 'a', prompt: 'b' }], 'supplies prompt itself'],
    [[{ model: 'a' }, { idempotent: true }], 'a list of tool names'],
    [[{ model: 'a' }, { idempotnet: [] }], 'no option idempotnet'],
  ])('names what is wrong with its arguments (%#)', (given, message) => {
    expect(() => fromAiSdk(...(given as [any]))).toThrow(message);
  });
});
