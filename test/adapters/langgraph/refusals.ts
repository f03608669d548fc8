import { createRequire } from 'node:module';
import { FakeLLM } from '@langchain/core/utils/testing';
import { entrypoint, MemorySaver, MessagesDeltaValue, StateSchema, task } from '@langchain/langgraph';
import { ToolNode } from '@langchain/langgraph/prebuilt';
import { RemoteGraph } from '@langchain/langgraph/remote';
import { fromLangGraph } from 'a2a-cdk/langgraph';
import { describe, expect, it } from 'vitest';
import { toolWith, watchLog } from '../../support/agents.ts';
import { toolOf } from '../support/langgraph.ts';
import { agentOf, chain, modelWith, says, watchWarnings } from './set-up.ts';

describe('what cannot be journaled', () => {
  const node = () => says('ok');

  it.each([
    ['Did you call compile()?', () => chain({ node })],
    ['functional API', () => entrypoint('flow', () => 1)],
    ['RemoteGraph', () => new RemoteGraph({ graphId: 'far', url: 'http://127.0.0.1:9' })],
    [
      'DeltaChannel messages',
      () => chain({ node }, new StateSchema({ messages: MessagesDeltaValue })).compile(),
    ],
  ])('is refused when the agent is defined: %s', (words, build) => {
    expect(() => fromLangGraph(build())).toThrow(words);
  });

  it('is refused for a task() in a node', async () => {
    const log = watchLog();
    const agent = agentOf(chain({ pay: () => task('charge', node)() }).compile());
    expect([(await agent.invoke('go')).state, log()]).toEqual([
      'failed',
      expect.stringContaining('The node pay uses task()'),
    ]);
  });

  it('is named for a second copy of @langchain/core, and for calls that pass the wrappers by', async () => {
    const warnings = watchWarnings();
    const { model } = await modelWith(() => ({ text: 'Hi.' }));
    // The CommonJS build has classes of its own.
    const require = createRequire(import.meta.url);
    const copied = require('@langchain/core/tools').tool(() => 'ok', { name: 'copied' });
    const { FakeListChatModel } = require('@langchain/core/utils/testing');
    const replaced = Object.assign(toolOf({ name: 'replaced', run: () => 'ok' }), {
      invoke: async () => 'ok',
    });
    const calls = async () => {
      await copied.invoke('go');
      await new FakeListChatModel({ responses: ['ok'] }).invoke('go');
      await new FakeLLM({}).invoke('go');
      await model.streamEvents('go');
      await model.invoke('go');
      await toolOf({ name: 'fine', run: () => 'ok' }).invoke({ order: 'A1' });
      return says('ok');
    };
    await agentOf(chain({ calls, tools: new ToolNode([replaced]) }).compile()).invoke('go');
    expect(warnings().match(/(?<=cannot journal )[^,]+/g)).toEqual([
      'the tool copied',
      'the model FakeListChatModel',
      'the model FakeLLM',
      'streamEvents of the model ChatOpenAI',
      'the tool replaced',
    ]);
  });

  it("is named for the user's checkpointers, and for tools that a built graph cannot get", async () => {
    const warnings = watchWarnings();
    const checkpointer = new MemorySaver();
    const graph = chain({ inner: chain({ node }).compile({ checkpointer: true }) }).compile({ checkpointer });
    expect((await agentOf(graph, {}, { tools: [toolWith({})] }).invoke('go')).text).toBe('ok');
    expect(warnings()).toMatch(/own checkpointer[^]*such as act[^]*subgraph inner has checkpointer: true/);
    expect([graph.checkpointer, Object.keys(checkpointer.storage)]).toEqual([checkpointer, []]);
  });
});
