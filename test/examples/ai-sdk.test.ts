import { testTask } from 'a2a-cdk/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openAiServer } from '../adapters/support/openai-server.ts';
import { calls, replies, resultsIn } from '../adapters/support/scripts.ts';

it('refunds a lost order once it is approved, through a crash', async () => {
  const server = await openAiServer(replies(calls('find_order'), calls('refund'), { text: 'Refunded.' }));
  onTestFinished(() => (vi.unstubAllEnvs(), server.close()));
  vi.stubEnv('OPENAI_BASE_URL', server.url);
  const task = testTask((await import('../../examples/ai-sdk.ts')).default);
  task.crashAt('refund', 'after');

  expect((await task.send('go')).state).toBe('input-required');
  expect((await task.send('yes')).text).toBe('Refunded.');

  expect(server.requests.map(resultsIn).slice(2)).toEqual([
    ['{"order":"A1","status":"lost"}', 'Refunded A1.'],
  ]);
});
