import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { S3Client, type S3ClientConfig } from '@aws-sdk/client-s3';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { Backend } from '../../tasks/ports.ts';
import { DynamoPushStore } from './dynamo-push-store.ts';
import { DynamoTaskStore } from './dynamo-task-store.ts';
import { s3FileStore, s3SessionStore } from './s3-stores.ts';
import { sqsQueue } from './sqs-queue.ts';

export interface AwsBackendOptions {
  tableName: string;
  bucketName: string;
  queueUrl: string;
  /** @default 'a2a/contexts/' */
  sessionsPrefix?: string;
  /** An emulator's address. */
  endpoint?: string;
  region?: string;
  credentials?: S3ClientConfig['credentials'];
}

export function createAwsBackend(options: AwsBackendOptions): Backend {
  const {
    tableName,
    bucketName: bucket,
    queueUrl,
    sessionsPrefix = 'a2a/contexts/',
    endpoint,
    region,
    credentials,
  } = options;
  // The SDK has no time limit of its own, and one hung call would outlast a lease.
  const config = {
    endpoint,
    region,
    credentials,
    maxAttempts: 4,
    requestHandler: { connectionTimeout: 3000, socketTimeout: 5000 },
  };
  const dynamo = new DynamoDBClient(config);
  const s3 = new S3Client({ ...config, forcePathStyle: endpoint !== undefined });
  return {
    tasks: new DynamoTaskStore(dynamo, tableName),
    pushConfigs: new DynamoPushStore(dynamo, tableName),
    sessions: s3SessionStore({ client: s3, bucket, prefix: sessionsPrefix }),
    files: s3FileStore({ client: s3, bucket, prefix: 'a2a/tasks/' }),
    queue: sqsQueue(new SQSClient({ ...config, useQueueUrlAsEndpoint: false }), queueUrl),
  };
}
