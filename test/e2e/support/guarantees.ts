import { describe, expect, it } from 'vitest';
import type { BedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { answerOf, type Caller, stateOf, streamedAnswer, textOf } from '../../rig/caller.ts';
import { scriptModel, settled, transcriptOf, use } from './conversation.ts';
import type { Probe } from './probe.ts';

/** Two instances of the test agent over the same stores. */
export interface Deployment {
  bedrock: BedrockMock;
  probe: Probe;
  /** Each reaches one instance, as the same caller. */
  a: Caller;
  b: Caller;
  /** kill -9 of the process with this id. `a` and `b` work again afterwards. */
  kill(pid: number): Promise<void>;
  /** The id of the process behind `a`. */
  pidOfA(): number;
}

/** What must hold whichever instance a request reaches. */
export function describeGuarantees(deployment: Deployment): void {
  const { bedrock, probe, a, b } = deployment;

  describe('turns on two instances', () => {
    it('run one at a time in a context, in order, each seeing those before', async () => {
      const { contextId, calls } = scriptModel(bedrock, use('read_meter', 'order'), 'one', 'two', 'three');
      const first = a.send('add 1', { contextId });
      const running = await probe.started('order');
      const second = b.stream('add 2', { contextId });
      await second.task();
      expect(calls()).toHaveLength(1);

      running.finish();
      await second.ended;
      expect([answerOf(await first), streamedAnswer(second.events)]).toEqual(['one', 'two']);
      await a.send('add 3', { contextId });
      expect(transcriptOf(calls().at(-1)!)).toEqual(['add 1', 'one', 'add 2', 'two', 'add 3']);
    });

    it('never overlap when they arrive together', async () => {
      const { contextId, calls } = scriptModel(bedrock, [{ delayMs: 100 }, 'one'], 'two');
      const tasks = await Promise.all([a.send('add 1', { contextId }), b.send('add 2', { contextId })]);
      const [earlier, later] = calls();
      expect(tasks.map(answerOf).toSorted()).toEqual(['one', 'two']);
      expect(later.startedAt).toBeGreaterThanOrEqual(earlier.endedAt!);
      expect(transcriptOf(later)).toEqual([earlier.text, 'one', later.text]);
    });

    it('run side by side in different contexts', async () => {
      scriptModel(bedrock, use('read_meter', 'parallel'), use('read_meter', 'parallel'), 'done');
      const tasks = Promise.all([a.send('left'), b.send('right')]);
      await probe.started('parallel', 2);
      for (const run of probe.runsOf('parallel')) run.finish();
      expect((await tasks).map(stateOf)).toEqual(['COMPLETED', 'COMPLETED']);
    });

    it('run once for a message that is sent twice', async () => {
      const { calls } = scriptModel(bedrock, [{ delayMs: 100 }, 'once']);
      const tasks = await Promise.all([a, b].map((caller) => caller.send('pay', { messageId: 'm-7' })));
      tasks.push(await b.send('pay', { messageId: 'm-7' }));
      expect(new Set(tasks.map(({ id }) => id)).size).toBe(1);
      expect(tasks.map(answerOf)).toEqual(['once', 'once', 'once']);
      expect(calls()).toHaveLength(1);
    });

    it('run in the background for returnImmediately', async () => {
      scriptModel(bedrock, use('charge_card', 'background'), 'later');
      const task = await a.submit('take your time');
      expect(stateOf(task)).toMatch(/SUBMITTED|WORKING/);
      (await probe.started('background')).finish();
      expect(answerOf(await settled(b, task.id))).toBe('later');
    });

    it('carry on when the client disconnects', async () => {
      scriptModel(bedrock, use('charge_card', 'disconnect'), 'still here');
      const stream = a.stream('go');
      const [{ id }, running] = await Promise.all([stream.task(), probe.started('disconnect')]);
      stream.disconnect();
      await stream.ended;
      running.finish();
      expect(answerOf(await settled(b, id))).toBe('still here');
    });

    it('show a subscriber elsewhere the same events as the sender', async () => {
      const gate = Promise.withResolvers<void>();
      scriptModel(bedrock, ['Once ', { until: gate.promise }, 'upon ', { delayMs: 300 }, 'a ', 'time']);
      const sender = a.stream('tell a story');
      await sender.until((event) => event.artifactUpdate);
      const subscriber = b.subscribe((await sender.task()).id);
      expect(answerOf(await subscriber.task())).toBe('Once ');
      const seen = sender.events.length;

      gate.resolve();
      await Promise.all([sender.ended, subscriber.ended]);
      expect(subscriber.events.slice(1)).toEqual(sender.events.slice(seen));
      expect(streamedAnswer(subscriber.events)).toBe('Once upon a time');
      expect(stateOf(subscriber.events.at(-1))).toBe('COMPLETED');
    });
  });

  describe('a cancel from another instance', () => {
    it('signals the tool, ends the turn for good and leaves the context usable', async () => {
      const { contextId, calls } = scriptModel(bedrock, use('charge_card', 'cancel', 't1'), 'next');
      const stream = a.stream('tick for a minute', { contextId });
      const [{ id }, running] = await Promise.all([stream.task(), probe.started('cancel')]);
      expect(stateOf(await b.cancel(id))).toBe('CANCELED');
      await Promise.all([running.hungUp, stream.ended]);
      expect(stateOf(stream.events.at(-1))).toBe('CANCELED');

      expect(answerOf(await b.send('and now?', { contextId }))).toBe('next');
      expect(calls()).toHaveLength(2);
      const canceled = await a.get(id);
      expect([stateOf(canceled), answerOf(canceled)]).toEqual(['CANCELED', '']);
    });

    it('stops the model', async () => {
      const { calls } = scriptModel(bedrock, ['Thinking', { hang: true }]);
      const stream = a.stream('think');
      await stream.until((event) => event.artifactUpdate);
      await b.cancel((await stream.task()).id);
      await expect.poll(() => calls().map(({ aborted }) => aborted)).toEqual([true]);
    });

    it('takes a waiting task out of the line', async () => {
      const { contextId, calls } = scriptModel(bedrock, use('read_meter', 'line'), 'one', 'three');
      const first = a.send('first', { contextId });
      const running = await probe.started('line');
      const second = await b.submit('second', { contextId });
      const third = await b.submit('third', { contextId });
      await b.cancel(second.id);
      running.finish();
      await first;
      expect(answerOf(await settled(b, third.id))).toBe('three');
      expect(transcriptOf(calls().at(-1)!)).toEqual(['first', 'one', 'third']);
      expect(stateOf(await b.get(second.id))).toBe('CANCELED');
    });
  });

  describe('after kill -9', () => {
    it('an answer starts again without doubling, subscribers are told, and the context is free', async () => {
      const { contextId } = scriptModel(bedrock, ['Half an ans', { hang: true }], 'A whole answer.', 'Free.');
      const stream = a.stream('answer', { contextId });
      await stream.until((event) => event.artifactUpdate);
      const subscriber = b.subscribe((await stream.task()).id);
      await subscriber.task();
      await deployment.kill(deployment.pidOfA());

      await subscriber.ended;
      expect(stateOf(subscriber.events.at(-1))).toBe('COMPLETED');
      expect(streamedAnswer(subscriber.events)).toBe('A whole answer.');
      expect(answerOf(await b.get((await stream.task()).id))).toBe('A whole answer.');
      expect(answerOf(await b.send('again', { contextId }))).toBe('Free.');
    });

    it('only an idempotent tool starts again, and the model learns that the other is in doubt', async () => {
      const tools = [use('charge_card', 'charge', 't1'), use('read_meter', 'meter', 't2')];
      const { contextId, calls } = scriptModel(bedrock, tools, 'Please check the card.', 'Carrying on.');
      const { id } = await a.stream('charge and read', { contextId }).task();
      const [{ pid }] = await Promise.all([probe.started('charge'), probe.started('meter')]);
      await deployment.kill(pid);
      (await probe.started('meter', 2)).finish('42');

      expect(answerOf(await settled(b, id))).toBe('Please check the card.');
      expect(probe.runsOf('charge')).toHaveLength(1);
      expect(calls()[1].toolResults).toMatchObject([
        { toolUseId: 't1', status: 'error', text: expect.stringMatching(/unknown|not known/) },
        { toolUseId: 't2', text: '42' },
      ]);
      expect(answerOf(await a.send('carry on', { contextId }))).toBe('Carrying on.');
    });

    it('a turn that always crashes fails with a reason, and the next one runs', async () => {
      const { contextId } = scriptModel(bedrock, use('read_meter', 'poison'), 'Unharmed.');
      const poisoned = await a.stream('crash', { contextId }).task();
      await probe.started('poison');
      const next = await b.submit('next', { contextId });
      for (const nth of [1, 2, 3]) await deployment.kill((await probe.started('poison', nth)).pid);

      const failed = await settled(b, poisoned.id);
      expect(stateOf(failed)).toBe('FAILED');
      expect(textOf(failed.status.message)).toMatch(/\w+ \w+/);
      expect(answerOf(await settled(b, next.id))).toBe('Unharmed.');
      expect(probe.runsOf('poison')).toHaveLength(3);
    });
  });
}
