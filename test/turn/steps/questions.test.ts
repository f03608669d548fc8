import { scriptedModel, testTask } from 'a2a-cdk/testing';
import { expect, it } from 'vitest';
import { agentWith, toolWith } from '../../support/agents.ts';
import { taskOf } from './harness.ts';

it('gives each answer to its question, and keeps the first message', async () => {
  const file = { raw: Buffer.from('bytes'), filename: 'a.bin' };
  const task = taskOf(async (turn) => {
    const day = await turn.ask('q', 'Which day?');
    const photo = await turn.ask('q', 'A photo?');
    return [turn.text, turn.parts[1]!.raw, turn.resumed, day.text, photo.parts[0]!.raw].join();
  });
  expect(await task.send([{ text: 'order' }, file])).toMatchObject({
    state: 'input-required',
    text: 'Which day?',
  });
  expect((await task.send('Monday')).text).toBe('A photo?');
  expect((await task.send([file])).text).toBe('order,bytes,false,Monday,bytes');
});

it('lets askForInput replace the message, and then keeps that one', async () => {
  const task = taskOf(async (turn) => {
    await turn.step('once', () => {});
    if (!turn.resumed) turn.askForInput('Which order?');
    return `${await turn.approve('ship')} ${turn.text}`;
  });
  await task.send('hello');
  await task.send('A-1');
  expect([(await task.send('yes')).text, task.stepsRun]).toEqual(['true A-1', ['once']]);
});

it('asks again after an unclear answer, and about another payload', async () => {
  let amount = 5;
  const task = taskOf(async (turn) => `${await turn.approve('refund', { amount })} ${amount}`);
  const first = await task.send('go');
  expect(first.parts[1]!.data).toMatchObject({ approvals: [{ tool: 'refund', input: { amount: 5 } }] });
  expect((await task.send('maybe')).parts).toEqual(first.parts);
  amount = 500;
  const second = await task.send('yes');
  expect(second.text).toContain('{"amount":500}');
  const decide = ({ parts }, approved) =>
    task.send([{ data: { approvals: [{ id: parts[1].data.approvals[0].id, approved }] } }]);
  expect((await decide(first, true)).state).toBe('input-required');
  expect((await decide(second, false)).text).toBe('false 500');
});

it('asks one question at a time, from inside steps that stay open', async () => {
  const task = taskOf(async (turn) => {
    const ask = (name) => turn.step(name, async () => (await turn.ask('q', `${name}?`)).text);
    return (await Promise.all([ask('a'), ask('b')])).join();
  });
  expect([(await task.send('go')).text, (await task.send('1')).text, (await task.send('2')).text]).toEqual([
    'a?',
    'b?',
    '1,2',
  ]);
});

it('pauses although the code catches the question, and starts no later step', async () => {
  const task = taskOf(async (turn) => {
    await turn.approve('ship').catch(() => {});
    await turn.step('ship', () => {}).catch(() => {});
    return 'shipped';
  });
  expect([(await task.send('go')).state, task.stepsRun]).toEqual(['input-required', []]);
});

it('asks from a tool while another sleeps, and both go on', async () => {
  const tools = [
    toolWith({ name: 'asks', run: async (_, turn) => `${turn.text}:${await turn.approve('pay', 5)}` }),
    toolWith({ name: 'naps', run: async (_, turn) => (await turn.sleep('nap', { seconds: 60 }), turn.text) }),
  ];
  const model = scriptedModel([{ calls: [{ tool: 'asks' }, { tool: 'naps' }] }, ({ lastText }) => lastText]);
  const task = testTask(agentWith({ model, tools }));
  expect((await task.send('go')).state).toBe('input-required');
  expect((await task.send('yes')).state).toBe('working');
  expect((await task.skip()).text).toBe('go:true\ngo\nyes');
});
