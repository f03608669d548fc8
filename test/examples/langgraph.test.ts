import { testTask } from 'a2a-cdk/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import agent from '../../examples/langgraph.ts';
import { openAiServer } from '../adapters/support/openai-server.ts';
import { calls, replies, resultsIn } from '../adapters/support/scripts.ts';

it('asks before it refunds, and goes on after a crash', async () => {
  const find = calls('find_order', 'A-1001');
  const server = await openAiServer(
    replies(find, calls('refund', 'A-1001'), find, (request) => ({ text: resultsIn(request).join('\n') })),
  );
  onTestFinished(() => (vi.unstubAllEnvs(), server.close()));
  vi.stubEnv('OPENAI_BASE_URL', server.url).stubEnv('OPENAI_API_KEY', 'key');
  const task = testTask(agent);
  task.crashAt('refund', 'after');

  expect((await task.send('Refund A-1001, go')).text).toContain(
    'Do you approve refund with {"order":"A-1001"}?',
  );
  expect((await task.send('yes')).text).toBe(
    'Order A-1001: shipped\nRefunded A-1001.\nOrder A-1001: refunded',
  );
  expect(server.headers.map(({ authorization }) => authorization)).toEqual(Array(4).fill('Bearer key'));
});
