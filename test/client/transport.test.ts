import { A2AAgent } from 'a2a-cdk/client';
import { GraphBuilder } from 'a2a-cdk/runtime';
import { describe, expect, it, vi } from 'vitest';
import { agentWith } from '../support/agents.ts';
import { relaying, served } from '../support/served-agents.ts';

// Polls follow each other at once.
vi.mock('node:timers/promises', async (original) => {
  const timers = await original<typeof import('node:timers/promises')>();
  return { ...timers, setTimeout: (_ms, value, options) => timers.setTimeout(1, value, options) };
});

const sees = ({ acceptedOutputModes, referencedTasks }) =>
  JSON.stringify([acceptedOutputModes, referencedTasks.map(({ text }) => text)]);

/** `calls` holds each JSON-RPC method, or REST path with no id. `intercept` may answer in the server's place. */
function remote(clientOptions, agentOptions = {}, intercept = (_call): Response | void => {}) {
  const server = served(agentWith({ execute: sees, ...agentOptions }));
  const calls: string[] = [];
  const fetch = async (url, init) => {
    const path = new URL(url).pathname.replace(/(?<=tasks\/)[^:]+/, 'ID');
    const call = path === '/' ? JSON.parse(init.body).method : path;
    if (path.includes('well-known')) return server.fetch(url, init);
    calls.push(call);
    return intercept(call) ?? server.fetch(url, init);
  };
  const options = { endpoint: 'https://agent.invalid', name: 'remote', fetch, ...clientOptions };
  return { agent: new A2AAgent(options), calls, server };
}

const noSuchMethod = () => Response.json({ jsonrpc: '2.0', id: 1, error: { code: -32601, message: 'No.' } });

/** A task that runs until the client has made one of its calls this many times. */
async function watched(transport, [awaited, times], intercept = (_call): Response | void => {}) {
  const done = Promise.withResolvers<string>();
  const { agent, calls, server } = remote({ transport }, { execute: () => done.promise }, (call) => {
    if (calls.filter((each) => each === awaited).length === times) done.resolve('Done');
    return intercept(call);
  });
  let taskId;
  for await ({ taskId } of server.stream('Go')) break;
  const events = await Array.fromAsync(agent.watchTask(taskId)).finally(() => done.resolve('Done'));
  return { text: events.at(-1).result.text, calls: [...new Set(calls)] };
}

describe('transport', () => {
  it.each([
    [{}, ['SendStreamingMessage']],
    [{ streaming: false }, ['SendMessage', 'GetTask']],
    [{ binding: 'HTTP+JSON', streaming: true }, ['/message:stream']],
    [{ binding: 'HTTP+JSON', streaming: false }, ['/message:send', '/tasks/ID']],
  ])('%j sends by %j', async (transport, expected) => {
    const { agent, calls } = remote({ transport });
    expect((await agent.invoke('Go')).state).toBe('completed');
    expect([...new Set(calls)]).toEqual(expected);
  });

  it('prefers the chosen binding to the first on the card', async () => {
    const { agent, calls } = remote(
      { transport: { binding: 'JSONRPC' } },
      { bindings: ['HTTP+JSON', 'JSONRPC'] },
    );
    await agent.invoke('Go');
    expect(calls).toEqual(['SendStreamingMessage']);
  });

  it.each([
    [{ streaming: false }, ['GetTask', 3], ['GetTask']],
    [
      { binding: 'HTTP+JSON', streaming: true },
      ['/tasks/ID:subscribe', 1],
      ['/tasks/ID', '/tasks/ID:subscribe'],
    ],
  ])('%j follows a running task', async (transport, until, calls) => {
    expect(await watched(transport, until)).toEqual({ text: 'Done', calls });
  });

  it.each([
    [{ binding: 'HTTP+JSON' }, { bindings: ['JSONRPC'] }, /binding is HTTP\+JSON.*it offers: JSONRPC 1\.0\)/],
    [{ streaming: true }, { capabilities: { streaming: false } }, /streaming is true.*it offers: polling/],
  ])('%j names what a card with %j offers instead', async (transport, card, message) => {
    const { agent, calls } = remote({ transport }, card);
    const error = { code: 'invalid-card', message: expect.stringMatching(message) };
    await expect(agent.invoke('Go')).rejects.toMatchObject(error);
    expect(calls).toEqual([]);
  });

  it('sends no other way when it must stream and the server cannot', async () => {
    const { agent, calls } = remote({ transport: { streaming: true } }, {}, noSuchMethod);
    await expect(agent.invoke('Go')).rejects.toMatchObject({ code: 'refused' });
    expect(calls).toEqual(['SendStreamingMessage']);
  });

  it('polls in place of a refused subscription, unless it must stream', async () => {
    const refuse = (call) => (call === 'SubscribeToTask' ? noSuchMethod() : undefined);
    expect((await watched({}, ['GetTask', 4], refuse)).text).toBe('Done');
    await expect(watched({ streaming: true }, ['GetTask', 4], refuse)).rejects.toMatchObject({
      code: 'refused',
    });
  });

  it.each([
    [{ transport: 'polling' }, 'transport is an object'],
    [{ transport: { binding: 'GRPC' } }, `'JSONRPC' or 'HTTP+JSON', not "GRPC"`],
    [{ transport: { streaming: 'false' } }, 'true or false'],
    [{ transport: { stream: false } }, 'no option stream'],
    [{ defaults: { referenceTaskIds: ['a'] } }, 'no option referenceTaskIds'],
    [{ defaults: { acceptedOutputModes: 'text/plain' } }, 'must be a list'],
  ])('refuses %j when the client is made', (options: any, message) => {
    expect(() => A2AAgent.connected('orders', options)).toThrow(message);
  });
});

