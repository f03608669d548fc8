import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it, vi } from 'vitest';
import * as metrics from '../../lambda/telemetry/metrics.ts';
import { call, DAY, request, virtualServer } from './virtual-server.ts';

const COMPLETED = 'TASK_STATE_COMPLETED';
const count = (calls: string[], name: string) => calls.filter((made) => made === name).length;

describe('store calls', () => {
  it('writes the first chunk at once and then five entries a second, and reads none of them back', async () => {
    const server = virtualServer({
      async execute(turn) {
        for (let token = 0; token < 2000; token++) {
          turn.write('word');
          await server.time.sleep(1);
        }
      },
    });
    await server.play(async () => {
      const task = await server.send('go');
      expect(count(server.calls, 'tasks.appendEntry')).toBeLessThanOrEqual(14);
      server.calls.length = 0;
      expect((await server.get(task.id)).artifacts![0]!.parts).toEqual([
        { text: 'word'.repeat(2000), mediaType: 'text/plain' },
      ]);
      expect(server.calls).not.toContain('tasks.entriesFrom');
    });
  });

  it('handles the wake-up of a running task with the same calls, however long its log', async () => {
    const callsAt = async (updates: number) => {
      const written = Promise.withResolvers<void>();
      const server = virtualServer({
        async execute(turn) {
          for (let n = 0; n < updates; n++) await turn.publish({ artifactId: `a${n}`, parts: 'part' });
          written.resolve();
          await server.time.sleep(500);
        },
      });
      const [send, read] = [
        vi.spyOn(server.stores.queue, 'send'),
        vi.spyOn(server.stores.tasks, 'entriesAt'),
      ];
      let made: unknown;
      await server.play(async () => {
        void server.send('go');
        await written.promise;
        server.calls.length = 0;
        await server.instance().wake(send.mock.calls[0]![0], {});
        const reads = server.calls.filter((name) => /entr/i.test(name));
        made = { reads, entries: read.mock.calls.flatMap(([, positions]) => positions).length };
      });
      return made;
    };
    const short = await callsAt(5);
    expect(short).toMatchObject({ reads: ['tasks.lastEntry', 'tasks.entriesAt'] });
    expect(await callsAt(500)).toEqual(short);
  });

  it('polls a quiet task less and less, and ends the stream at its limit', async () => {
    const server = virtualServer({
      execute: () => server.time.sleep(700_000),
      limits: { streamSeconds: 600 },
    });
    await server.play(async () => {
      const { id } = await server.send('go', {}, { returnImmediately: true });
      await server.time.sleep(1000);
      const start = server.time.now;
      expect(await Array.fromAsync(await server.instance().subscribe({ id }, call))).toHaveLength(1);
      expect(server.time.now - start).toBeCloseTo(600_000, -3);
      // The runner itself looks for a cancel once a second.
      expect(count(server.calls, 'tasks.entriesFrom')).toBeLessThan(600 + 350);
    });
  });

  it('ends a stream whose task has been paused for 45 seconds, and follows one that is answered sooner', async () => {
    const server = virtualServer({
      execute: (turn) => server.time.sleep(turn.resumed ? 100_000 : 0).then(() => turn.askForInput('When?')),
    });
    await server.play(async () => {
      const { id } = await server.send('go');
      const follow = async () => {
        const start = server.time.now;
        const events: any[] = await Array.fromAsync(await server.instance().subscribe({ id }, call));
        return [Math.round((server.time.now - start) / 5000) * 5, events.length];
      };
      expect(await follow()).toEqual([45, 1]);
      void server.time.sleep(30_000).then(() => server.send('noon', { taskId: id }));
      expect(await follow()).toEqual([30 + 100 + 45, 4]);
    });
  });

  it("counts a caller's tasks once for a whole listing", async () => {
    const server = virtualServer({ execute: () => 'done' });
    await server.play(async () => {
      for (const text of ['a', 'b', 'c']) await server.send(text);
      const totals = [];
      for (let pageToken: string | undefined; pageToken !== '';) {
        const page = await server.service.listTasks({ pageSize: 1, pageToken }, call);
        totals.push(page.totalSize);
        pageToken = page.nextPageToken;
      }
      expect([totals, count(server.calls, 'tasks.countSummaries')]).toEqual([[3, 3, 3], 1]);
    });
  });

  it('lists the other tasks when one was written by a newer release', async () => {
    const server = virtualServer({ execute: () => 'ok' });
    await server.play(async () => {
      const older = await server.send('older');
      const appended = vi.spyOn(server.stores.tasks, 'appendEntry');
      await server.send('newer');
      // This queue has no dead letters, so its wake-ups must end first.
      await server.time.sleep(120_000);
      const [task, last] = appended.mock.lastCall!;
      await server.stores.tasks.appendEntry(task, {
        ...last,
        position: last.position + 1,
        body: '{"format":2}',
      });
      expect((await server.instance().listTasks({}, call)).tasks.map(({ id }) => id)).toEqual([older.id]);
    });
  });

  it('lets repeated wake-ups die out instead of starting chains', async () => {
    const server = virtualServer({ execute: () => server.time.sleep(3_000_000) });
    await server.play(async () => {
      await Promise.all(Array.from({ length: 8 }, () => server.send('go', {}, { returnImmediately: true })));
      await server.time.sleep(1_000_000);
      server.calls.length = 0;
      await server.time.sleep(1_000_000);
      // One chain wakes every 20 to 30 seconds.
      expect(count(server.calls, 'queue.send')).toBeLessThanOrEqual(50);
    });
  });
});

