import { CreateTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { type Agent, defineAgent } from 'a2a-cdk/runtime';
import { scriptedModel, type ScriptStep, testTask } from 'a2a-cdk/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import orderStatus from '../../examples/order-status.ts';
import tenants from '../../examples/tenants.ts';
import webChat from '../../examples/web-chat/agent.ts';
import wordIndex from '../../examples/word-index.ts';
import { startEmulator } from '../rig/emulator.ts';
import { scratchFolder } from '../support/scratch.ts';

const as = (id: string) => ({ contextId: 'same', caller: { id, claims: {} } });
const echo: ScriptStep = ({ lastText }) => lastText;
const scripted = ({ options }: Agent, script: ScriptStep[]) =>
  defineAgent({ ...options, model: scriptedModel(script), workspaceDir: scratchFolder() });

it.each([
  ['A-1001', 'Order A-1001: shipped'],
  ['Where is order A-1001?', 'Order A-1001: shipped'],
  ['a-1002, (A-9) and A-1002 again', 'Order A-1002: processing\nOrder A-9: not found'],
  ['Is visa-1001 an order?', 'Send an order id, such as A-1001.'],
])('tells the status of the orders in "%s"', async (message, answer) => {
  expect(await orderStatus.invoke(message)).toMatchObject({ state: 'completed', text: answer });
});

it.each([
  ['It is a-1001, thanks.', /approve refund with {"order":"A-1001"}/],
  ['The blue one', /name the order/],
])("reads the web chat's order from the answer %j", async (answer, reply) => {
  const task = testTask(webChat);
  await task.send('I want a refund');
  expect((await task.send(answer)).text).toMatch(reply);
});

it('keeps notes apart for two callers who choose the same contextId', async () => {
  const emulator = await startEmulator();
  onTestFinished(() => emulator.close());
  vi.stubEnv('AWS_ENDPOINT_URL', emulator.url).stubEnv('NOTES_TABLE', 'notes');
  const client = new DynamoDBClient();
  await client.send(
    new CreateTableCommand({
      TableName: 'notes',
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: ['context', 'title'].map((AttributeName) => ({
        AttributeName,
        AttributeType: 'S',
      })),
      KeySchema: [
        { AttributeName: 'context', KeyType: 'HASH' },
        { AttributeName: 'title', KeyType: 'RANGE' },
      ],
    }),
  );
  await waitUntilTableExists({ client, minDelay: 0.05, maxWaitTime: 30 }, { TableName: 'notes' });
  const list = [{ tool: 'list_notes' }, echo];
  const agent = scripted((await import('../../examples/notes.ts')).default, [
    { tool: 'save_note', input: { title: 'word', text: 'plum' } },
    ...list,
    ...list,
  ]);
  expect((await agent.invoke('save', as('a'))).text).toBe('[{"title":"word","text":"plum"}]');
  expect((await agent.invoke('list', as('b'))).text).toBe('[]');
});

it('gives each context its own word index', async () => {
  const count = [{ tool: 'count_word', input: { file: 'attachments/a.txt', word: 'Plum' } }, echo];
  const agent = scripted(wordIndex, [...count, ...count]);
  const file = (text: string) => [{ raw: Buffer.from(text), filename: 'a.txt' }];
  expect((await agent.invoke(file('plum, pear, plum'), as('a'))).text).toBe('2');
  expect((await agent.invoke(file('one plum'), as('b'))).text).toBe('1');
});

it('builds each tenant its own agent', async () => {
  const refund = { tool: 'refund', input: { orderId: 'A-1' } };
  const agent = scripted(tenants, [
    refund,
    refund,
    ({ systemPrompt, lastText }) => `${systemPrompt} ${lastText}`,
  ]);
  expect((await agent.invoke('refund', as('wholesale'))).state).toBe('input-required');
  expect((await agent.invoke('refund', as('shopper'))).text).toBe(
    'You serve shoppers. There is no tool named refund.',
  );
});
