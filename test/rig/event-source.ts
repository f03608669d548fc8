import type { LambdaFunction } from './lambda-function.ts';
import type { SqsCall } from './services/s3-and-sqs.ts';
import { REGION, type Resource } from './template.ts';

export interface EventSource {
  readonly queue: Resource;
  readonly target: LambdaFunction;
  /** The most invocations at once. 0 pauses the source. @default the mapping's maximum */
  setConcurrency(limit: number): void;
  /** Messages that are ready, delayed or being handled. */
  backlog(): Promise<number>;
  /** Calls SQS about this queue, past the functions' records and policies. */
  call(operation: string, input: object): Promise<any>;
  close(): Promise<void>;
}

/** Polls a queue for a function. A message that fails returns after the queue's visibility timeout. */
export function startEventSource(
  mapping: Resource,
  queue: Resource,
  target: LambdaFunction,
  sqs: SqsCall,
): EventSource {
  const { BatchSize = 10, ScalingConfig, FunctionResponseTypes = [], EventSourceArn } = mapping.properties;
  const QueueUrl = `http://127.0.0.1/${queue.arn.split(':').slice(4).join('/')}`;
  const closing = new AbortController();
  const active = new Set<Promise<void>>();
  let concurrency = ScalingConfig?.MaximumConcurrency ?? 1000;
  let change = Promise.withResolvers<void>();

  async function deliver(messages: any[]): Promise<void> {
    const Records = messages.map((message) => ({
      messageId: message.MessageId,
      receiptHandle: message.ReceiptHandle,
      body: message.Body,
      md5OfBody: message.MD5OfBody,
      attributes: message.Attributes,
      messageAttributes: Object.fromEntries(
        Object.entries<any>(message.MessageAttributes ?? {}).map(([name, { DataType, StringValue }]) => [
          name,
          { dataType: DataType, stringValue: StringValue },
        ]),
      ),
      eventSource: 'aws:sqs',
      eventSourceARN: EventSourceArn,
      awsRegion: REGION,
    }));
    const { payload, failed } = await target.call(JSON.stringify({ Records }));
    if (failed) return;
    const reported =
      FunctionResponseTypes.includes('ReportBatchItemFailures') && JSON.parse(payload)?.batchItemFailures;
    const failures: string[] = (reported || []).map(({ itemIdentifier }) => itemIdentifier);
    if (failures.some((id) => !messages.some(({ MessageId }) => MessageId === id))) return;
    for (const { MessageId, ReceiptHandle } of messages) {
      if (!failures.includes(MessageId)) await sqs('DeleteMessage', { QueueUrl, ReceiptHandle });
    }
  }

  async function poll(): Promise<void> {
    const request = {
      QueueUrl,
      MaxNumberOfMessages: Math.min(BatchSize, 10),
      WaitTimeSeconds: 20,
      MessageSystemAttributeNames: ['All'],
      MessageAttributeNames: ['All'],
    };
    while (!closing.signal.aborted) {
      const { Messages } = await sqs('ReceiveMessage', request, closing.signal);
      while (active.size >= concurrency && !closing.signal.aborted) {
        await change.promise;
        change = Promise.withResolvers();
      }
      if (!Messages) continue;
      const delivery: Promise<void> = deliver(Messages)
        .catch(unlessClosing)
        .finally(() => {
          active.delete(delivery);
          change.resolve();
        });
      active.add(delivery);
    }
  }

  function unlessClosing(error: unknown): void {
    if (!closing.signal.aborted) throw error;
  }

  const polling = poll().catch(unlessClosing);
  return {
    queue,
    target,
    setConcurrency(limit) {
      concurrency = limit;
      change.resolve();
    },
    async backlog() {
      const { Attributes } = await sqs('GetQueueAttributes', { QueueUrl, AttributeNames: ['All'] });
      const count = (kind: string) => Number(Attributes[`ApproximateNumberOfMessages${kind}`]);
      return count('') + count('Delayed') + count('NotVisible');
    },
    call: (operation, input) => sqs(operation, { QueueUrl, ...input }),
    async close() {
      closing.abort();
      change.resolve();
      await polling;
    },
  };
}