describe('waiting', () => {
  it('returns the task as it stands when a blocking call runs out of time, and a retry meets it', async () => {
    let runs = 0;
    const server = virtualServer({
      execute: () => (runs++, server.time.sleep(1_000_000).then(() => 'done')),
    });
    await server.play(async () => {
      expect((await server.send('go')).status.state).toBe('TASK_STATE_WORKING');
      expect((await server.send('go')).status.state).toBe(COMPLETED);
      expect(runs).toBe(1);
    });
  });

  it('rejects the task that overflows the waiting list, and runs the rest', async () => {
    const server = virtualServer({
      execute: (turn) => server.time.sleep(turn.text === '0' ? 20_000 : 0).then(() => 'done'),
    });
    await server.play(async () => {
      const tasks = [];
      for (let n = 0; n <= 100; n++)
        tasks.push(await server.send(`${n}`, { contextId: 'c' }, { returnImmediately: true }));
      expect(tasks[100]!.status.message!.parts[0]!.text).toContain('100 messages waiting');
      await server.time.sleep(120_000);
      expect((await server.service.listTasks({ status: COMPLETED }, call)).totalSize).toBe(100);
    });
  });

  it('runs different contexts at once', async () => {
    const server = virtualServer({ execute: () => server.time.sleep(5000) });
    await server.play(async () => {
      const start = server.time.now;
      await Promise.all(['a', 'b', 'c'].map((contextId) => server.send('go', { contextId })));
      expect(server.time.now - start).toBeLessThan(6000);
    });
  });

  it('makes a new task of each repeat when deduplication is off', async () => {
    const server = virtualServer({ execute: () => 'done', deduplicateMessages: false });
    await server.play(async () =>
      expect((await server.send('go')).id).not.toBe((await server.send('go')).id),
    );
  });
});

