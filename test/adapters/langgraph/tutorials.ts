// Code as LangChain's and LangGraph's own tutorials write it.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AIMessage, ToolMessage } from '@langchain/core/messages';
import {
  Command,
  END,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  MessagesValue,
  START,
  StateGraph,
  StateSchema,
} from '@langchain/langgraph';
import { createReactAgent, ToolNode } from '@langchain/langgraph/prebuilt';
import { serve } from 'a2a-cdk/runtime';
import {
  createAgent,
  humanInTheLoopMiddleware,
  modelCallLimitMiddleware,
  modelFallbackMiddleware,
  modelRetryMiddleware,
  todoListMiddleware,
  tool,
  toolCallLimitMiddleware,
  toolRetryMiddleware,
} from 'langchain';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { png } from '../../models/attachments/sample-files.ts';
import { answerOf, Caller, stateOf } from '../../rig/caller.ts';
import { serverWith } from '../support/conformance.ts';
import { modelAt, toolOf } from '../support/langgraph.ts';
import { textOf } from '../support/openai-server.ts';
import { calls, replies, resultsIn, wordsIn } from '../support/scripts.ts';
import { agentOf, chain, modelWith, says, taskOf, watchWarnings } from './set-up.ts';

const REFUNDS = replies(calls('refund', 'A1', 'Refunding.'), { text: 'Done.' });

const quickstart = (model, tools) =>
  new StateGraph(new StateSchema({ messages: MessagesValue, llmCalls: z.number().default(0) }))
    .addNode('llm', async ({ messages, llmCalls }) => ({
      messages: [await model.bindTools(tools).invoke(messages)],
      llmCalls: llmCalls + 1,
    }))
    .addNode('tools', new ToolNode(tools))
    .addEdge(START, 'llm')
    .addConditionalEdges('llm', ({ messages }) => {
      const last = messages.at(-1);
      return last instanceof AIMessage && last.tool_calls?.length ? 'tools' : END;
    })
    .addEdge('tools', 'llm')
    .compile({ checkpointer: new MemorySaver() });

