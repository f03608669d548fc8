import { createHash } from 'node:crypto';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { type BucketLocationConstraint, CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { CreateQueueCommand, SQSClient } from '@aws-sdk/client-sqs';
import type { AwsStores } from '../../lambda/stores/aws/aws-stores.ts';
import { createTable } from '../../lambda/stores/aws/create-table.ts';
import { CliError, messageOf } from '../exit.ts';

/** Creates an agent's table, bucket and queue in an emulator, unless they exist. Processes may race to do so. */
export async function prepareEmulator(endpoint: string, agentName: string): Promise<AwsStores> {
  // Each agent has its own, or one would take another's wake-ups.
  const name = `a2a-${createHash('sha256').update(agentName).digest('hex').slice(0, 12)}`;
  const region = process.env.AWS_REGION || 'us-west-2';
  // The user's own credentials are for Bedrock, and an emulator needs none.
  const config = { endpoint, region, credentials: { accessKeyId: 'test', secretAccessKey: 'test' } };
  const dynamo = new DynamoDBClient(config);
  const s3 = new S3Client({ ...config, forcePathStyle: true });
  const sqs = new SQSClient({ ...config, useQueueUrlAsEndpoint: false });

  const createBucket = new CreateBucketCommand({
    Bucket: name,
    CreateBucketConfiguration:
      region === 'us-east-1' ? undefined : { LocationConstraint: region as BucketLocationConstraint },
  });
  const explain = (what: string) => (cause: Error) => {
    throw new CliError(
      `Could not create the ${what} at ${endpoint}: ${messageOf(cause)}. --aws-endpoint needs a running emulator of DynamoDB, S3 and SQS.`,
      { cause },
    );
  };
  try {
    const [{ QueueUrl = '' }] = await Promise.all([
      sqs.send(new CreateQueueCommand({ QueueName: name })).catch(explain('queue')),
      createTable(dynamo, name).catch(explain('table')),
      s3.send(createBucket).catch((error: Error) => {
        if (!/^BucketAlready(OwnedByYou|Exists)$/.test(error.name)) explain('bucket')(error);
      }),
    ]);
    return { tableName: name, bucketName: name, queueUrl: QueueUrl, ...config };
  } finally {
    for (const client of [dynamo, s3, sqs]) client.destroy();
  }
}
