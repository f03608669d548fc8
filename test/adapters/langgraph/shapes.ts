import { randomUUID } from 'node:crypto';
import { AIMessage, ToolMessage } from '@langchain/core/messages';
import { RunnableLambda } from '@langchain/core/runnables';
import { Annotation, Command, MessagesAnnotation, Send, START, StateGraph } from '@langchain/langgraph';
import { createReactAgent, ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { currentTurn } from 'a2a-cdk/runtime';
import { createAgent, tool } from 'langchain';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { watchLog } from '../../support/agents.ts';
import { toolOf } from '../support/langgraph.ts';
import { textOf } from '../support/openai-server.ts';
import { calls, replies, resultsIn } from '../support/scripts.ts';
import { agentOf, chain, modelWith, says, taskOf } from './set-up.ts';

const loop = (model, tools, options = {}) =>
  new StateGraph(MessagesAnnotation)
    .addNode('agent', async ({ messages }) => ({ messages: await model.bindTools(tools).invoke(messages) }))
    .addNode('tools', new ToolNode(tools, options))
    .addEdge(START, 'agent')
    .addConditionalEdges('agent', toolsCondition)
    .addEdge('tools', 'agent')
    .compile();

const byHand = (model, [refund]) =>
  chain({
    async all({ messages }) {
      const reply = await model.bindTools([refund]).invoke(messages);
      const results = [];
      for (const call of reply.tool_calls) results.push(await refund.invoke(call));
      const chunks = await Array.fromAsync(await model.stream([...messages, reply, ...results]));
      return { messages: [reply, ...results, ...chunks] };
    },
  }).compile();

const SHAPES = {
  createAgent: (model, tools) => createAgent({ model, tools }),
  'createReactAgent v1': (llm, tools) => createReactAgent({ llm, tools, version: 'v1' }),
  'createReactAgent v2': (llm, tools) => createReactAgent({ llm, tools, version: 'v2' }),
  'a ToolNode that handles no errors': (model, tools) => loop(model, tools, { handleToolErrors: false }),
  'a subgraph': (model, tools) => chain({ inner: loop(model, tools) }).compile(),
  'a graph that a node calls': (model, tools) =>
    chain({ outer: (state) => loop(model, tools).invoke(state) }).compile(),
  'a node that makes the calls itself': byHand,
  'a runnable as a tool': (model, [{ name, schema, func }]) =>
    loop(model, [RunnableLambda.from((input) => func(input)).asTool({ name, schema })]),
};

describe('the shape of a graph', () => {
  const both = {
    text: 'Refunding.',
    toolCalls: ['A1', 'A2'].map((order) => ({ name: 'refund', input: { order } })),
  };

  it.each(Object.entries(SHAPES))('%s repeats no call after a crash and a pause', async (_, build) => {
    const log = watchLog();
    const { model, requests, last } = await modelWith(replies(both, { text: 'All done.' }));
    const paid: string[] = [];
    const run = async ({ order }) => {
      if (order === 'A2') await currentTurn().ask('sure', 'Sure?');
      paid.push(order);
      return `paid ${order}`;
    };
    const task = taskOf(build(model, [toolOf({ name: 'refund', run })]));
    task.crashAt('model', 'after');
    expect(await task.send('go')).toMatchObject({ text: 'Sure?', usage: { inputTokens: 10 } });
    expect(await task.send('yes')).toMatchObject({ text: 'All done.', usage: { inputTokens: 10 } });
    expect([paid, requests.length, resultsIn(last())]).toEqual([['A1', 'A2'], 2, ['paid A1', 'paid A2']]);
    expect(log()).toBe('');
  });

  it('gives each branch of a Send its own calls, in whatever order they come', async () => {
    const { model, requests } = await modelWith(({ messages }) => ({ text: `${textOf(messages[0])}!` }));
    const State = Annotation.Root({
      ...MessagesAnnotation.spec,
      found: Annotation<string[]>({ reducer: (a, b) => a.concat(b), default: () => [] }),
    });
    let first = 'b';
    let gate = Promise.withResolvers<void>();
    const graph = new StateGraph(State)
      .addNode('branch', async ({ item }: any) => {
        if (item !== first) await gate.promise;
        const reply = model.invoke(item, { tags: ['nostream'] });
        gate.resolve();
        const { text } = await reply;
        await currentTurn().sleep('wait', { seconds: 60 });
        return { found: [`${item}=${text}`] };
      })
      .addNode('join', ({ found }) => says(found.join()))
      .addConditionalEdges(START, () => ['a', 'b'].map((item) => new Send('branch', { item })))
      .addEdge('branch', 'join');
    const task = taskOf(graph.compile());
    expect((await task.send('go')).state).toBe('working');
    [first, gate] = ['a', Promise.withResolvers()];
    expect((await task.skip({ seconds: 61 })).text).toBe('a=a!,b=b!');
    expect(requests).toHaveLength(2);
  });

  it("runs no finished node or edge again, and keeps the steps of a loop's rounds apart", async () => {
    const State = Annotation.Root({ ...MessagesAnnotation.spec, days: Annotation<string[]> });
    const start = vi.fn(() => ({ days: [] }));
    const route = vi.fn(({ days }) => (days.length < 2 ? 'ask' : 'end'));
    const ask = async ({ days }) => ({
      days: [...days, (await currentTurn().ask('day', 'Which day?')).text],
    });
    const graph = chain({ start, ask }, State)
      .addNode('end', ({ days }) => says(days.join()))
      .addConditionalEdges('ask', route);
    const task = taskOf(graph.compile());
    await task.send('go');
    expect((await task.send('Monday')).state).toBe('input-required');
    expect((await task.send('Friday')).text).toBe('Monday,Friday');
    expect([start.mock.calls.length, route.mock.calls.length]).toEqual([1, 2]);
  });

  it('finds a call again whose id the node makes up', async () => {
    const run = vi.fn(() => 'paid');
    const refund = toolOf({ name: 'refund', run });
    const pay = async () => {
      const id = randomUUID();
      const result = await refund.invoke({ type: 'tool_call', id, name: 'refund', args: { order: 'A1' } });
      return says(`${result.text} ${result.tool_call_id === id}`);
    };
    const task = taskOf(chain({ pay }).compile());
    task.crashAt('refund', 'after');
    expect([(await task.send('go')).text, run.mock.calls.length]).toEqual(['paid true', 1]);
  });

  it('gives a node what its tool returned, though that is not JSON', async () => {
    const count = toolOf({ name: 'count', run: () => ({ total: 7n }) });
    const node = async () => says(`${(await count.invoke({ order: 'A1' })).total + 1n}`);
    const task = taskOf(chain({ node }).compile());
    task.crashAt('count', 'after');
    expect((await task.send('go')).text).toBe('8');
  });

  it("restores a tool's artifact, and a Command that hands over to the graph around", async () => {
    const { model, requests } = await modelWith(replies(calls('find'), calls('transfer')));
    const schema = z.object({ order: z.string() });
    const find = tool(() => ['found', { at: new Date(7) }], {
      name: 'find',
      schema,
      responseFormat: 'content_and_artifact',
    });
    const transfer = tool(
      (_, { toolCallId, state }: any) => {
        const messages = [...state.messages, new ToolMessage({ content: 'moved', tool_call_id: toolCallId })];
        return new Command({ graph: Command.PARENT, goto: 'billing', update: { messages } });
      },
      { name: 'transfer', schema },
    );
    const inner = loop(model, [find, transfer]);
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('front', (state) => inner.invoke(state), { ends: ['billing'] })
      .addNode('billing', async ({ messages }: any) => {
        await currentTurn().ask('sure', 'Sure?');
        return { messages: new AIMessage(`${messages[2].artifact.at.getTime()} ${messages.at(-1).text}`) };
      })
      .addEdge(START, 'front');
    const task = taskOf(graph.compile());
    task.crashAt('transfer', 'after');
    await task.send('go');
    expect([(await task.send('yes')).text, requests.length]).toEqual(['7 moved', 2]);
  });

  it('retries a node that fails, also after a pause, and not one that pauses', async () => {
    const flaky = vi.fn().mockRejectedValueOnce(new Error('Busy.')).mockResolvedValue({});
    const asks = vi.fn(async () =>
      says(currentTurn().resumed ? 'Done.' : currentTurn().askForInput('Sure?')),
    );
    const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false };
    const task = taskOf(
      chain([
        ['flaky', flaky, { retryPolicy }],
        ['asks', asks, { retryPolicy }],
      ]).compile(),
    );
    expect((await task.send('go')).text).toBe('Sure?');
    expect(asks).toHaveBeenCalledOnce();
    expect([(await task.send('yes')).text, flaky.mock.calls.length]).toEqual(['Done.', 2]);
  });

  it('lets a node finish beside one that pauses', async () => {
    const paused = Promise.withResolvers<void>();
    const slow = vi.fn(async (_, { signal }) => {
      await paused.promise;
      await currentTurn().step('charge', () => 'charged');
      signal.throwIfAborted();
      return says('Charged.');
    });
    const asks = () => (paused.resolve(), currentTurn().resumed ? {} : currentTurn().askForInput('Sure?'));
    const task = taskOf(chain({ slow }).addNode('asks', asks).addEdge(START, 'asks').compile());
    expect((await task.send('go')).text).toBe('Sure?');
    expect([(await task.send('yes')).text, slow.mock.calls.length]).toEqual(['Charged.', 1]);
  });

  it("leaves a tool's error to the graph", async () => {
    const { model } = await modelWith(() => calls('refund'));
    const refund = toolOf({ name: 'refund', run: () => Promise.reject(new RangeError('Too much.')) });
    const pay = () => refund.invoke({ order: 'A1' }).catch((error) => says(error.constructor.name));
    expect((await agentOf(chain({ pay }).compile()).invoke('go')).text).toBe('RangeError');
    expect((await agentOf(loop(model, [refund], { handleToolErrors: false })).invoke('go')).state).toBe(
      'failed',
    );
  });

  it('leaves the graph usable outside the adapter', async () => {
    const { model } = await modelWith(replies(calls('refund'), { text: 'All done.' }));
    const graph = loop(model, [toolOf({ name: 'refund', run: () => 'paid' })]);
    await agentOf(graph).invoke('go');
    const { messages } = await graph.invoke({ messages: 'go' });
    expect([messages.map(({ text }) => text), graph.checkpointer]).toEqual([
      ['go', '', 'paid', 'All done.'],
      undefined,
    ]);
  });

  it("calls another graph's agent through the agent's own tools", async () => {
    const { model, last } = await modelWith(
      replies({ toolCalls: [{ name: 'clerk', input: { message: 'Book.' } }] }, { text: 'Done.' }),
    );
    const book = async ({ messages }) =>
      says(`${messages.length} ${(await currentTurn().ask('day', 'Which day?')).text}`);
    const clerk = agentOf(chain({ book }).compile(), {}, { name: 'clerk' });
    const task = taskOf(({ tools }) => loop(model, tools), {}, { tools: [clerk.asTool()] });
    expect((await task.send('go')).text).toBe('Which day?');
    expect((await task.send('Monday')).text).toBe('Done.');
    expect(resultsIn(last())).toEqual([expect.stringContaining('1 Monday')]);
  });
});
