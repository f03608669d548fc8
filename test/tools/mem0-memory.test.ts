import { afterAll, expect, it, vi } from 'vitest';
import { mem0Memory } from '../../lambda/tools/mem0-memory.ts';
import { startBedrockMock } from '../rig/bedrock/bedrock-mock.ts';
import { toolContext } from './support/tool-context.ts';

const bedrock = await startBedrockMock();
vi.stubEnv('AWS_ENDPOINT_URL', bedrock.url);
afterAll(() => bedrock.close());

const memory = mem0Memory();
const store = (content: string) => ({ action: 'store', content });
const contents = (memories: any[]) => memories.map(({ content }) => content);

it('loses none of several parallel stores, ranks them by embedding, and pages', async () => {
  const { call } = toolContext();
  const facts = ['The dog is called Rex', 'Allergic to peanuts', 'Lives in Lisbon'];
  await Promise.all(facts.map((fact) => call(memory, store(fact))));
  const { memories } = await call(memory, { action: 'search', query: 'peanuts', limit: 2 });
  expect(memories).toMatchObject([{ content: facts[1], score: 0.577 }, { score: 0 }]);

  const first = await call(memory, { action: 'list', limit: 2 });
  const second = await call(memory, { action: 'list', offset: first.nextOffset });
  expect(contents([...first.memories, ...second.memories])).toEqual(facts.toReversed());
  expect(second.nextOffset).toBeUndefined();
});

it('keeps earlier wordings until the memory is deleted, and repeats change nothing', async () => {
  const { call, turn } = toolContext();
  const original = { ...store('Lives in Lisbon'), metadata: { topic: 'home' } };
  const { id } = await call(memory, original);
  expect((await call(memory, original)).id).toBe(id);
  await call(memory, { action: 'update', id, content: 'Moved to Oslo' });
  await call(memory, { action: 'update', id, content: 'Moved to Oslo' });
  expect(await call(memory, { action: 'get', id })).toMatchObject({
    content: 'Moved to Oslo',
    metadata: { topic: 'home' },
  });
  expect((await call(memory, { action: 'search', query: 'Oslo' })).memories).toMatchObject([
    { id, score: 0.577 },
  ]);
  expect(contents((await call(memory, { action: 'history', id })).history)).toEqual([
    'Lives in Lisbon',
    'Moved to Oslo',
  ]);

  await call(memory, { action: 'delete', id });
  expect(Buffer.from(await turn.workspace.read('mem0/memories.json')).toString()).not.toMatch(/Lisbon|Oslo/);
  for (const action of ['get', 'history', 'update', 'delete']) {
    await expect(call(memory, { action, id, content: 'x' })).rejects.toThrow(`no memory with the id "${id}"`);
  }
});

it.each([
  ['{"format":2}', 'has format 2'],
  ['{"format":1,"entr', 'is not JSON'],
  [
    JSON.stringify({ format: 1, entries: Array.from({ length: 2000 }, () => ({ current: {} })) }),
    '2000 memories, the limit',
  ],
])('leaves a file that it cannot add to as it is (%#)', async (file, problem) => {
  const { call, turn } = toolContext();
  await turn.workspace.write('mem0/memories.json', file);
  await expect(call(memory, store('One more'))).rejects.toThrow(problem);
  expect(Buffer.from(await turn.workspace.read('mem0/memories.json')).toString()).toBe(file);
});

it('refuses bad input before calling Titan', async () => {
  const { call } = toolContext();
  const before = bedrock.embeddings.length;
  await expect(call(memory, store('  '))).rejects.toThrow('content: Too small');
  await expect(call(memory, store('x'.repeat(4001)))).rejects.toThrow('4000');
  await expect(call(memory, { action: 'search' })).rejects.toThrow('search needs "query"');
  expect(bedrock.embeddings).toHaveLength(before);
});

it("uses the operator's store, and not the workspace", async () => {
  const { call, turn } = toolContext();
  const custom: any = {
    search: async (query, limit, { caller }) => [{ id: caller.id, content: query, score: limit }],
  };
  expect(await call(mem0Memory({ store: custom }), { action: 'search', query: 'tea' })).toEqual({
    memories: [{ id: 'alice', content: 'tea', score: 5 }],
  });
  expect(await turn.workspace.list()).toEqual([]);
  expect(() => mem0Memory({ store: custom, region: 'eu-west-1' })).toThrow('only to the default store');
});