describe('outages', () => {
  it('reports a failing store as unavailable, never as a missing task', async () => {
    const server = virtualServer({ execute: () => 'done' });
    await server.play(async () => {
      const { id } = await server.send('go');
      server.failing.add('tasks');
      await expect(server.get(id)).rejects.toMatchObject({ name: 'StoreUnavailable' });
      server.failing.clear();
    });
  });

  it('waits out an hour without sessions, and uses up no try', async () => {
    const server = virtualServer({ execute: () => 'done' });
    await server.play(async () => {
      server.failing.add('sessions');
      await expect(server.send('go')).rejects.toMatchObject({ name: 'StoreUnavailable' });
      await server.time.sleep(3_600_000);
      server.failing.clear();
      await server.time.sleep(45_000);
      expect((await server.service.listTasks({}, call)).tasks[0]!.status.state).toBe(COMPLETED);
    });
  });

  it.each([
    ['sessions.write', 'storage kept failing', 30],
    ['sessions.read', 'within 24 hours', 0],
  ])('fails a turn for which %s never works', async (method, reason, expectedRuns) => {
    let runs = 0;
    const server = virtualServer({ execute: () => `${++runs}` });
    await server.play(async () => {
      server.failing.add(method);
      const { id } = await server.send('go', {}, { returnImmediately: true });
      await server.time.sleep(2 * DAY);
      expect((await server.get(id)).status.message!.parts[0]!.text).toContain(reason);
      expect(runs).toBe(expectedRuns);
    });
  });

  it('waits for a file of a running task that is missing for a while', async () => {
    const server = virtualServer({ execute: () => 'done' });
    await server.play(async () => {
      const missing = vi.spyOn(server.stores.files, 'get').mockResolvedValue(undefined);
      const { id } = await server.send('x'.repeat(100_000), {}, { returnImmediately: true });
      await server.time.sleep(40_000);
      await expect(server.get(id)).rejects.toMatchObject({ name: 'StoreUnavailable' });
      expect((await server.service.listTasks({}, call)).tasks).toEqual([]);
      missing.mockRestore();
      await server.time.sleep(60_000);
      expect((await server.get(id)).status.state).toBe(COMPLETED);
    });
  });

  it('has a reader wake an answer that was logged but never acknowledged', async () => {
    const server = virtualServer({ execute: (turn) => (turn.resumed ? 'done' : turn.askForInput('When?')) });
    await server.play(async () => {
      const { id } = await server.send('go');
      await server.time.sleep(60_000);
      server.failing.add('queue');
      await expect(server.send('noon', { taskId: id })).rejects.toMatchObject({ name: 'StoreUnavailable' });
      server.failing.clear();
      await server.time.sleep(600_000);
      expect((await server.get(id)).status.state).toBe('TASK_STATE_SUBMITTED');
      await server.time.sleep(1000);
      expect((await server.get(id)).status.state).toBe(COMPLETED);
    });
  });

  it('finishes a turn whose summary cannot be written, and mends the summary later', async () => {
    const server = virtualServer({ execute: () => 'done' });
    await server.play(async () => {
      server.failing.add('tasks.putSummary');
      await server.send('one', { contextId: 'c' });
      expect((await server.send('two', { contextId: 'c' })).status.state).toBe(COMPLETED);
      await server.time.sleep(100_000);
      server.failing.clear();
      await server.time.sleep(60_000);
      expect((await server.service.listTasks({ status: COMPLETED }, call)).totalSize).toBe(2);
    });
  });

  it('carries on when the lock item is deleted under a running turn', async () => {
    const server = virtualServer({ execute: () => server.time.sleep(15_000).then(() => 'done') });
    await server.play(async () => {
      const { id } = await server.send('go', {}, { returnImmediately: true });
      await server.time.sleep(1000);
      const { tasks } = virtualServer({}).stores;
      Object.assign(server.stores.tasks, {
        readLock: tasks.readLock.bind(tasks),
        writeLock: tasks.writeLock.bind(tasks),
      });
      await server.time.sleep(60_000);
      expect((await server.get(id)).status.state).toBe(COMPLETED);
    });
  });
});

