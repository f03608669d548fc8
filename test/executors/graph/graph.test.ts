import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent, GraphBuilder } from 'a2a-cdk/runtime';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { TurnStopped } from '../../../lambda/core/errors.ts';
import { echo, sdkServer } from '../../client/sdk-server.ts';
import { executing, relaying, served } from '../../support/served-agents.ts';

const says = (name, text = name) => executing(name, () => text);
const repeats = (name) => executing(name, (turn) => turn.text);

function graphOf(agents, edges = [], options?) {
  const builder = new GraphBuilder();
  for (const agent of agents) builder.addNode(agent);
  for (const edge of edges) builder.addEdge(...edge);
  return builder.build(options);
}

describe('building a graph', () => {
  it.each([
    ['', [], 'at least one node'],
    ['aa', [], "Two nodes have the id 'a'"],
    ['ab', ['ac'], "unknown node, 'c'"],
    ['a', ['aa'], 'cycle: a -> a'],
    ['abcd', ['ab', 'bc', 'cd', 'db'], 'cycle: b -> c -> d -> b'],
    ['a'.repeat(101), [], 'the limit is 100'],
  ])('refuses the nodes %j with the edges %j', (ids, edges, message) => {
    expect(() =>
      graphOf(
        ids.split('').map((id) => says(id)),
        edges,
      ),
    ).toThrow(message);
  });

  it('refuses arguments in the wrong order', () => {
    expect(() => new GraphBuilder().addNode('a', says('a'))).toThrow('addNode takes an agent');
  });

  it('refuses an agent in place of its id', () => {
    expect(() => new GraphBuilder().addEdge(says('a'), says('b'))).toThrow('addEdge takes the ids');
  });
});

