import { json } from 'node:stream/consumers';
import { afterAll, expect, it, vi } from 'vitest';
import { workerHandler } from '../../../lambda/hosts/lambda/worker.ts';
import { listen } from '../../rig/loopback.ts';

const changes: unknown[] = [];
const sqs = await listen(async (request, response) => {
  const change: any = await json(request);
  changes.push(change);
  const expired = change.ReceiptHandle === 'expired';
  response.writeHead(expired ? 400 : 200).end(expired ? '{"__type":"ReceiptHandleIsInvalid"}' : '{}');
});
vi.stubEnv('AWS_ENDPOINT_URL', sqs.url);
afterAll(() => sqs.close());

const queueUrl = `${sqs.url}/123456789012/wake-ups`;

async function deliver(wake, receives = 1, receiptHandle = 'receipt') {
  changes.length = 0;
  const settle = vi.fn(async () => {});
  const record = {
    messageId: 'm',
    body: 'task',
    receiptHandle,
    attributes: { ApproximateReceiveCount: `${receives}` },
  };
  const handler = workerHandler({ wake, queueUrl, before: async () => {}, settle });
  const result = await handler(
    { Records: [record] } as any,
    { getRemainingTimeInMillis: () => 60_000 } as any,
  );
  expect(settle).toHaveBeenCalledOnce();
  return result.batchItemFailures;
}

const fail = () => Promise.reject(new Error('throttled'));

it('wakes the task with the deadline', async () => {
  const wake = vi.fn(async () => {});
  expect(await deliver(wake)).toEqual([]);
  expect(wake).toHaveBeenCalledWith('task', { deadline: expect.any(Number) });
});

it.each([
  [1, 5],
  [3, 20],
  [12, 900],
])('after failure %i, has the message delivered again in %i seconds', async (receives, VisibilityTimeout) => {
  expect(await deliver(fail, receives)).toEqual([{ itemIdentifier: 'm' }]);
  expect(changes).toEqual([{ QueueUrl: queueUrl, ReceiptHandle: 'receipt', VisibilityTimeout }]);
});

it('still reports the failure when the retry cannot be brought forward', async () => {
  expect(await deliver(fail, 1, 'expired')).toEqual([{ itemIdentifier: 'm' }]);
});
