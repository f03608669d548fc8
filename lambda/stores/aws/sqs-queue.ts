import { SendMessageCommand, type SQSClient } from '@aws-sdk/client-sqs';
import type { WakeUpQueue } from '../../tasks/ports.ts';

export function sqsQueue(client: SQSClient, queueUrl: string): WakeUpQueue {
  return {
    async send(message, delaySeconds) {
      await client.send(
        new SendMessageCommand({ QueueUrl: queueUrl, MessageBody: message, DelaySeconds: delaySeconds }),
      );
    },
  };
}
