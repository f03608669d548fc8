import { scriptedModel, testTask } from 'a2a-cdk/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';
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

it('does not repeat its text after an unclear answer', async () => {
  const task = taskOf(async (turn) => {
    await turn.step('first', () => {});
    turn.write('Intro. ');
    turn.write(String(await turn.approve('ship')));
  });
  const results = [await task.send('go'), await task.send('hmm'), await task.send('yes')];
  expect(results.map(({ artifacts }) => artifacts[0]?.parts[0]!.text)).toEqual([
    'Intro. ',
    undefined,
    'true',
  ]);
});

it('keeps an artifact whole across a question, with no server', async () => {
  const task = taskOf(async (turn) => {
    const add = (parts) =>
      turn.publish({ artifactId: 'log', parts, append: parts !== 'a', lastChunk: false });
    await add('a');
    await turn.step('asks', async () => (await add('b'), (await turn.ask('more', 'More?')).text));
    await add('c');
  });
  await task.send('go');
  expect((await task.send('yes')).artifacts[0]!.parts.map(({ text }) => text)).toEqual(['a', 'b', 'c']);
});

it('keeps the text of a run that skips the question', async () => {
  const task = taskOf(async (turn) => {
    if (!turn.checkpoint.get('day')) await turn.checkpoint.set('day', (await turn.ask('day', 'Day?')).text);
    turn.write('Booked. ');
    await turn.sleep('nap', { seconds: 60 });
    turn.write('Reminder.');
  });
  await task.send('go');
  await task.send('Monday');
  expect((await task.skip()).text).toBe('Booked. Reminder.');
});

it('counts the usage of each turn after askForInput, and no step twice', async () => {
  const task = taskOf(async (turn) => {
    const think = (name, inputTokens) =>
      turn.step(name, () => turn.addUsage({ inputTokens, outputTokens: 0 }));
    await think('always', 1);
    await (turn.resumed ? think('second', 80) : think('first', 100));
    if (!turn.resumed) turn.askForInput('More?');
  });
  const results = [await task.send('go'), await task.send('yes')];
  expect(results.map(({ usage }) => usage?.inputTokens)).toEqual([101, 80]);
});

it("asks again if a tool's input changes while it waits, and takes that answer for nothing else", async () => {
  const cart = ['pen'];
  const input = z.object({}).transform(() => ({ items: [...cart] }));
  const run = async ({ items }, turn) => `${items} ${await turn.approve('gift-wrap')}`;
  const model = scriptedModel([{ tool: 'act' }, ({ lastText }) => lastText]);
  const task = testTask(agentWith({ model, tools: [toolWith({ input, needsApproval: true, run })] }));
  await task.send('go');
  expect((await task.send('yes')).text).toContain('gift-wrap');
  cart.push('yacht');
  expect((await task.send('no')).text).toContain('{"items":["pen","yacht"]}');
  expect((await task.send('yes')).text).toContain('gift-wrap');
});