describe.each([false, true])('with durable: %s, the choices and defaults hold', (durable) => {
  it.each([
    ['as a tool', (agent) => relaying(agent.asTool())],
    ['in a graph', (agent) => new GraphBuilder().addNode(agent).build()],
    [
      'in execute',
      (agent) => agentWith({ execute: async (parent) => (await agent.invoke('Go', { parent })).text }),
    ],
  ])('%s', async (_, around) => {
    const transport = { binding: 'HTTP+JSON', streaming: false };
    const { agent, calls } = remote({ durable, transport, defaults: { acceptedOutputModes: ['image/*'] } });
    expect((await around(agent).invoke('Go')).text).toContain('[["image/*"],[]]');
    expect([...new Set(calls)]).toEqual(['/message:send', '/tasks/ID']);
  });
});

describe('acceptedOutputModes and referenceTaskIds', () => {
  it.each(['JSONRPC', 'HTTP+JSON'])('reach the turn by %s, in place of the default', async (binding) => {
    const { agent } = remote({ transport: { binding }, defaults: { acceptedOutputModes: ['image/*'] } });
    const first = await agent.invoke('Go', { acceptedOutputModes: [] });
    const options = {
      acceptedOutputModes: ['text', 'text/csv; header=present'],
      referenceTaskIds: [first.taskId!],
    };
    expect(JSON.parse((await agent.invoke('Go', options)).text)).toEqual([
      options.acceptedOutputModes,
      ['[[],[]]'],
    ]);
  });

  it("are refused where v0.3's HTTP+JSON would drop the references", async () => {
    const card = { name: 'old', url: 'https://agent.invalid/', preferredTransport: 'HTTP+JSON', skills: [] };
    const fetch = vi.fn(async () => Response.json(card));
    const agent = new A2AAgent({ endpoint: card.url, fetch });
    await expect(agent.invoke('Go', { referenceTaskIds: ['a'] })).rejects.toThrow(
      'referenceTaskIds cannot be sent',
    );
    expect(fetch).toHaveBeenCalledOnce();
  });

  it('are honoured or refused by a local agent', async () => {
    const agent = agentWith({ execute: sees });
    const { text } = await agent.invoke('Go', { acceptedOutputModes: ['image/png'], referenceTaskIds: [] });
    expect(text).toBe('[["image/png"],[]]');
    await expect(agent.invoke('Go', { referenceTaskIds: ['a'] })).rejects.toThrow(
      'no tasks for referenceTaskIds',
    );
  });

  it.each([
    [{ acceptedOutputModes: 'text/plain' }, 'acceptedOutputModes must be a list'],
    [{ acceptedOutputModes: ['text/plain', 'text/csv, image/png'] }, 'item 1'],
    [{ referenceTaskIds: [undefined] }, 'referenceTaskIds must be a list of task ids, and item 0'],
    [{ state: 'completed', referenceTaskIds: [''] }, 'item 0'],
  ])('are checked: %j', async (options: any, message) => {
    for (const agent of [agentWith({ execute: sees }), remote({}).agent])
      await expect(agent.invoke('Go', options)).rejects.toThrow(message);
  });
});
