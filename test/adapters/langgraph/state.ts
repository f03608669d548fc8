import { readFileSync } from 'node:fs';
import { Document } from '@langchain/core/documents';
import { AIMessage, AIMessageChunk, RemoveMessage, ToolMessage } from '@langchain/core/messages';
import {
  Annotation,
  Command,
  interrupt,
  MessagesAnnotation,
  Overwrite,
  Send,
  UntrackedValueChannel,
} from '@langchain/langgraph';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { fromLangGraph } from 'a2a-cdk/langgraph';
import { currentTurn } from 'a2a-cdk/runtime';
import { scriptedModel, testTask } from 'a2a-cdk/testing';
import { createAgent, createMiddleware, summarizationMiddleware } from 'langchain';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { Codec } from '../../../lambda/adapters/langgraph/saved-values.ts';
import { memorySessionStore } from '../../../lambda/stores/memory/memory-session-store.ts';
import { png } from '../../models/attachments/sample-files.ts';
import { agentWith, toolWith } from '../../support/agents.ts';
import { serverWith } from '../support/conformance.ts';
import { modelAt, toolOf } from '../support/langgraph.ts';
import { textOf } from '../support/openai-server.ts';
import { calls, replies, resultsIn, wordsIn } from '../support/scripts.ts';
import { agentOf, chain, modelWith, says, taskOf, watchWarnings } from './set-up.ts';

const recorded = JSON.parse(
  readFileSync(new URL('../../fixtures/formats/langgraph/values-1.json', import.meta.url), 'utf8'),
);

const VALUES = {
  plain: [null, undefined, NaN, 10n ** 20n, { $: 'date' }],
  built: [new Date(7), new URL('https://example.com/'), /a/gi],
  bytes: [Buffer.from('a'), new Uint8Array([1])],
  held: new Map([[1, new Set(['a'])]]),
  messages: [
    new AIMessageChunk({
      id: 'a',
      content: 'Hi.',
      tool_call_chunks: [{ id: 'c', name: 'pay', args: '{}', index: 0 }],
    }),
    new ToolMessage({
      id: 'b',
      content: 'paid',
      tool_call_id: 'c',
      artifact: new Document({ pageContent: 'x' }),
    }),
    new RemoveMessage({ id: 'a' }),
  ],
  command: new Command({
    graph: Command.PARENT,
    goto: [new Send('node', { a: 1 })],
    update: { list: new Overwrite([1]) },
  }),
};

const State = Annotation.Root({
  ...MessagesAnnotation.spec,
  order: Annotation<string>,
  log: Annotation<string[]>({ reducer: (a, b) => a.concat(b), default: () => [] }),
});
const textsOf = ({ messages }) => messages.map(({ text }) => text).join('|');
const ONE = { contextId: 'one' };

/** `sizes` are of the steps' results in the latest run. */
function measured(inner) {
  const sizes: number[] = [];
  const execute = (turn) => {
    const { step } = turn;
    sizes.length = 0;
    turn.step = (...given) =>
      step(...given).then((saved) => (sizes.push(JSON.stringify(saved).length), saved));
    return inner(turn);
  };
  return { agent: agentWith({ execute }), sizes };
}

