import { StructuredTool } from '@langchain/core/tools';
import { interrupt, NodeInterrupt, START } from '@langchain/langgraph';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { createAgent, humanInTheLoopMiddleware } from 'langchain';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { watchLog } from '../../support/agents.ts';
import { toolOf } from '../support/langgraph.ts';
import { calls, replies, resultsIn } from '../support/scripts.ts';
import { agentOf, chain, modelWith, says, taskOf } from './set-up.ts';

describe('an interrupt', () => {
  const both = { toolCalls: ['A1', 'A2'].map((order) => ({ name: 'refund', input: { order } })) };

  it('asks with text or data, resumes with either, and repeats no call before it', async () => {
    const { model, requests } = await modelWith(() => ({ text: 'A draft.' }));
    const review = async ({ messages }) => {
      await model.invoke(messages);
      return says(JSON.stringify([interrupt('Which day?'), interrupt({ pick: [1, 2] }), interrupt('Sure?')]));
    };
    const task = taskOf(chain({ review }).compile());
    expect(await task.send('go')).toMatchObject({ state: 'input-required', text: 'Which day?' });
    expect((await task.send('Monday')).parts).toMatchObject([{ data: { pick: [1, 2] } }]);
    await task.send([{ data: [2] }]);
    expect((await task.send([{ data: false }])).text).toBe('["Monday",[2],false]');
    expect(requests).toHaveLength(1);
  });

  it('asks again until the answer fits its schema', async () => {
    const pick = () => {
      const count = interrupt('How many?', { responseSchema: z.number().max(3) });
      return says(JSON.stringify([count, interrupt('Sure?', { responseSchema: z.boolean() })]));
    };
    const task = taskOf(chain({ pick }).compile());
    await task.send('go');
    expect((await task.send('9')).text).toBe('How many?');
    await task.send('2');
    expect((await task.send('no')).text).toBe('[2,false]');
  });

  it('of each parallel node gets its own answer, in a subgraph too', async () => {
    const asks = (name: string) => () => says(`${name}=${interrupt(name)}`);
    const graph = chain({ a: asks('a') })
      .addNode('b', chain({ inner: asks('b') }).compile())
      .addNode('join', ({ messages }) =>
        says(
          messages
            .slice(1)
            .map(({ text }) => text)
            .join(),
        ),
      )
      .addEdge(START, 'b')
      .addEdge(['a', 'b'], 'join');
    const task = taskOf(graph.compile());
    const second = await task.send(`for ${(await task.send('go')).text}`);
    expect((await task.send(`for ${second.text}`)).text).toBe('a=for a,b=for b');
  });

  class Refund extends StructuredTool {
    name = 'refund';
    description = 'Refunds.';
    schema = z.object({ order: z.string() });
    _call = async ({ order }) => `${order} ${interrupt(order)}`;
  }

  it.each([
    ['a function', toolOf({ name: 'refund', run: ({ order }) => `${order} ${interrupt(order)}` })],
    ['a class', new Refund()],
    [
      'a graph',
      toolOf({
        name: 'refund',
        async run({ order }) {
          const graph = chain({ asks: () => says(`${order} ${interrupt(order)}`) }).compile();
          return (await graph.invoke({ messages: [] })).messages[0].text;
        },
      }),
    ],
  ])('in a tool that is %s reaches the right one of two calls, and fails neither', async (_, refund) => {
    const log = watchLog();
    const { model, requests, last } = await modelWith(replies(both, { text: 'Done.' }));
    const task = taskOf(createReactAgent({ llm: model, tools: [refund], version: 'v1' }));
    const second = await task.send(`for ${(await task.send('go')).text}`);
    expect((await task.send(`for ${second.text}`)).text).toBe('Done.');
    expect([requests.length, resultsIn(last()), log()]).toEqual([2, ['A1 for A1', 'A2 for A2'], '']);
  });

  it.each(['batched', 'per_call'] as const)(
    'of humanInTheLoopMiddleware, %s, is a yes or no for each call',
    async (interruptMode) => {
      const { model, last } = await modelWith(replies(both, { text: 'Done.' }));
      const middleware = [humanInTheLoopMiddleware({ interruptOn: { refund: true }, interruptMode })];
      const task = taskOf(
        createAgent({
          model,
          tools: [toolOf({ name: 'refund', run: ({ order }) => `paid ${order}` })],
          middleware,
        }),
      );
      const answer = ({ text }) => task.send(text.includes('A1') ? 'no' : 'yes');
      expect((await answer(await answer(await task.send('go')))).text).toBe('Done.');
      expect(resultsIn(last()).sort()).toEqual([expect.stringContaining('declined'), 'paid A2']);
    },
  );

  it.each(['batched', 'per_call'] as const)(
    'of humanInTheLoopMiddleware, %s, holds its no though the rule has gone',
    async (interruptMode) => {
      const twice = { toolCalls: ['c1', 'c2'].map((id) => ({ id, name: 'refund', input: { order: 'A1' } })) };
      const { model, last } = await modelWith(replies(twice, { text: 'Done.' }));
      const run = vi.fn(() => 'paid');
      let interruptOn: Record<string, boolean> = { refund: true };
      const task = taskOf(() =>
        createAgent({
          model,
          tools: [toolOf({ name: 'refund', run })],
          middleware: [humanInTheLoopMiddleware({ interruptOn, interruptMode })],
        }),
      );
      await task.send('go');
      await task.send('yes');
      interruptOn = {};
      expect((await task.send('no')).text).toBe('Done.');
      expect(resultsIn(last()).sort()).toEqual([expect.stringContaining('declined'), 'paid']);
      expect(run).toHaveBeenCalledOnce();
    },
  );

  it.each([
    ['the graph', (graph) => graph],
    ['a subgraph', (inner) => chain({ inner }).compile()],
  ])('whose node has since left %s fails the task', async (_, wrap) => {
    const log = watchLog();
    let nodes: object = { asks: () => says(interrupt('Sure?')) };
    const task = taskOf(() => wrap(chain({ first: () => says('Paying.'), ...nodes }).compile()));
    await task.send('go');
    nodes = { pays: () => says('Paid.') };
    expect([(await task.send('yes')).state, log()]).toEqual(['failed', expect.stringContaining('node asks')]);
  });

  it('of a review that allows no plain no takes its decisions as data', async () => {
    const { model, last } = await modelWith(replies(calls('refund'), { text: 'Done.' }));
    const middleware = [
      humanInTheLoopMiddleware({ interruptOn: { refund: { allowedDecisions: ['approve', 'edit'] } } }),
    ];
    const task = taskOf(
      createAgent({ model, tools: [toolOf({ name: 'refund', run: ({ order }) => order })], middleware }),
    );
    await task.send('go');
    await task.send([
      { data: { decisions: [{ type: 'edit', editedAction: { name: 'refund', args: { order: 'B2' } } }] } },
    ]);
    expect(resultsIn(last())).toEqual(['B2']);
  });

  it.each([
    ['the graph', (graph) => graph],
    ['a subgraph', (inner) => chain({ inner }).compile()],
  ])('at a breakpoint of %s asks whether to continue', async (_, wrap) => {
    const [a, b, c] = ['a', 'b', 'c'].map((name) => vi.fn(() => says(name)));
    const graph = wrap(chain({ a, b, c }).compile({ interruptBefore: ['b'], interruptAfter: ['b'] }));
    const task = taskOf(graph);
    expect((await task.send('go')).text).toContain('{"next":["b"]}');
    expect((await task.send('yes')).text).toContain('{"next":["c"]}');
    expect((await task.send('yes')).text).toBe('c');
    expect([a, b, c].map((node) => node!.mock.calls.length)).toEqual([1, 1, 1]);

    const declined = taskOf(graph);
    await declined.send('go');
    expect([(await declined.send('no')).state, b!.mock.calls.length]).toEqual(['rejected', 1]);
  });

  it.each([
    ['cannot answer a NodeInterrupt', () => Promise.reject(new NodeInterrupt('Stop.'))],
    [
      'The node node calls a graph with interruptBefore',
      (state) =>
        chain({ a: () => ({}) })
          .compile({ interruptBefore: ['a'] })
          .invoke(state),
    ],
  ])('that cannot be resumed fails the task: %s', async (words, node) => {
    const log = watchLog();
    expect((await agentOf(chain({ node }).compile()).invoke('go')).state).toBe('failed');
    expect(log()).toContain(words);
  });
});