describe("a tutorial's graph", () => {
  it.each([{}, { streaming: true }])(
    'runs with its checkpointer and zod state, and a model with %j',
    async (more) => {
      watchWarnings();
      const { url } = await serverWith(REFUNDS);
      const run = vi.fn(() => 'paid');
      const graph = quickstart(modelAt(url, more), [toolOf({ name: 'refund', run })]);
      const task = taskOf(graph);
      task.crashAt('refund', 'after');
      expect(await task.send('go')).toMatchObject({
        text: 'Refunding.\n\nDone.',
        usage: { inputTokens: 20 },
      });
      expect(run).toHaveBeenCalledOnce();
    },
  );

  it('runs no call whose input was cut off', async () => {
    watchWarnings();
    const cut = { toolCalls: [{ name: 'refund', input: '{"order":"A1' }], finishReason: 'length' };
    const { model } = await modelWith((request) =>
      wordsIn(request).includes('hello') ? { text: 'Hi.' } : cut,
    );
    const run = vi.fn(() => 'paid');
    const graph = createAgent({ model, tools: [toolOf({ name: 'refund', run })] });
    await graph.invoke({ messages: 'go' });
    expect(run).not.toHaveBeenCalled();
    const agent = agentOf(graph, {}, { limits: { steps: 3 } });
    const { contextId } = await agent.invoke('go');
    expect(run).not.toHaveBeenCalled();
    expect((await agent.invoke('hello', { contextId })).text).toBe('Hi.');
  });

  it.each([
    ['yes', undefined, 'paid yes'],
    ['No.', undefined, 'kept'],
    ['false', undefined, 'kept'],
    ['No onions', undefined, 'paid No onions'],
    ['no', { responseSchema: z.string() }, 'paid no'],
  ])('that tests what interrupt() returns takes %j', async (answer, options, text) => {
    const warnings = watchWarnings();
    const node = () => {
      const approved = interrupt('Do you approve?', options);
      return says(approved ? `paid ${approved}` : 'kept');
    };
    const task = taskOf(chain({ node }).compile());
    await task.send('go');
    expect((await task.send(answer)).text).toBe(text);
    expect(warnings().includes('responseSchema')).toBe(answer === 'No onions');
  });

  it('repeats nothing under middleware that retries and counts, and leaves its checkpointer alone', async () => {
    watchWarnings();
    const busy = vi.fn().mockReturnValueOnce({ status: 500, error: { message: 'Busy.' } });
    const { model, requests, last } = await modelWith((request, more) => busy() ?? REFUNDS(request, more));
    const pay = vi.fn().mockRejectedValueOnce(new Error('Busy.')).mockResolvedValue('paid');
    const confirm = toolOf({
      name: 'refund',
      run: () => (pay.mock.calls.length > 0 && interrupt('Sure?'), pay()),
    });
    const fast = { initialDelayMs: 1, jitter: false };
    const checkpointer = new MemorySaver();
    const graph = createAgent({
      model,
      tools: [confirm],
      checkpointer,
      middleware: [
        todoListMiddleware(),
        modelCallLimitMiddleware({ runLimit: 2 }),
        toolCallLimitMiddleware({ runLimit: 1 }),
        modelRetryMiddleware(fast),
        toolRetryMiddleware(fast),
      ],
    });
    const task = taskOf(graph);
    task.crashAt('refund', 'after');
    expect((await task.send('go')).text).toBe('Sure?');
    expect((await task.send('yes')).text).toBe('Done.');
    expect([pay.mock.calls.length, requests.length, resultsIn(last())]).toEqual([2, 3, ['paid']]);
    expect([graph.checkpointer, Object.keys(checkpointer.storage)]).toEqual([checkpointer, []]);
  });

  it('gives a fallback model the whole conversation', async () => {
    const first = await modelWith(() => ({ status: 400, error: { message: 'No.' } }));
    const second = await modelWith(() => ({ text: 'Noted.' }));
    const agent = agentOf(
      createAgent({ model: first.model, middleware: [modelFallbackMiddleware(second.model)] }),
    );
    for (const text of ['a', 'b', 'c']) await agent.invoke(text, { contextId: 'one' });
    expect(second.last().messages.map(textOf).join()).toBe('a,Noted.,b,Noted.,c');
  });

  it('hands over with all its messages, though they hold a large file', async () => {
    const { model } = await modelWith(() => calls('transfer'));
    const transfer = tool(
      (_, { toolCallId, state }: any) => {
        const messages = [...state.messages, new ToolMessage({ content: 'moved', tool_call_id: toolCallId })];
        return new Command({ graph: Command.PARENT, goto: 'billing', update: { messages } });
      },
      { name: 'transfer', schema: z.object({}) },
    );
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('supervisor', createAgent({ model, tools: [transfer] }).graph, { ends: ['billing'] })
      .addNode('billing', ({ messages }) => says(`${messages.length} billed`))
      .addEdge(START, 'supervisor');
    const task = taskOf(graph.compile(), {}, { limits: { steps: 2 } });
    task.crashAt('transfer', 'after');
    expect((await task.send([{ raw: png({ size: 2_400_000 }) }, { text: 'go' }])).text).toBe('3 billed');
  });

  it('asks again at each call of an agent that is a tool', async () => {
    const inner = await modelWith(REFUNDS);
    const run = vi.fn(() => 'paid');
    const clerk = createAgent({
      model: inner.model,
      tools: [toolOf({ name: 'refund', run })],
      middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
    });
    const asks = toolOf({
      name: 'clerk',
      run: async () => (await clerk.invoke({ messages: 'go' })).messages.at(-2)!.text,
    });
    const { model, last } = await modelWith(replies(calls('clerk'), calls('clerk'), { text: 'Both.' }));
    const task = taskOf(createAgent({ model, tools: [asks] }));
    await task.send('go');
    await task.send('no');
    expect((await task.send('yes')).text).toBe('Both.');
    expect(resultsIn(last())).toEqual([expect.stringContaining('declined'), 'paid']);
    expect([run.mock.calls.length, inner.requests.length]).toEqual([1, 4]);
  });

  const inOneNode = (llm, tools) => createReactAgent({ llm, tools, version: 'v1' });

  it.each([
    ['createAgent', 'paid slow', (model, tools) => createAgent({ model, tools })],
    ['createAgent', 'unknown', (model, tools) => createAgent({ model, tools })],
    ['one ToolNode', 'paid slow', inOneNode],
    ['one ToolNode', 'unknown', inOneNode],
  ])('keeps the finished call of %s when serve stops, and the other is %s', async (_, slow, build) => {
    const both = { toolCalls: ['fast', 'slow'].map((order) => ({ name: 'refund', input: { order } })) };
    const { model, requests, last } = await modelWith(replies(both, { text: 'Done.' }));
    const started: string[] = [];
    const stopping = Promise.withResolvers<void>();
    const run = async ({ order }, signal) => {
      started.push(order);
      if (order === 'slow') await Promise.race([stopping.promise, once(signal, 'abort')]);
      signal.throwIfAborted();
      return `paid ${order}`;
    };
    const dataDir = mkdtempSync(join(tmpdir(), 'a2a-langgraph-'));
    onTestFinished(() => rmSync(dataDir, { recursive: true, force: true }));
    const start = () =>
      serve(agentOf(build(model, [toolOf({ name: 'refund', run })])), {
        dataDir,
        port: 0,
        handleSignals: false,
      });
    const first = await start();
    const { id } = await new Caller(first.url).submit('go');
    await vi.waitUntil(() => started.length === 2, 30_000);
    const closed = first.close(slow === 'unknown' ? 0 : undefined);
    if (slow !== 'unknown') stopping.resolve();
    await closed;
    const second = await start();
    onTestFinished(() => second.close());
    const caller = new Caller(second.url);
    await vi.waitUntil(async () => stateOf(await caller.get(id)) === 'COMPLETED', 30_000);
    expect([answerOf(await caller.get(id)), started, requests.length]).toEqual([
      'Done.',
      ['fast', 'slow'],
      2,
    ]);
    expect(resultsIn(last())).toEqual(['paid fast', expect.stringContaining(slow)]);
  });
});
