import { testTask } from 'a2a-cdk/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import orders from '../../examples/strands.ts';
import { openAiServer } from '../adapters/support/openai-server.ts';
import { calls, replies, resultsIn } from '../adapters/support/scripts.ts';

it('refunds a lost order once it is approved, through a crash', async () => {
  const server = await openAiServer(replies(calls('find_order'), calls('refund'), { text: 'Refunded.' }));
  onTestFinished(() => (vi.unstubAllEnvs(), server.close()));
  vi.stubEnv('OPENAI_BASE_URL', server.url).stubEnv('OPENAI_API_KEY', 'key');
  const task = testTask(orders);
  task.crashAt('refund', 'after');

  expect((await task.send('go')).state).toBe('input-required');
  expect((await task.send('yes')).text).toBe('Refunded.');

  expect(server.requests.map(resultsIn).slice(2)).toEqual([
    ['{"order":"A1","status":"lost"}', 'Refunded A1.'],
  ]);
  expect(server.headers[0]!.authorization).toBe('Bearer key');
});
