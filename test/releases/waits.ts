// 0.1.0 cannot read a task whose running turn has waited, but must be able to share a context with one.
import { randomUUID } from 'node:crypto';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { scriptModel, settled, transcriptOf, use } from '../e2e/support/conversation.ts';
import { answerOf, stateOf } from '../rig/caller.ts';
import type { Deployment } from './deploy.ts';

const UNREADABLE = 'has format 2, and this release reads up to 1';

export function describeWaits({
  rig,
  released,
  current,
  caller,
  server,
  bedrock,
  probe,
  freeRuns,
}: Deployment): void {
  /** Starts a turn on this release, and resolves once it sleeps. The worker is held back from then on. */
  async function putToSleep(content: string | object[], contextId: string, label: string): Promise<string> {
    server.wakeUps.setConcurrency(0);
    onTestFinished(() => server.wakeUps.setConcurrency(100));
    const first = rig.calls.length;
    const stream = caller.stream(content, { contextId });
    const { id } = await stream.task();
    (await probe.started(label)).finish('charged');
    const isAlarm = ({ action }: { action: string }) => action === 'sqs:SendMessage';
    await expect
      .poll(() => {
        const calls = rig.calls.slice(first);
        const wait = calls.findIndex(({ input }) => JSON.stringify(input ?? {}).includes('\\"until\\":'));
        return wait >= 0 && calls.slice(wait).some(isAlarm);
      })
      .toBe(true);
    stream.disconnect();
    return id;
  }

  async function executeAsleep(seconds: number) {
    const [label, contextId] = [randomUUID(), `sleep-${randomUUID()}`];
    return { label, contextId, id: await putToSleep([{ data: { label, seconds } }], contextId, label) };
  }

  /** Takes the errors out of the log, which must otherwise hold none. */
  function takeErrors(): string[] {
    return rig.logs
      .splice(0)
      .map(({ line }) => line)
      .filter((line) => line.includes('"level":"ERROR"'));
  }

  function finishOnCurrent(id: string): Promise<string> {
    current.deploy();
    server.wakeUps.setConcurrency(100);
    return settled(caller, id).then(answerOf);
  }

  describe('while a task sleeps', () => {
    beforeEach(() => current.deploy());

    it('in `execute`, 0.1.0 runs other turns in its context, and reads the task once it has ended', async () => {
      const { id, contextId, label } = await executeAsleep(2);
      released.deploy();
      for (const text of ['one', 'two'])
        expect(answerOf(await caller.send(text, { contextId }))).toBe(`Heard ${text}`);

      expect(await finishOnCurrent(id)).toBe('charged, then slept');
      expect(probe.runsOf(label)).toHaveLength(1);
      released.deploy(server.api);
      expect(answerOf(await caller.get(id))).toBe('charged, then slept');
    });

    it('in a tool, 0.1.0 runs other turns in its context, and the history stays valid', async () => {
      const [label, card] = [randomUUID(), randomUUID()];
      const charges = freeRuns(card);
      const nap = { tool: 'nap', input: { label, seconds: 2 } };
      const { contextId, calls } = scriptModel(
        bedrock,
        nap,
        use('charge_card', card),
        'Paid.',
        'Rested.',
        'Bye.',
      );
      const id = await putToSleep('rest', contextId, label);
      released.deploy();
      expect(answerOf(await caller.send('pay', { contextId }))).toBe('Paid.');
      expect(charges().map(({ pid }) => released.runs(pid))).toEqual([true]);

      expect(await finishOnCurrent(id)).toBe('Rested.');
      expect(calls().at(-1)!.toolResults).toMatchObject([{ text: 'charged, then slept' }]);
      expect(probe.runsOf(label)).toHaveLength(1);
      released.deploy(server.api);
      expect(answerOf(await caller.send('bye', { contextId }))).toBe('Bye.');
      expect(transcriptOf(calls().at(-1)!)).toEqual(
        expect.arrayContaining(['rest', 'pay', 'Paid.', 'Rested.']),
      );
    });

    it('0.1.0 neither shows, cancels nor runs it, and leaves its wake-ups in the queue', async () => {
      const { id, contextId, label } = await executeAsleep(1);
      released.deploy();
      await expect(caller.get(id)).rejects.toMatchObject({ code: -32603 });
      await expect(caller.cancel(id)).rejects.toMatchObject({ code: -32603 });
      expect((await caller.call('ListTasks', { contextId })).tasks).toEqual([]);
      const first = rig.calls.length;
      server.wakeUps.setConcurrency(100);
      await expect
        .poll(() => rig.calls.slice(first).filter(({ action }) => action.endsWith('Visibility')).length)
        .toBeGreaterThanOrEqual(2);

      expect(await finishOnCurrent(id)).toBe('charged, then slept');
      expect(probe.runsOf(label)).toHaveLength(1);
      expect(takeErrors().filter((line) => !line.includes(UNREADABLE))).toEqual([]);
    });

    it('a long rollback makes dead letters of its wake-ups, and a later read of the task wakes it', async () => {
      await expect.poll(() => server.wakeUps.backlog()).toBe(0);
      const { id, label } = await executeAsleep(1);
      // Skips the growing delays between deliveries.
      const { sqs } = rig.aws.services;
      onTestFinished(() => void (rig.aws.services.sqs = sqs));
      rig.aws.services.sqs = {
        ...sqs,
        answer(request) {
          if (request.operation !== 'ChangeMessageVisibility') return sqs.answer(request);
          const body = Buffer.from(JSON.stringify({ ...request.input, VisibilityTimeout: 0 }));
          const headers = { ...request.headers, 'content-length': `${body.length}` };
          return sqs.answer({ ...request, headers, body });
        },
      };
      released.deploy();
      server.wakeUps.setConcurrency(1);
      await expect.poll(() => server.wakeUps.backlog(), { timeout: 60_000 }).toBe(0);
      const errors = takeErrors();
      expect(errors.filter((line) => !line.includes(UNREADABLE))).toEqual([]);
      expect(errors.length).toBeGreaterThanOrEqual(12);

      expect(await finishOnCurrent(id)).toBe('charged, then slept');
      expect(probe.runsOf(label)).toHaveLength(1);
    });

    it('a rollback just as it has woken holds up its context, until this release is back', async () => {
      const { id, contextId, label } = await executeAsleep(1);
      const rolledBack = Promise.withResolvers<void>();
      const remove = rig.intercept(async ({ input, instance }) => {
        if (!JSON.stringify(input?.Item ?? {}).includes('woken')) return;
        remove();
        released.deploy();
        await instance!.kill();
        rolledBack.resolve();
      });
      server.wakeUps.setConcurrency(100);
      await rolledBack.promise;
      const next = await caller.submit('next', { contextId });
      // Each such attempt uses one of the woken turn's tries, so after a longer rollback it fails.
      await expect
        .poll(() => rig.logs.some(({ line }) => line.includes('A turn was left unfinished')))
        .toBe(true);
      expect(stateOf(await caller.get(next.id))).toBe('SUBMITTED');

      current.deploy();
      expect(answerOf(await settled(caller, next.id))).toBe('Heard next');
      expect(stateOf(await caller.get(id))).toMatch(/COMPLETED|FAILED/);
      expect(probe.runsOf(label)).toHaveLength(1);
      expect(
        takeErrors().filter((line) => !line.includes(UNREADABLE) && !line.includes('cut short')),
      ).toEqual([]);
    });
  });
}