describe('retention', () => {
  it('hides a task after 30 days, and lets its message start another', async () => {
    const server = virtualServer({ execute: () => 'done' });
    await server.play(async () => {
      const { id } = await server.send('go');
      await server.time.sleep(30 * DAY);
      await expect(server.get(id)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
      expect((await server.service.listTasks({}, call)).totalSize).toBe(0);
      const again = await server.send('go');
      expect(again.id).not.toBe(id);
      expect((await server.send('go')).id).toBe(again.id);
    });
  });

  it('reads a task as expired once a shorter retention has deleted its files, and keeps a small one', async () => {
    const server = virtualServer({
      execute: ({ text }) =>
        text === 'file' ? [{ raw: Buffer.alloc(3_000_000) }] : 'x'.repeat(text === 'entry' ? 100_000 : 1),
    });
    await server.play(async () => {
      const [small, ...large] = [
        await server.send('small'),
        await server.send('entry'),
        await server.send('file'),
      ];
      await server.time.sleep(10 * DAY);
      const whileFilesAreKept = server.instance({ retentionDays: 7, fileRetentionDays: 30 });
      expect((await whileFilesAreKept.listTasks({}, call)).tasks).toHaveLength(3);
      server.stores.files.get = async () => undefined;
      const shorter = server.instance({ retentionDays: 7 });
      for (const { id } of large)
        await expect(shorter.getTask({ id }, call)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
      server.calls.length = 0;
      const { tasks } = await shorter.listTasks({ historyLength: 0 }, call);
      expect(server.calls).not.toContain('files.get');
      expect(tasks.map(({ id }) => id)).toEqual([small.id]);
      // Raising it again brings no file back.
      await expect(server.get(large[0].id)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
    });
  });

  it('keeps the history and the workspace of a context in use, and forgets an idle one', async () => {
    let keptAlive = 0;
    const workspace: any = { list: async () => [], keepAlive: async () => keptAlive++ };
    const model = scriptedModel(({ messages }) => `${messages.length}`);
    const hooks = {
      afterModel: async (_: unknown, turn: any) => (turn.text === '0' ? turn.workspace.list() : undefined),
    };
    const server = virtualServer({ model, hooks }, { workspaces: () => workspace });
    await server.play(async () => {
      const answers = [];
      for (const [n, days] of [0, 20, 20, 31].entries()) {
        await server.time.sleep(days * DAY);
        answers.push((await server.send(`${n}`, { contextId: 'c' })).artifacts![0]!.parts[0]!.text);
      }
      expect(answers).toEqual(['1', '3', '5', '1']);
      expect(keptAlive).toBe(2);
    });
  });
});

describe('pushes', () => {
  it('retries with growing delays, gives up, and resumes when the config is created again', async () => {
    const record = vi.spyOn(metrics, 'record');
    const attempts: number[] = [];
    const delivered: string[] = [];
    let isUp = false;
    const send = async (_: unknown, event: any) => {
      if (!isUp) throw new Error(`503 on attempt ${attempts.push(server.time.now)}`);
      delivered.push(event.statusUpdate?.status.state ?? event.artifactUpdate.artifact.parts[0].text);
    };
    const server = virtualServer({ execute: () => 'done' }, { pushSender: { send } });
    await server.play(async () => {
      const webhook = { url: 'https://example.com/hook' };
      const { id } = await server.send('go', {}, { taskPushNotificationConfig: webhook });
      await server.time.sleep(DAY);
      const gaps = attempts.slice(1).map((at, index) => Math.round((at - attempts[index]!) / 1000));
      expect(gaps).toEqual([4, 8, 16, 32, 64, 128, 256, 512, 900]);
      expect(record.mock.calls.filter(([name]) => name === 'PushesFailed')).toHaveLength(1);
      isUp = true;
      await server.service.createPushConfig({ ...webhook, taskId: id }, call);
      await server.time.sleep(5000);
      expect(delivered).toEqual(['TASK_STATE_WORKING', 'done', COMPLETED]);
    });
  });
});

describe('large content', () => {
  it('keeps every event below 4 MiB, and the pieces add up', async () => {
    const text = '😀\u0001é'.repeat(600_000);
    const inline = Buffer.alloc(2 * 1024 * 1024, 7);
    const server = virtualServer({
      async execute(turn) {
        await turn.publish({
          artifactId: 'files',
          parts: [{ raw: inline }, { raw: inline }, { raw: turn.parts[0]!.raw!, filename: 'big.bin' }],
        });
        return text;
      },
    });
    await server.play(async () => {
      const raw = Buffer.alloc(4_000_000, 9);
      const sent = request('go', { parts: [{ raw: raw.toString('base64') }] });
      // The second stream is a retry, which starts from the finished task.
      for (let round = 0; round < 2; round++) {
        const events: any[] = await Array.fromAsync(await server.instance().streamMessage(sent, call));
        expect(Math.max(...events.map((event) => Buffer.byteLength(JSON.stringify(event))))).toBeLessThan(
          4 * 1024 * 1024,
        );
        expect(events.at(-1).statusUpdate.status.state).toBe(COMPLETED);
        const parts = events.flatMap((event) => event.artifactUpdate?.artifact.parts ?? []);
        expect(parts.every((part) => part.text?.isWellFormed() ?? true)).toBe(true);
        expect(parts.map((part) => part.text ?? '').join('') === text).toBe(true);
        expect(parts.filter((part) => part.raw === inline.toString('base64'))).toHaveLength(2);
        const stored = await server.stores.files.get(new URL(parts[2].url).pathname.slice(1));
        expect(raw.equals(stored!)).toBe(true);
        expect(
          (await server.get(events[0].task.id)).history![0]!.parts[0]!.raw === sent.message.parts[0]!.raw,
        ).toBe(true);
      }
    });
  });

  it('fails an answer whose metadata no event could carry', async () => {
    const server = virtualServer({
      execute: () => [{ text: 'a', metadata: { big: 'x'.repeat(5_000_000) } }],
    });
    await server.play(async () => expect((await server.send('go')).status.state).toBe('TASK_STATE_FAILED'));
  });

  it('never splits a surrogate pair between chunks', async () => {
    const server = virtualServer({
      async execute(turn) {
        for (const piece of ['a\ud83d', '\ude00b']) {
          turn.write(piece);
          await server.time.sleep(500);
        }
      },
    });
    await server.play(async () => {
      const events: any[] = await Array.fromAsync(await server.service.streamMessage(request('go'), call));
      expect(events.flatMap((event) => event.artifactUpdate?.artifact.parts[0].text ?? [])).toEqual([
        'a',
        '😀b',
        '',
      ]);
    });
  });
});
