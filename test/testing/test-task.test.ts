import { testTask } from 'a2a-cdk/testing';
import { expect, it } from 'vitest';
import { executing } from '../support/served-agents.ts';

const order = executing('order', async (turn) => {
  const job = await turn.callback('label', { timeoutSeconds: 3600 });
  await turn.step('order', () => {});
  return job.wait().catch((error) => error.name);
});

it('delivers a callback by its name, and skips to its timeout', async () => {
  const [delivered, late] = [testTask(order), testTask(order)];
  await Promise.all([delivered.send('go'), late.send('go')]);
  expect((await delivered.skip({ seconds: 3000 })).state).toBe('working');
  expect((await delivered.deliver('label', 'L-1')).text).toBe('L-1');
  expect((await late.skip()).text).toBe('CallbackTimeout');
  await expect(late.deliver('label', 'L-1')).rejects.toThrow('wrong, used or expired');
});

it('says what a test got wrong', async () => {
  const task = testTask(order);
  await expect(task.skip()).rejects.toThrow('has not started');
  task.crashAt('ordre');
  await task.send('go');
  await expect(task.send('again')).rejects.toThrow('is working');
  await expect(task.deliver('lable', 1)).rejects.toThrow('no callback of that name');
  await expect(task.deliver('label', 'L-1')).rejects.toThrow('without the crash during the step "ordre"');
});
