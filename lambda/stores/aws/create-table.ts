import { CreateTableCommand, type DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { TABLE_SCHEMA } from './table-schema.ts';

/** Creates the task table unless it exists, and waits until it can be used. */
export async function createTable(client: DynamoDBClient, TableName: string): Promise<void> {
  const { index } = TABLE_SCHEMA;
  const keysOf = ({ partitionKey, sortKey }: { partitionKey: string; sortKey: string }) => [
    { AttributeName: partitionKey, KeyType: 'HASH' as const },
    { AttributeName: sortKey, KeyType: 'RANGE' as const },
  ];
  await client
    .send(
      new CreateTableCommand({
        TableName,
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: keysOf(TABLE_SCHEMA),
        AttributeDefinitions: [...keysOf(TABLE_SCHEMA), ...keysOf(index)].map(({ AttributeName }) => ({
          AttributeName,
          AttributeType: 'S',
        })),
        GlobalSecondaryIndexes: [
          { IndexName: index.name, KeySchema: keysOf(index), Projection: { ProjectionType: 'ALL' } },
        ],
      }),
    )
    .catch((error: Error) => {
      if (error.name !== 'ResourceInUseException') throw error;
    });
  await waitUntilTableExists({ client, minDelay: 0.02, maxDelay: 1, maxWaitTime: 60 }, { TableName });
}
