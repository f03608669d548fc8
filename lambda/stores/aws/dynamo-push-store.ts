import { DeleteItemCommand, type DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { PushStore, VersionedRecord } from '../../tasks/ports.ts';
import { DynamoTable, itemKey, versionedOf } from './dynamo-table.ts';

const partition = (task: string): string => `push#${task}`;

export class DynamoPushStore implements PushStore {
  readonly #table: DynamoTable;

  constructor(client: DynamoDBClient, tableName: string) {
    this.#table = new DynamoTable(client, tableName);
  }

  async list(task: string): Promise<VersionedRecord[]> {
    return (await this.#table.itemsFrom(partition(task), '0')).map(versionedOf);
  }

  write(
    task: string,
    key: string,
    record: VersionedRecord,
    expected: string | undefined,
    deleteAfter: number,
  ): Promise<boolean> {
    return this.#table.putVersioned(itemKey(partition(task), key), record, expected, deleteAfter);
  }

  async delete(task: string, key: string): Promise<void> {
    const { client, name } = this.#table;
    await client.send(new DeleteItemCommand({ TableName: name, Key: itemKey(partition(task), key) }));
  }
}
