import { ChangeMessageVisibilityCommand, SQSClient } from '@aws-sdk/client-sqs';
import middy from '@middy/core';
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import type { TaskService } from '../../tasks/operations.ts';
import { log } from '../../telemetry/log.ts';

export interface WorkerOptions {
  wake: TaskService['wake'];
  queueUrl: string;
  before(): Promise<void>;
  /** Resolves once the process may be frozen. */
  settle(): Promise<void>;
}

export type WorkerHandler = (event: SQSEvent, context: Context) => Promise<SQSBatchResponse>;

const FIRST_RETRY_SECONDS = 5;
const LONGEST_RETRY_SECONDS = 900;

/** Serves the wake-up queue. */
export function workerHandler(options: WorkerOptions): WorkerHandler {
  let sqs: SQSClient | undefined;

  /** Left alone, a failed message would stay hidden for longer than the function's whole timeout. */
  async function retrySoon({ receiptHandle, attributes }: SQSRecord): Promise<void> {
    const failures = Number(attributes.ApproximateReceiveCount);
    sqs ??= new SQSClient({ useQueueUrlAsEndpoint: false });
    await sqs.send(
      new ChangeMessageVisibilityCommand({
        QueueUrl: options.queueUrl,
        ReceiptHandle: receiptHandle,
        VisibilityTimeout: Math.min(FIRST_RETRY_SECONDS * 2 ** (failures - 1), LONGEST_RETRY_SECONDS),
      }),
      { abortSignal: AbortSignal.timeout(3_000) },
    );
  }

  async function work({ Records }: SQSEvent, context: Context): Promise<SQSBatchResponse> {
    const deadline = Date.now() + context.getRemainingTimeInMillis();
    const batchItemFailures = [];
    for (const record of Records) {
      try {
        await options.wake(record.body, { deadline });
      } catch (error) {
        log.error('A wake-up failed, and will be delivered again.', { error, messageId: record.messageId });
        batchItemFailures.push({ itemIdentifier: record.messageId });
        await retrySoon(record).catch((error) => log.warn('Could not bring the retry forward.', { error }));
      }
    }
    return { batchItemFailures };
  }

  return middy<SQSEvent, SQSBatchResponse>({ timeoutEarlyInMillis: 0 })
    .before(() => options.before())
    .after(() => options.settle())
    .onError(() => options.settle())
    .handler(work);
}