describe("a context's state", () => {
  it('stays as a paused task found it, and then gets the changes of both tasks', async () => {
    const node = (state) => {
      const { text } = state.messages.at(-1);
      if (text === 'show') return says(`${state.order} ${state.log} ${textsOf(state)}`);
      if (text === 'pay') return { ...says((interrupt('Sure?'), `paid ${state.order}`)), log: ['pay'] };
      return { ...says('ok'), order: text, log: [text] };
    };
    const agent = agentOf(chain({ node }, State).compile());
    await agent.invoke('A1', ONE);
    const { taskId } = await agent.invoke('pay', ONE);
    await agent.invoke('B2', ONE);
    expect((await agent.invoke('yes', { taskId })).text).toBe('paid A1');
    expect((await agent.invoke('show', ONE)).text).toBe('B2 A1,B2,pay A1|ok|B2|ok|pay|paid A1|show');
  });

  it('keeps what another task made of a message while this one was paused', async () => {
    const node = (state) => {
      const { text } = state.messages.at(-1);
      if (text === 'edit') return { messages: { role: 'user', id: state.messages[0].id, content: 'gist' } };
      return says(text === 'show' ? textsOf(state) : text === 'pay' ? interrupt('Sure?') : 'ok');
    };
    const agent = agentOf(chain({ node }).compile());
    await agent.invoke('long', ONE);
    const { taskId } = await agent.invoke('pay', ONE);
    await agent.invoke('edit', ONE);
    await agent.invoke('paid', { taskId });
    expect((await agent.invoke('show', ONE)).text).toBe('gist|ok|edit|pay|paid|show');
  });

  it('is not copied into the session for each task that is paused', async () => {
    const inner = memorySessionStore();
    let size = 0;
    const write = (key, body, version) => (
      key.endsWith('session.json') && (size = body.length),
      inner.write(key, body, version)
    );
    const node = ({ messages, order }) =>
      messages.at(-1).text === 'pay'
        ? says(`${interrupt('Sure?')} ${order.length} ${messages[0].text.length}`)
        : { ...says('ok'), order: messages.at(-1).text };
    const agent = agentOf(chain({ node }, State).compile(), {}, { sessionStore: { ...inner, write } });
    await agent.invoke('x'.repeat(50_000), ONE);
    const before = size;
    const { taskId } = await agent.invoke('pay', ONE);
    for (let index = 0; index < 4; index++) await agent.invoke('pay', ONE);
    expect(size - before).toBeLessThan(20_000);
    await agent.invoke('short', ONE);
    expect((await agent.invoke('yes', { taskId })).text).toBe('yes 50000 50000');
  });

  it('takes a turn once, though it crashes after that', async () => {
    const execute = fromLangGraph(chain({ node: () => ({ ...says('ok'), log: ['ran'] }) }, State).compile());
    let saved;
    const task = testTask(
      agentWith({
        async execute(turn) {
          await execute(turn);
          await turn.step('after', () => {});
          saved = turn.state.get('langgraph');
        },
      }),
    );
    task.crashAt('after', 'after');
    await task.send('go');
    expect([saved.channels.log, saved.messages.length, saved.turns.length]).toEqual([['ran'], 2, 1]);
  });

  it('loses the messages that the graph removes, also by an id from before a pause', async () => {
    const graph = chain({
      answer: (state) => ({
        messages: [
          ['ai', 'scratch'],
          ['ai', textsOf(state)],
        ],
      }),
      tidy: ({ messages }) => ({
        messages: messages.slice(0, -1).map(({ id }) => new RemoveMessage({ id })),
      }),
      pause: () =>
        currentTurn()
          .ask('sure', 'Sure?')
          .then(() => ({})),
    });
    const agent = agentOf(graph.compile());
    const send = async (text) => agent.invoke('yes', { taskId: (await agent.invoke(text, ONE)).taskId });
    await send('a');
    await send('b');
    expect((await send('c')).text).toBe('a|b|c');
  });

  it('keeps the summary of summarizationMiddleware when its turn is dropped, and does not stream it', async () => {
    const { model, last } = await modelWith((request) => ({
      text: wordsIn(request).startsWith('Sum up') ? 'GIST' : 'Noted.',
    }));
    const middleware = [
      summarizationMiddleware({
        model,
        trigger: { messages: 6 },
        keep: { messages: 1 },
        summaryPrompt: 'Sum up {messages}',
      }),
    ];
    const agent = agentOf(createAgent({ model, middleware }), {}, { limits: { historyTokens: 1000 } });
    for (let index = 0; index < 5; index++)
      expect((await agent.invoke(`turn-${index} ${'x'.repeat(900)}`, ONE)).text).toBe('Noted.');
    expect(wordsIn(last()).match(/GIST|turn-\d/g)).toEqual(['GIST', 'turn-3', 'turn-4']);
  });

  it("starts with the core's summary, once", async () => {
    const { model, last } = await modelWith(() => ({ text: 'Noted.' }));
    const summarizer = scriptedModel(() => 'GIST');
    const agent = agentOf(
      createAgent({ model }),
      {},
      { model: summarizer, history: { summarize: true }, limits: { historyTokens: 1000 } },
    );
    for (let index = 0; index < 7; index++) await agent.invoke(`turn-${index} ${'x'.repeat(1000)}`, ONE);
    expect(wordsIn(last()).match(/GIST|turn-[06]/g)).toEqual(['GIST', 'turn-6']);
  });

  it("keeps a middleware's own fields", async () => {
    const { model } = await modelWith(() => ({ text: 'Noted.' }));
    const stateSchema = z.object({ visits: z.number().default(0) });
    const counter = createMiddleware({
      name: 'counter',
      stateSchema,
      beforeAgent: ({ visits }) => ({ visits: visits + 1 }),
    });
    const agent = agentOf(createAgent({ model, middleware: [counter] }), {
      output: (state) => `${state.visits} ${textsOf(state)}`,
    });
    await agent.invoke('a', ONE);
    expect((await agent.invoke('b', ONE)).text).toBe('2 a|Noted.|b|Noted.');
  });

  it('tells of the tools of a task that failed, once, and of none where it ran none', async () => {
    const refused = { status: 403, error: { message: 'No.' } };
    const { model, last } = await modelWith((request, more) => {
      const text = textOf(request.messages.at(-1));
      if (text === 'hello') return { text: 'Hi.' };
      return request.messages.length > 3 ? refused : replies(calls('refund'))(request, more);
    });
    const agent = agentOf(createAgent({ model, tools: [toolOf({ name: 'refund', run: () => 'paid' })] }));
    for (const text of ['hello', 'go', 'go', 'hello', 'hello']) await agent.invoke(text, ONE);
    expect(last().messages.map(textOf)).toEqual([
      'hello',
      'Hi.',
      'go',
      '',
      'paid',
      expect.stringContaining('failed'),
      'hello',
      'Hi.',
      'hello',
    ]);
  });

  it('is given in part to a model that refuses it after a tool has run, which runs once', async () => {
    watchWarnings();
    const tooLong = { status: 400, error: { code: 'context_length_exceeded', message: 'Too long.' } };
    const { model } = await modelWith(
      replies(calls('refund'), (request) => (wordsIn(request).includes('old') ? tooLong : { text: 'Done.' })),
    );
    const paid: string[] = [];
    const refund = toolOf({ name: 'refund', run: ({ order }) => paid.push(order) });
    const execute = fromLangGraph(createAgent({ model, tools: [refund] }));
    const agent = agentWith({ execute: (turn) => (turn.text === 'old' ? 'Noted.' : execute(turn)) });
    await agent.invoke('old', ONE);
    expect([(await agent.invoke('go', ONE)).text, paid]).toEqual(['Done.', ['A1']]);
  });

  it.each([
    ['an image', 'image_url', { type: 'image_url', image_url: { url: 'https://example.com/a.png' } }, 2],
    ["another provider's block", 'citation', { type: 'text', text: '', citation: 1 }, 2],
    ['words', 'poison', { type: 'text', text: 'poison' }, 3],
  ])(
    'is given without %s to the one model that refuses it, in one turn only',
    async (_, word, block, tries) => {
      watchWarnings();
      const { url, requests } = await serverWith((request) =>
        request.model === 'strict' && JSON.stringify(request).includes(word)
          ? { status: 400, error: { message: 'No.' } }
          : { text: 'Seen.' },
      );
      const node = async ({ messages }) => {
        const model = messages.at(-1).text;
        if (model !== 'add') return { messages: await modelAt(url, { model }).invoke(messages) };
        const call = { id: 'c', name: 'look', args: {} };
        return {
          messages: [
            new AIMessage({ content: '', tool_calls: [call] }),
            new ToolMessage({ content: 'found', tool_call_id: 'c' }),
            { role: 'user', content: [{ type: 'text', text: 'Look.' }, block] },
          ],
        };
      };
      const agent = agentOf(chain({ node }).compile());
      await agent.invoke('add', ONE);
      for (const text of ['strict', 'strict', 'lenient'])
        expect((await agent.invoke(text, ONE)).text).toBe('Seen.');
      expect(requests).toHaveLength(tries + 3);
      expect(wordsIn(requests.at(-2)!).includes('Look.')).toBe(tries === 2);
      expect(JSON.stringify(requests.at(-1))).toContain(word);
    },
  );

  it('answers a call on which the graph ended', async () => {
    const { model, last } = await modelWith(() => calls('refund'));
    const agent = agentOf(
      chain({ node: async ({ messages }) => ({ messages: await model.invoke(messages) }) }).compile(),
    );
    await agent.invoke('go', ONE);
    expect((await agent.invoke('go', ONE)).state).toBe('completed');
    expect(resultsIn(last())).toEqual(['This call has no result.']);
  });

  it('begins with the turns from before the agent was a graph', async () => {
    const execute = fromLangGraph(chain({ node: (state) => says(textsOf(state)) }).compile());
    const agent = agentWith({ execute: (turn) => (turn.text === 'new' ? execute(turn) : 'plain') });
    for (const text of ['a', 'b']) await agent.invoke(text, ONE);
    expect((await agent.invoke('new', ONE)).text).toBe('a|plain|b|plain|new');
  });

  it('holds no bytes of a shown file that is too large for a step, and no untracked value', async () => {
    const raw = png({ size: 3_200_000 });
    const inner = memorySessionStore();
    const bodies: string[] = [];
    const write = (key, body, version) => (
      key.endsWith('session.json') && bodies.push(String(body)),
      inner.write(key, body, version)
    );
    const { model, last } = await modelWith(replies(calls('draw'), { text: 'Nice.' }));
    const draw = toolWith({
      name: 'draw',
      run: (_, turn) => (turn.show({ raw, filename: 'chart.png' }), 'drawn'),
    });
    const Secret = Annotation.Root({
      ...MessagesAnnotation.spec,
      key: () => new UntrackedValueChannel() as any,
    });
    const graph = ({ tools }) =>
      chain(
        { open: () => ({ key: 'hunter2' }), inner: createAgent({ model, tools }).graph },
        Secret,
      ).compile();
    const agent = agentOf(graph, {}, { tools: [draw], sessionStore: { ...inner, write } });
    await agent.invoke('go', ONE);
    await agent.invoke('And now?', ONE);
    expect(JSON.stringify(last()).includes(raw.toString('base64'))).toBe(true);
    expect(bodies.filter((body) => body.length > 50_000 || body.includes('hunter2'))).toHaveLength(0);
    expect(bodies.length).toBeGreaterThan(0);
  });

  it('does not grow the journal for a node that returns all messages again', async () => {
    const nodes = Object.fromEntries(['a', 'b'].map((name) => [name, ({ messages }) => ({ messages })]));
    const { agent, sizes } = measured(fromLangGraph(chain(nodes).compile()));
    await agent.invoke('x'.repeat(10_000));
    expect(sizes.map((size) => size > 10_000)).toEqual([false, true, false, false]);
  });

  it.each([
    [
      'middleware',
      (model, tools, stateSchema) =>
        createAgent({
          model,
          tools,
          middleware: [createMiddleware({ name: 'idle', stateSchema, afterModel: () => ({}) })],
        }),
    ],
    ['a Send', (llm, tools) => createReactAgent({ llm, tools, version: 'v2', stateSchema: State })],
  ])('has a large channel once in the journal, though %s passes it on', async (_, build) => {
    const { model } = await modelWith(replies(calls('refund'), calls('refund', 'ask'), { text: 'Done.' }));
    const refund = toolOf({ name: 'refund', run: ({ order }) => order === 'ask' && interrupt('Sure?') });
    const execute = fromLangGraph<any>(build(model, [refund], z.object({ order: z.string() })), {
      input: () => ({ order: 'x'.repeat(50_000) }),
      output: ({ order }) => `${order.length}`,
    });
    const { agent, sizes } = measured(execute);
    const task = testTask(agent);
    await task.send('go');
    expect((await task.send('yes')).text).toBe('50000');
    expect(sizes.filter((size) => size > 50_000)).toHaveLength(1);
  });
});

