import { A2AAgent } from 'a2a-cdk/client';
import { GraphBuilder } from 'a2a-cdk/runtime';
import { stubConnection, testTask } from 'a2a-cdk/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { systemClock } from '../../lambda/core/clock.ts';
import { executing, relaying } from '../support/served-agents.ts';

// Made before any stub, as in an agent's module.
const orders = A2AAgent.connected('orders');
const durableOrders = A2AAgent.connected('orders', { durable: true });

async function stub(target, name = 'orders') {
  const made = await stubConnection(name, typeof target === 'function' ? executing('stub', target) : target);
  onTestFinished(made.close);
  return made;
}

describe.each([
  ['a tool', () => relaying(orders.asTool())],
  ['a durable tool', () => relaying(durableOrders.asTool())],
  ['a graph', () => new GraphBuilder().addNode(orders).build()],
])('behind %s', (_, caller) => {
  it('asks its question and gets the answer', async () => {
    await stub((turn) => (turn.resumed ? `${turn.text} has shipped.` : turn.askForInput('Which order?')));
    const agent = caller();
    const asked = await agent.invoke('Where is it?');
    expect(asked).toMatchObject({ state: 'input-required', text: 'Which order?' });
    expect((await agent.invoke('A-1', { taskId: asked.taskId })).text).toContain('A-1 has shipped.');
  });

  it('is canceled with its caller', async () => {
    const cancel = new AbortController();
    await stub(({ signal }) => {
      cancel.abort(new Error('Enough.'));
      return new Promise((resolve) => signal.addEventListener('abort', () => resolve('Stopped.')));
    });
    await expect(caller().invoke('Go', { signal: cancel.signal })).rejects.toThrow('Enough.');
    await expect.poll(async () => (await orders.listTasks()).tasks).toMatchObject([{ state: 'canceled' }]);
  });
});

it('is waited for by a durable call, which sends its message once', async () => {
  const report = Promise.withResolvers<string>();
  const execute = vi.fn(() => report.promise);
  await stub(execute);
  // Ends the seconds for which the client listens before it waits.
  const after = systemClock.after.bind(systemClock);
  const hurried = vi
    .spyOn(systemClock, 'after')
    .mockImplementation((ms, act) => after(ms === 3000 ? 0 : ms, act));
  onTestFinished(() => hurried.mockRestore());
  const task = testTask(
    executing('reports', async (parent) => (await durableOrders.invoke('Go', { parent })).text),
  );

  expect((await task.send('Go')).state).toBe('working');
  report.resolve('The report');
  await expect.poll(() => task.skip()).toMatchObject({ state: 'completed', text: 'The report' });
  expect(execute).toHaveBeenCalledOnce();
});

it('gives way to a newer stub, and is undone in any order', async () => {
  const other = await stub(
    executing('second', () => 'Hi'),
    'other',
  );
  const answering = async () => (await orders.getCard()).name;
  const first = await stub(executing('first', () => 'Hi'));
  expect(await answering()).toBe('first');
  const byUrl = await stub(other.url);
  expect(await answering()).toBe('second');
  await byUrl.close();
  expect(await answering()).toBe('first');

  const again = await stub(other.url);
  await first.close();
  expect(await answering()).toBe('second');
  await again.close();
  await expect(answering()).rejects.toThrow("No connection is named 'orders'");
  await expect(fetch(first.url)).rejects.toThrow('fetch failed');
});

it("leaves the real connection's credential, fetch and keys unused, and then puts it back", async () => {
  const connection = { url: 'https://orders.invalid/', auth: { type: 'apiKey', value: 'secret' } };
  vi.stubEnv('A2A_CONNECTIONS', JSON.stringify({ orders: connection }));
  onTestFinished(() => void vi.unstubAllEnvs());
  const ownFetch = vi.fn(async (_url, _init) => new Response('', { status: 401 }));
  const globalFetch = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => globalFetch.mockRestore());
  const client = A2AAgent.connected('orders', {
    fetch: ownFetch,
    cardKeys: { keys: [] },
    transport: { binding: 'HTTP+JSON' },
  });

  const { url, close } = await stub(() => 'Stubbed');
  expect((await client.invoke('Go')).text).toBe('Stubbed');
  const [sentTo, { headers }] = globalFetch.mock.lastCall as any;
  expect([sentTo, headers.get('x-api-key'), ownFetch.mock.calls]).toEqual([`${url}message:stream`, null, []]);

  await close();
  await expect(client.invoke('Go')).rejects.toThrow('orders.invalid answered HTTP 401');
  expect(ownFetch.mock.lastCall![1].headers.get('x-api-key')).toBe('secret');
});

it.each([
  ['', 'http://127.0.0.1:9/', 'takes the name'],
  ['orders', 'localhost:9000', 'or a URL'],
  ['orders', { name: 'orders' }, 'made by defineAgent()'],
])('refuses %j with %j', async (name, target: any, message) => {
  await expect(stubConnection(name, target)).rejects.toThrow(message);
});
