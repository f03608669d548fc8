import { DynamoDBClient, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, it, onTestFinished } from 'vitest';
import { createTable } from '../../../lambda/stores/aws/create-table.ts';
import { DynamoTaskStore } from '../../../lambda/stores/aws/dynamo-task-store.ts';
import { startEmulator } from '../../rig/emulator.ts';

it("neither lists nor overwrites a newer release's summary in DynamoDB", async () => {
  const emulator = await startEmulator();
  onTestFinished(() => emulator.close());
  const client = new DynamoDBClient({ endpoint: emulator.url });
  await createTable(client, 'tasks');
  const store = new DynamoTaskStore(client, 'tasks');
  const later = Date.now() + 60_000;
  const summary = {
    owner: 'o',
    context: 'c',
    state: 'TASK_STATE_WORKING' as const,
    updatedAt: 1,
    expiresAt: later,
  };
  for (const task of ['old', 'new']) await store.putSummary({ ...summary, task, position: 1 }, later);
  const Key = { pk: { S: 'summary#new' }, sk: { S: 'summary' } };
  const read = async () => (await client.send(new GetItemCommand({ TableName: 'tasks', Key }))).Item;
  const newer = { ...(await read()), format: { N: '2' } };
  await client.send(new PutItemCommand({ TableName: 'tasks', Item: newer }));

  await store.putSummary({ ...summary, task: 'new', position: 5 }, later);
  expect(await read()).toEqual(newer);
  const filter = { owner: 'o', now: 0 };
  expect((await store.listSummaries(filter, 10)).map(({ task }) => task)).toEqual(['old']);
  expect(await store.countSummaries(filter)).toBe(1);
});