describe('what is stored', () => {
  const fields = (value) => new Codec().encode(value, 'A test');

  it('comes back with its classes', () => {
    const restored = new Codec().restore<typeof VALUES>(
      JSON.parse(JSON.stringify(new Codec().save(VALUES, 'A test'))),
    );
    const { messages, ...rest } = restored;
    expect({ ...rest, messages: VALUES.messages }).toEqual(VALUES);
    expect(rest.command.goto[0]).toBeInstanceOf(Send);
    expect(messages.map((each) => each.constructor)).toEqual([AIMessageChunk, ToolMessage, RemoveMessage]);
    expect(messages).toMatchObject([
      { tool_calls: [{ id: 'c' }] },
      { artifact: expect.any(Document) },
      { id: 'a' },
    ]);
  });

  it('has the edits to a message', () => {
    const edited = Object.assign(new AIMessage('Hi.'), { content: 'Bye.' });
    expect(new Codec().decode(fields(edited))).toMatchObject({ content: 'Bye.' });
  });

  it('names what it loses', async () => {
    const warnings = watchWarnings();
    class Cart {}
    await taskOf(chain({ node: () => ({ order: [new Cart(), () => {}] }) }, State).compile()).send('go');
    expect(warnings()).toMatch(
      /node returned holds an instance of Cart[^]*The channel order holds a function/,
    );
  });

  it('opens in format 1, and a later format is refused', async () => {
    expect(fields(new Codec().restore(recorded.values))).toEqual(fields(VALUES));
    expect(() => new Codec().restore({ format: 2, value: null })).toThrow('cannot read format 2');
    const execute = fromLangGraph(
      chain({ node: (state) => says(`${state.order} ${state.log} ${textsOf(state)}`) }, State).compile(),
    );
    const agent = agentWith({
      execute: (turn) =>
        turn.text === 'A1' ? turn.state.set('langgraph', recorded.state).then(() => 'ok') : execute(turn),
    });
    await agent.invoke('A1', ONE);
    expect((await agent.invoke('show', ONE)).text).toBe('A1 A1 A1|ok|show');
  });
});
