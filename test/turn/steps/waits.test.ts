import { expect, it } from 'vitest';
import { call, DAY, virtualServer } from '../../tasks/virtual-server.ts';

it('charges once, waits for a webhook, and follows up a day later', async () => {
  const effects: string[] = [];
  let url = '';
  const server = virtualServer({
    async execute(turn) {
      turn.write('a');
      await turn.step('charge', () => void (effects.push('charge'), turn.write('b')));
      const day = await turn.ask('day', 'Which day?');
      turn.write('c');
      const job = await turn.callback('label', { timeoutSeconds: 3600 });
      await turn.step('order', () => void (url = job.url));
      const label = await job.wait();
      turn.write('d');
      await turn.sleep('cool-off', { seconds: 86_400 });
      turn.write(`${turn.text} ${day.text} ${JSON.stringify(label)}`);
    },
  });
  await server.play(async () => {
    const service = server.instance({ ownUrl: 'https://agent.test/' });
    const paused = await server.send('order');
    const { task } = (await service.sendMessage(
      { message: { messageId: '2', role: 'ROLE_USER', parts: [{ text: 'Monday' }], taskId: paused.id } },
      call,
    )) as any;
    expect(task.status.state).toBe('TASK_STATE_WORKING');
    expect(await service.receiveCallback(url.split('/').pop()!, [Buffer.from('{"a":1}')])).toMatchObject({
      status: 202,
    });
    await server.time.sleep(DAY + 5000);
    const done = await server.get(task.id);
    expect(done.status.state).toBe('TASK_STATE_COMPLETED');
    expect(done.artifacts!.map(({ parts }) => parts[0]!.text)).toEqual(['ab', 'cdorder Monday {"a":1}']);
    expect(effects).toEqual(['charge']);
  });
});
