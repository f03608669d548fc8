import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent, tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { agentTool } from '../../../lambda/agent/tools/agent-tool.ts';
import { TurnStopped } from '../../../lambda/core/errors.ts';
import { echo, sdkServer } from '../../client/sdk-server.ts';
import { executing, relaying, served } from '../../support/served-agents.ts';

const remoteTool = (server, options = {}) =>
  new A2AAgent({ endpoint: server.url, name: 'helper', ...options }).asTool();

describe('an agent as a tool', () => {
  it('is described by its card', async () => {
    const server = await sdkServer(echo);
    const helper = new A2AAgent({ endpoint: server.url }).asTool();
    const agent = relaying(helper, { strictToolPolicy: true });
    expect(server.requests).toEqual([]);
    expect((await agent.invoke('Hi')).text).toBe('You said Hi');
    expect(agent.options.model.requests[0].tools).toContainEqual({
      name: `127_0_0_1_${new URL(server.url).port}`,
      description: 'Knows about orders.\n- Find: Finds an order.',
      inputSchema: expect.objectContaining({ required: ['message'] }),
    });
  });

  it("cuts a card's long description before an emoji, not within it", async () => {
    const server = await sdkServer(echo);
    server.card.description = `${'a'.repeat(3999)}📦`;
    const agent = relaying(remoteTool(server));
    await agent.invoke('Hi');
    expect(agent.options.model.requests[0].tools[0].description).toBe('a'.repeat(3999));
  });

  it('tells the model when the agent cannot be used or has failed', async () => {
    const server = await sdkServer((_, say) => {
      say.start();
      say.status('rejected', 'Not my job.');
    });
    const agent = relaying(remoteTool(server));
    server.intercept = (_request, response) => response.sendStatus(404);
    expect((await agent.invoke('Hi')).text).toContain('has no agent card');
    server.intercept = (_request, _response, next) => next();
    expect((await agent.invoke('Hi')).text).toBe('helper rejected the request: Not my job.');
  });

  it('keeps one remote context for each context and caller, also for two calls at once', async () => {
    const server = await sdkServer(echo);
    const calls = ['a', 'b'].map((message) => ({ tool: 'helper', input: { message } }));
    const model = scriptedModel(({ lastText }) => (lastText === 'Go' ? { calls } : 'Done'));
    const agent = relaying(remoteTool(server), { model });
    for (const [contextId, id] of [
      ['one', 'ann'],
      ['one', 'ann'],
      ['two', 'ann'],
      ['one', 'bob'],
    ]) {
      await agent.invoke('Go', { contextId, caller: { id, claims: {} } });
    }
    const contexts = server.received.map(({ contextId }) => contextId);
    expect(contexts.map((id) => contexts.indexOf(id))).toEqual([0, 0, 0, 0, 4, 4, 6, 6]);
  });

  it.each([
    ['askForInput', 'input-required'],
    ['askForCredentials', 'auth-required'],
  ])('passes %s up a chain of remote and local agents, and the answer down', async (ask, state) => {
    const last = served(
      executing('last', (turn) => (turn.resumed ? `Booked for ${turn.text}` : turn[ask]('When?'))),
    );
    const first = served(relaying(relaying(last.asTool()).asTool()));
    const paused = await first.invoke('Book it');
    expect(paused).toMatchObject({ state, text: 'When?' });
    expect((await first.invoke('noon', { taskId: paused.taskId })).text).toBe('Booked for noon');
    expect((await last.listTasks()).totalSize).toBe(1);
  });

  it('passes an approval up, and its decision down', async () => {
    const refunds = [];
    const input = z.object({ message: z.string() });
    const run = ({ message }) => `Refund ${refunds.push(message)} made`;
    const last = served(
      relaying(tool({ name: 'refund', description: 'Refunds.', input, needsApproval: true, run })),
    );
    const first = served(relaying(last.asTool()));
    const { taskId, parts } = await first.invoke('A-1');
    const [{ id, tool: name }] = parts.find(({ data }) => data).data.approvals;
    expect(name).toBe('refund');
    const decide = (approval) =>
      first.invoke([{ data: { approvals: [{ id: approval, approved: true }] } }], { taskId });
    expect((await decide('another')).state).toBe('input-required');
    expect((await decide(id)).text).toBe('Refund 1 made');
  });

  it('takes up a remote task that got its credentials out of band', async () => {
    const last = served(
      executing('last', (turn) => (turn.resumed ? 'Signed in' : turn.askForCredentials('Sign in'))),
    );
    const first = served(relaying(last.asTool()));
    const { taskId } = await first.invoke('Go');
    await last.invoke('from the login page', { taskId: (await last.listTasks()).tasks[0].taskId });
    expect((await first.invoke('I have', { taskId })).text).toBe('Signed in');
  });

  it.each([
    [
      'running',
      'remote',
      (turn) => new Promise((resolve) => turn.signal.addEventListener('abort', () => resolve())),
    ],
    [
      'running',
      'local',
      (turn) => new Promise((resolve) => turn.signal.addEventListener('abort', () => resolve())),
    ],
    ['paused', 'remote', (turn) => turn.askForInput('When?')],
    ['paused', 'local', (turn) => turn.askForInput('When?')],
  ])('passes a cancel down to a %s task through a %s agent', async (phase, middle, execute) => {
    const last = served(executing('last', execute));
    const between = relaying(last.asTool());
    const first = served(relaying((middle === 'local' ? between : served(between)).asTool()));
    const call = first.invoke('Go');
    const states = async () => (await last.listTasks()).tasks.map(({ state }) => state);
    if (phase === 'paused') await call;
    await expect.poll(states).toHaveLength(1);
    await first.cancelTask((await first.listTasks()).tasks[0].taskId);
    await call;
    await expect.poll(states).toEqual(['canceled']);
  });

  it.each(['interrupted', 'handover'])(
    'leaves the remote task alive when the turn is %s, and reattaches',
    async (kind) => {
      const finish = Promise.withResolvers();
      const server = await sdkServer(async (_, say) => {
        say.start();
        say.status('working', 'Packing');
        await finish.promise;
        say.status('completed', 'Shipped');
      });
      const agent = relaying(remoteTool(server));
      const stop = new AbortController();
      const firstRun = async () => {
        for await (const { text } of agent.stream('Ship', { messageId: 'm', signal: stop.signal })) {
          if (text === 'Packing') stop.abort(new TurnStopped(kind));
        }
      };
      await expect(firstRun()).rejects.toMatchObject({ kind });
      finish.resolve();
      expect((await agent.invoke('Ship', { messageId: 'm' })).text).toBe('Shipped');
      expect(server).toMatchObject({ received: [{ text: 'Ship' }], canceled: [] });
    },
  );

  it('passes progress on in order, and drops the oldest when it comes faster than it can be stored', async () => {
    const steps = Array.from({ length: 200 }, (_, index) => `${index}`);
    const chatty = {
      name: 'chatty',
      async *stream() {
        for (const text of steps) yield { type: 'status', state: 'working', text };
        yield { type: 'result', result: { state: 'completed', parts: [{ text: 'Done' }], artifacts: [] } };
      },
    };
    const events = await Array.fromAsync(served(relaying(agentTool(chatty))).stream('Go'));
    const passed = events.flatMap(({ state, text }) => (state === 'working' && text) || []);
    expect(passed).toEqual(steps.filter((step) => passed.includes(step)));
    expect(passed.slice(-5)).toEqual(steps.slice(-5));
    expect(passed.length).toBeLessThan(100);
    expect(events.at(-1).result.text).toBe('Done');
  });

  it('cancels a remote task that outlasts the timeout', async () => {
    const server = await sdkServer((_, say) => new Promise(() => say.start()));
    expect((await relaying(remoteTool(server, { timeout: 1 })).invoke('Go')).text).toContain(
      'no result within 1 seconds',
    );
    expect(server.canceled).toHaveLength(1);
  });

  it.each(['remote', 'local'])(
    'brings the files of a %s agent to the caller and the model, once each',
    async (where) => {
      const file = (filename) => ({
        raw: Buffer.from(`total\n${filename}`),
        filename,
        mediaType: 'text/csv',
      });
      const maker = executing('maker', async (turn) => {
        await turn.publish({ parts: [file(turn.resumed ? 'final.csv' : 'draft.csv')] });
        return turn.resumed ? [{ text: 'Made' }, { data: { rows: 1 } }] : turn.askForInput('Good?');
      });
      const first = served(relaying((where === 'local' ? maker : served(maker)).asTool()));
      const { text, artifacts } = await first.invoke('Yes', {
        taskId: (await first.invoke('Make it')).taskId,
      });
      expect(artifacts.flatMap(({ parts }) => parts).filter(({ raw }) => raw)).toEqual([
        file('draft.csv'),
        file('final.csv'),
      ]);
      for (const seen of ['Made', '{"rows":1}', 'total\nfinal.csv']) expect(text).toContain(seen);
    },
  );

  it.each([true, false])(
    'copies a file behind a signed link only if it may fetch it (%s)',
    async (allowLoopback) => {
      const files = await sdkServer(echo);
      files.intercept = (_request, response) => response.type('text/plain').send('Kept');
      const url = `${files.origin}/report?X-Amz-Signature=abc`;
      const maker = served(executing('maker', () => [{ url, filename: 'report.txt' }]));
      const { artifacts } = await relaying(maker.asTool(), { outbound: { allowLoopback } }).invoke('Go');
      expect(artifacts[0].parts).toMatchObject([
        { filename: 'report.txt', ...(allowLoopback ? { raw: Buffer.from('Kept') } : { url }) },
      ]);
    },
  );

  it.each([
    [undefined, 'completed'],
    [{ allowedHosts: ['files.example.com'] }, 'rejected'],
    [{ allowLoopback: false }, 'rejected'],
  ])(
    "holds a local agent to its own outbound policy as well as its parent's (%j)",
    async (outbound, state) => {
      const files = await sdkServer(echo);
      files.intercept = (_request, response) => response.type('text/plain').send('Kept');
      const reader = defineAgent({
        name: 'reader',
        description: 'Reads.',
        model: scriptedModel(['Read']),
        outbound,
      });
      const parent = defineAgent({
        name: 'parent',
        description: 'Passes a link on.',
        outbound: { allowLoopback: true },
        execute: async (turn) =>
          (await reader.invoke([{ url: `${files.origin}/a.txt` }], { parent: turn })).state,
      });
      expect((await parent.invoke('Go')).text).toBe(state);
    },
  );

  it('cuts a loop of agents at a depth of 8', async () => {
    const itself = new A2AAgent({
      endpoint: 'https://agent.invalid',
      name: 'itself',
      fetch: (...request) => loop.fetch(...request),
    });
    const loop = served(relaying(itself.asTool()));
    expect((await loop.invoke('Go')).text).toContain('Agents may call agents 8 deep');
    expect((await loop.listTasks()).totalSize).toBe(9);
  });

  it('is listed at GET /v1/agents, also from behind a local agent and when it is down', async () => {
    const [up, down] = [await sdkServer(echo), await sdkServer(echo)];
    down.intercept = (_request, response) => response.sendStatus(404);
    const tools = [
      relaying(remoteTool(up)).asTool(),
      new A2AAgent({ endpoint: `${down.url}?key=secret`, name: 'down' }).asTool(),
    ];
    const hub = served(defineAgent({ name: 'hub', description: 'A hub.', tools }));
    expect((await (await hub.fetch('https://agent.invalid/v1/agents')).json()).agents).toEqual([
      { name: 'helper', description: 'Knows about orders.', url: up.url },
      { name: 'down', description: '', url: down.url },
    ]);
  });
});