describe('running a graph', () => {
  it('runs local and remote nodes at once, and gives the next node their results', async () => {
    const [localStarted, remoteStarted] = [Promise.withResolvers(), Promise.withResolvers()];
    const server = await sdkServer(async (text, say) => {
      remoteStarted.resolve();
      await localStarted.promise;
      echo(text, say);
    });
    const local = executing('local', async () => {
      localStarted.resolve();
      await remoteStarted.promise;
      return 'Fine';
    });
    const graph = graphOf(
      [local, new A2AAgent({ endpoint: server.url, name: 'remote' }), repeats('join')],
      [
        ['local', 'join'],
        ['remote', 'join'],
      ],
    );
    expect((await served(graph).invoke('Go')).text).toBe(
      'Go\nResult of local:\nFine\nResult of remote:\nYou said Go',
    );
  });

  it.each([
    ['refund', 'Result of billing:\nbilling'],
    ['parcel', 'Result of shipping:\nshipping'],
    ['weather', 'weather'],
  ])('takes the edges whose conditions hold for %j', async (question, ending) => {
    const graph = graphOf(
      [repeats('triage'), says('billing'), says('shipping'), repeats('reply')],
      [
        ['triage', 'billing', ({ text }) => text === 'refund'],
        ['triage', 'shipping', async ({ text }) => text === 'parcel'],
        ['billing', 'reply'],
        ['shipping', 'reply'],
      ],
    );
    expect((await graph.invoke(question)).text).toBe(question === ending ? ending : `${question}\n${ending}`);
  });

  it('fails with the reason of a node, after running what does not depend on it', async () => {
    const ran = [];
    const noting = (name) => executing(name, () => void ran.push(name));
    const broken = executing('broken', (turn) => turn.fail('No stock.'));
    const edges = [
      ['broken', 'after'],
      ['after', 'join'],
      ['beside', 'join'],
    ];
    const result = await graphOf([broken, noting('after'), noting('beside'), noting('join')], edges).invoke(
      'Go',
    );
    expect(result).toMatchObject({ state: 'failed', text: 'broken failed: No stock.' });
    expect(ran).toEqual(['beside']);
  });

  it('fails the node behind a condition that throws, and lets the other branches finish', async () => {
    const asking = served(executing('asking', (turn) => (turn.resumed ? 'Fine' : turn.askForInput('When?'))));
    const graph = graphOf(
      [asking, says('a', 'Not JSON'), says('b')],
      [['a', 'b', ({ text }) => JSON.parse(text)]],
    );
    const { taskId } = await graph.invoke('Go');
    expect(await graph.invoke('Now', { taskId })).toMatchObject({
      state: 'failed',
      text: 'The condition of a -> b threw an error.',
    });
    expect((await asking.listTasks()).tasks).toMatchObject([{ state: 'completed' }]);
  });

  it("keeps what a local node's code throws from the caller", async () => {
    const directReply = () => Promise.reject(new Error('password=PLUM'));
    const { state, text } = await graphOf([defineAgent({ ...says('a').options, directReply })]).invoke('Go');
    expect(state).toBe('failed');
    expect(text).not.toContain('PLUM');
  });

  it('asks the questions of two nodes one at a time, and gives each its own answer', async () => {
    const asking = (name) =>
      executing(name, (turn) => (turn.resumed ? turn.text : turn.askForInput(`${name}?`)));
    const graph = served(
      graphOf(
        [served(asking('when')), asking('where'), repeats('join')],
        [
          ['when', 'join'],
          ['where', 'join'],
        ],
      ),
    );
    const { taskId, text } = await graph.invoke('Book');
    expect(text).toBe('when?');
    expect((await graph.invoke('noon', { taskId })).text).toBe('where?');
    expect((await graph.invoke('Oslo', { taskId })).text).toBe(
      'Book\nResult of when:\nnoon\nResult of where:\nOslo',
    );
  });

  it('passes a cancel to a remote node', async () => {
    const remote = served(executing('remote', (turn) => turn.askForInput('When?')));
    const graph = served(graphOf([remote]));
    await graph.cancelTask((await graph.invoke('Go')).taskId);
    await expect.poll(async () => (await remote.listTasks()).tasks[0].state).toBe('canceled');
  });

  it('passes files on and to the caller, and names one that is too large to pass on', async () => {
    const file = (filename, size) => ({ raw: Buffer.alloc(size, 1), filename });
    const maker = executing('maker', (turn) => [...turn.parts, file('large.bin', 2 ** 20 + 1)]);
    const reader = executing('reader', (turn) =>
      turn.parts.map((part) => part.filename ?? part.text).join('|'),
    );
    const { text, artifacts } = await graphOf([maker, reader], [['maker', 'reader']]).invoke([
      file('small.bin', 3),
    ]);
    expect(text).toMatch(/\|small\.bin\|.*large\.bin went to the caller/);
    expect(artifacts.flatMap(({ parts }) => parts.flatMap(({ filename }) => filename ?? []))).toEqual([
      'small.bin',
      'large.bin',
    ]);
  });

  it('is a tool, and a node of another graph', async () => {
    const inner = graphOf([says('a'), says('b')], [], { name: 'inner' });
    expect((await relaying(graphOf([inner]).asTool()).invoke('Go')).text).toBe('a:\na\n\nb:\nb');
  });

  it("keeps each node's conversation within a context", async () => {
    const counter = executing('counter', async (turn) => {
      await turn.state.set('count', (turn.state.get('count') ?? 0) + 1);
      return String(turn.state.get('count'));
    });
    const graph = graphOf([served(counter), executing('local', counter.options.execute)]);
    const texts = [];
    for (const contextId of ['one', 'one', 'two']) texts.push((await graph.invoke('Go', { contextId })).text);
    expect(texts).toEqual([1, 2, 1].map((count) => `counter:\n${count}\n\nlocal:\n${count}`));
  });

  it('runs any graph in order and within its concurrency, and after an interruption repeats no finished node', async () => {
    const index = fc.integer({ min: 0, max: 7 });
    const property = fc.asyncProperty(
      fc.array(fc.tuple(index, index), { maxLength: 14 }),
      fc.integer({ min: 1, max: 4 }),
      index,
      async (pairs, concurrency, crashAt) => {
        const edges = pairs.filter(([from, to]) => from < to).map((pair) => pair.map(String));
        const stop = new AbortController();
        const started = [];
        const done = new Set();
        let [running, mostRunning] = [0, 0];
        const nodes = Array.from({ length: 8 }, (_, id) =>
          executing(String(id), async () => {
            started.push({ id: String(id), done: [...done] });
            mostRunning = Math.max(mostRunning, ++running);
            await new Promise((resolve) => setImmediate(resolve));
            running--;
            if (id === crashAt) stop.abort(new TurnStopped('interrupted'));
            done.add(String(id));
          }),
        );
        const graph = graphOf(nodes, edges, { concurrency });
        await expect(graph.invoke('Go', { messageId: 'm', signal: stop.signal })).rejects.toThrow(
          'interrupted',
        );
        expect((await graph.invoke('Go', { messageId: 'm' })).state).toBe('completed');

        expect(done.size).toBe(8);
        expect(mostRunning).toBeLessThanOrEqual(concurrency);
        expect(started.length).toBeLessThanOrEqual(8 + concurrency);
        for (const [from, to] of edges) {
          expect(started.find(({ id }) => id === to).done).toContain(from);
          expect(started.findLastIndex(({ id }) => id === from)).toBeLessThan(
            started.findIndex(({ id }) => id === to),
          );
        }
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 40 });
  });
});
