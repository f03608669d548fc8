import { defineAgent, GraphBuilder, type Turn } from 'a2a-cdk/runtime';
import { expect, it } from 'vitest';
import { memoryService, memoryStores } from '../../support/memory-backend.ts';

const child = defineAgent({ name: 'child', description: 'Greets.', execute: () => 'Hello.' });

/** Serves one message, and lists the calls that reach the stores. */
async function storeCallsOf(agent, calls: string[] = []) {
  const stores = { ...memoryStores(), queue: { send: async () => {} } };
  const counted = Object.entries(stores).map(([name, store]) => [
    name,
    new Proxy(store, {
      get:
        (target, method) =>
        (...args) => (calls.push(name), target[method](...args)),
    }),
  ]);
  const { service } = memoryService(agent, { backend: Object.fromEntries(counted) });
  const message = { messageId: '1', role: 'ROLE_USER' as const, parts: [{ text: 'Hi' }] };
  await service.sendMessage({ message }, { caller: { id: 'caller', claims: {} } });
  await service.idle();
  return calls;
}

it("makes 4 store calls for a sub-agent's turn, where a task makes 10", async () => {
  const execute = async (parent: Turn) => (await child.invoke('Hi', { parent, messageId: '1' })).text;
  const asTask = await storeCallsOf(child);
  const withSubAgent = await storeCallsOf(defineAgent({ name: 'parent', description: 'Asks.', execute }));
  expect([asTask.length, withSubAgent.length - asTask.length]).toEqual([10, 4]);
});

it("runs a graph whose options were copied, or whose execute the user's own code wraps", async () => {
  const { options } = new GraphBuilder().addNode(child).build();
  const copied = defineAgent({ ...options, name: 'copied' });
  const wrapped = defineAgent({
    ...options,
    execute: async (turn) => [{ text: 'First:' }, ...((await options.execute!(turn)) as [])],
  });
  expect([(await copied.invoke('Hi')).text, (await wrapped.invoke('Hi')).text]).toEqual([
    'Hello.',
    'First:\nHello.',
  ]);
});
