import { Annotation } from '@langchain/langgraph';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { fromLangGraph } from 'a2a-cdk/langgraph';
import { createAgent, providerStrategy, tool, toolStrategy } from 'langchain';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { toolOf } from '../support/langgraph.ts';
import { textOf } from '../support/openai-server.ts';
import { calls, replies } from '../support/scripts.ts';
import { agentOf, chain, modelWith, says, taskOf } from './set-up.ts';

describe('the answer', () => {
  const Verdict = z.object({ paid: z.boolean() });

  it("streams no router's output, no nostream call and no model inside a tool", async () => {
    const { model } = await modelWith(({ response_format, messages }) => ({
      text: response_format ? '{"paid":true}' : textOf(messages[0]),
      usage: { input: 10, output: 5, cached: 4 },
    }));
    const lookup = toolOf({ name: 'lookup', run: async () => (await model.invoke('inner')).text });
    const node = async () => {
      await model.withStructuredOutput(Verdict).invoke('route');
      await model.withConfig({ tags: ['nostream'] }).invoke('hidden');
      await lookup.invoke({ order: 'A1' });
      return { messages: await model.invoke('Shown.') };
    };
    const events = await Array.fromAsync(agentOf(chain({ node }).compile()).stream('go'));
    expect(events.flatMap((event) => (event.type === 'text' ? event.text : []))).toEqual(['Shown.']);
    expect(events.at(-1)).toMatchObject({
      result: { text: 'Shown.', usage: { inputTokens: 24, cacheReadTokens: 16 } },
    });
  });

  it('is written for a model that does not stream', async () => {
    const { model, requests } = await modelWith(replies(calls('refund', 'A1', 'One.'), { text: 'Two.' }));
    const node = async () => {
      model.disableStreaming = true;
      await model.invoke('go');
      return { messages: await model.invoke(['go', ['ai', 'One.']]) };
    };
    expect([(await agentOf(chain({ node }).compile()).invoke('go')).text, requests[0]!.stream]).toEqual([
      'One.\n\nTwo.',
      false,
    ]);
  });

  it('is the last AI message where a node replaced what the model wrote', async () => {
    const { model } = await modelWith(() => ({ text: 'Card 4242.' }));
    const graph = chain({
      write: async () => ({ messages: await model.invoke('go') }),
      redact: () => says('Card ****.'),
    });
    expect((await agentOf(graph.compile()).invoke('go')).text).toBe('Card ****.');
  });

  it('is the result of a tool that returns directly', async () => {
    const { model } = await modelWith(() => calls('refund'));
    const refund = tool(() => 'Paid.', { name: 'refund', schema: z.object({}), returnDirect: true });
    expect((await agentOf(createAgent({ model, tools: [refund] })).invoke('go')).text).toBe('Paid.');
  });

  it.each([
    ['a tool', (model) => createAgent({ model, responseFormat: toolStrategy(Verdict) }), []],
    ['the provider', (model) => createAgent({ model, responseFormat: providerStrategy(Verdict) }), []],
    [
      'createReactAgent',
      (llm) => createReactAgent({ llm, tools: [], responseFormat: Verdict }),
      [{ text: 'Paid.' }],
    ],
  ])('has a structured response from %s as data', async (_, build, before) => {
    const { model } = await modelWith(({ tools, response_format }) =>
      tools?.length
        ? { toolCalls: [{ name: tools[0]!.function.name, input: { paid: true } }] }
        : { text: response_format ? '{"paid":true}' : 'Paid.' },
    );
    const task = taskOf(build(model));
    task.crashAt(`node 0.1 ${before.length > 0 ? 'agent' : 'model_request'}`, 'after');
    expect((await task.send('go')).parts).toMatchObject([...before, { data: { paid: true } }]);
  });

  it('comes from `output` for a graph with no messages, whose state lasts too', async () => {
    const State = Annotation.Root({ total: Annotation<number>({ reducer: (a, b) => a + b }) });
    const graph = chain({ node: () => ({}) }, State).compile();
    expect(() => fromLangGraph(graph)).toThrow('no messages channel');
    const agent = agentOf(graph, {
      input: ({ text }) => ({ total: Number(text) }),
      output: ({ total }) => `${total}`,
    });
    const { contextId } = await agent.invoke('2');
    expect((await agent.invoke('3', { contextId })).text).toBe('5');
  });

  it("can use the turn's ids, and the user's config and context", async () => {
    const node = (_, { configurable: { thread_id, context_id, plan }, context }) =>
      says([thread_id === context.key, context_id, plan].join());
    const config = (turn) => ({ context: { key: turn.contextKey }, configurable: { plan: 'gold' } });
    expect(
      (await agentOf(chain({ node }).compile(), { config }).invoke('go', { contextId: 'one' })).text,
    ).toBe('true,one,gold');
  });

  it('is not cut short by a recursionLimit that the user did not set', async () => {
    const graph = chain({ node: ({ messages }) => says(`${messages.length}`) })
      .addConditionalEdges('node', ({ messages }) => (messages.length > 30 ? [] : 'node'))
      .compile();
    expect((await agentOf(graph).invoke('go')).text).toBe('30');
    expect((await agentOf(graph.withConfig({ recursionLimit: 3 })).invoke('go')).state).toBe('failed');
  });
});
