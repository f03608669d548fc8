import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { DatabaseSync } from 'node:sqlite';
import { ClassicLevel } from 'classic-level';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import type { WakeHandler } from '../../../lambda/stores/storage.ts';
import type { TaskSummary } from '../../../lambda/tasks/ports.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { bytesIn, DAY_MS, deliver, leftWakeUps, open, watchConnection } from './open-storage.ts';

const HEX = 'ab'.repeat(32);
const KEY = `${HEX}/cd`;
const LATER = Date.now() + DAY_MS;
const OWN = { owner: 'aa', now: 0 };

const summaryOf = (task: string, position = 1): TaskSummary => ({
  task,
  owner: OWN.owner,
  context: 'cc',
  state: 'TASK_STATE_WORKING',
  updatedAt: position,
  position,
  expiresAt: LATER,
});

afterEach(() => vi.restoreAllMocks());

it('lets one server at a time have the folder', async () => {
  const folder = scratchFolder();
  const first = await open(folder);

  await expect(open(folder)).rejects.toThrow(`The data folder ${folder} is in use by another server.`);
  await first.close();
  await expect(open(folder)).resolves.toBeDefined();
});

it('refuses a folder in a newer format, and a file', async () => {
  const folder = scratchFolder({ file: '' });
  const state = new ClassicLevel(join(folder, 'state'));
  await state.put('folder', JSON.stringify({ format: 3 }));
  await state.close();

  await expect(open(folder)).rejects.toThrow(/has format 3.*Upgrade/);
  await expect(open(join(folder, 'file'))).rejects.toThrow(/Cannot use .* as the data folder/);
});

it('refuses a database in a newer format, and leaves it unchanged', async () => {
  const folder = scratchFolder();
  await (await open(folder)).close();
  const newer = new DatabaseSync(join(folder, 'a2a.sqlite'));
  newer.exec('PRAGMA user_version = 2');
  newer.close();
  const before = bytesIn(folder);

  await expect(open(folder)).rejects.toThrow(/database .* has format 2, .* reads up to 1. Upgrade/);
  expect(bytesIn(folder) === before).toBe(true);
});

it('refuses a file that is no database, and leaves it unchanged', async () => {
  const notes = 'My own notes. '.repeat(100);
  const folder = scratchFolder({ 'a2a.sqlite': notes });

  await expect(open(folder)).rejects.toThrow(`Cannot use the data folder ${folder}: file is not a database.`);
  expect(readFileSync(join(folder, 'a2a.sqlite'), 'utf8')).toBe(notes);
});

it('neither replaces nor lists a summary in a newer format', async () => {
  const connection = watchConnection();
  const { tasks } = (await open(scratchFolder())).backend;
  await Promise.all(['01', '02'].map((task) => tasks.putSummary(summaryOf(task), LATER)));
  connection().exec("UPDATE summaries SET format = 2 WHERE task = '02'");

  await tasks.putSummary(summaryOf('02', 9), LATER);

  expect(await tasks.listSummaries(OWN, 10)).toEqual([summaryOf('01')]);
  expect(await tasks.countSummaries(OWN)).toBe(1);
  expect(connection().prepare("SELECT format, position FROM summaries WHERE task = '02'").all()).toEqual([
    { format: 2, position: 1 },
  ]);
});

it('flushes every commit, and commits once for the writes that arrive together', async () => {
  const connection = watchConnection();
  const { tasks } = (await open(scratchFolder())).backend;
  const FULL = 2;
  expect(connection().prepare('PRAGMA synchronous').get()).toEqual({ synchronous: FULL });
  const { mock } = vi.spyOn(DatabaseSync.prototype, 'exec');
  const commits = () => mock.calls.filter(([sql]) => sql === 'COMMIT').length;
  const before = commits();

  await Promise.all(
    Array.from({ length: 50 }, (_, position) => tasks.appendEntry('aa', { position, body: '{}' }, LATER)),
  );

  expect(commits() - before).toBe(1);
});

it('keeps every acknowledged write through kill -9, lists each task once, and prints no warning', async () => {
  const folder = scratchFolder();
  const writer = spawn(process.execPath, ['--import', 'tsx', join(import.meta.dirname, 'writer.ts'), folder]);
  onTestFinished(() => void writer.kill('SIGKILL'));
  const closed = once(writer, 'close');
  let errors = '';
  writer.stderr.on('data', (chunk) => (errors += chunk));
  let refusal: unknown;
  const acknowledged = new Map<string, number>();
  for await (const line of createInterface({ input: writer.stdout })) {
    const [task, position] = line.split(' ') as [string, string];
    if (acknowledged.size === 0) refusal = await open(folder).catch(String);
    acknowledged.set(task, Number(position));
    if (Number(position) >= 20) writer.kill('SIGKILL');
  }
  await closed;
  expect([errors, writer.signalCode]).toEqual(['', 'SIGKILL']);
  expect(refusal).toContain('in use by another server');

  const { tasks } = (await open(folder)).backend;
  const listed = await tasks.listSummaries(OWN, 1000);
  expect(listed.map(({ task }) => task).sort()).toEqual([...acknowledged.keys()].sort());
  expect(await tasks.countSummaries(OWN)).toBe(acknowledged.size);
  for (const { task, position } of listed) {
    expect(position).toBeGreaterThanOrEqual(acknowledged.get(task)!);
    expect((await tasks.entriesFrom(task, 0)).length).toBeGreaterThan(position);
  }
});

it('prepares a statement once, leaves none open, and answers each from an index', async () => {
  const connection = watchConnection();
  const { tasks, pushConfigs } = (await open(scratchFolder())).backend;
  const prepare = vi.spyOn(DatabaseSync.prototype, 'prepare');
  const readsOf = async (task: string) => {
    await tasks.lastEntry(task);
    await tasks.entriesFrom(task, 1);
    await tasks.entriesAt(task, [...Array(Number(task)).keys()]);
    await tasks.readLock(task);
    await pushConfigs.list(task);
    for (const filter of [OWN, { ...OWN, context: task }]) {
      await tasks.listSummaries(filter, Number(task), { updatedAt: 9, task });
      await tasks.countSummaries(filter);
    }
  };

  for (let task = 1; task <= 200; task++) await readsOf(String(task));

  const queries = prepare.mock.calls.map(([sql]) => sql);
  expect(queries).toHaveLength(9);
  const steps = queries.flatMap((sql) => connection().prepare(`EXPLAIN QUERY PLAN ${sql}`).all());
  expect(steps.filter(({ detail }) => /^SCAN (?!json_each)|TEMP B-TREE/.test(String(detail)))).toEqual([]);
  // SQLite refuses this while any statement is open.
  expect(() => connection().exec('VACUUM')).not.toThrow();
});

it("delivers an earlier process's wake-ups at once, to the same agent only, and then forgets them", async () => {
  const folder = scratchFolder();
  const first = await open(folder);
  await first.backend.queue.send('later', 900);
  await first.close();

  const seenBy = async (serverId: string) => {
    const storage = await open(folder, serverId);
    const seen = await leftWakeUps(storage);
    await storage.close();
    return seen;
  };
  expect(await seenBy('agent-2')).toEqual([]);
  expect(await seenBy('agent')).toEqual(['later']);
  expect(await seenBy('agent')).toEqual([]);
});

it('holds a delayed wake-up back, and repeats one that fails', async () => {
  const storage = await open(scratchFolder());
  const handle = vi.fn<WakeHandler>().mockRejectedValueOnce(new Error('outage')).mockResolvedValue();
  const stop = deliver(storage, handle);

  await storage.backend.queue.send('later', 900);
  await storage.backend.queue.send('now', 0);

  await expect.poll(() => handle.mock.calls).toEqual([['now'], ['now']]);
  await stop();
});

it('serves a file by a link that outlasts a restart, but not a change or its hour', async () => {
  const folder = scratchFolder();
  const first = await open(folder);
  await first.backend.files.put(KEY, Buffer.from('<script>'));
  const link = await first.backend.files.url(KEY, { filename: '予算 "1".html', mediaType: 'text/html' });
  await first.close();
  const second = await open(folder);
  const get = async (url: string) => (await second.download!(new URL(url)))!;

  const response = await get(link);
  expect(await response.text()).toBe('<script>');
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-type': 'text/html',
    'content-disposition': "attachment; filename*=UTF-8''%E4%BA%88%E7%AE%97%20%221%22.html",
    'content-security-policy': 'sandbox',
  });
  for (const changed of [
    link.replace('/cd?', '/ce?'),
    link.replace('expires=', 'expires=9'),
    link.slice(0, -1),
  ]) {
    expect((await get(changed)).status).toBe(403);
  }
  vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_601_000);
  expect(await (await get(link)).text()).toMatch(/expired/);
});

it("removes what has expired, and nothing of the user's", async () => {
  const old = [`files/${KEY}`, `sessions/${HEX}/old`];
  const kept = [`sessions/${HEX}/fresh`, 'files/notes.txt'];
  const folder = scratchFolder(Object.fromEntries([...old, ...kept].map((name) => [name, ''])));
  const first = await open(folder);
  await first.backend.tasks.appendEntry('aa', { position: 0, body: '{}' }, Date.now() - 2000);
  await first.backend.tasks.appendEntry('bb', { position: 0, body: '{}' }, Date.now() + DAY_MS);
  await first.close();
  const longAgo = new Date(Date.now() - 33 * DAY_MS);
  for (const name of [...old, 'files/notes.txt']) utimesSync(join(folder, name), longAgo, longAgo);

  const { tasks } = (await open(folder)).backend;

  await expect.poll(() => [...old, ...kept].filter((name) => existsSync(join(folder, name)))).toEqual(kept);
  await expect.poll(() => tasks.lastEntry('aa')).toBeUndefined();
  expect(await tasks.lastEntry('bb')).toBeDefined();
});

it('takes the bytes of expired records out of its files, which shrink', async () => {
  const folder = scratchFolder();
  const first = await open(folder, 'renamed');
  const { tasks, pushConfigs, queue } = first.backend;
  const now = Date.now();
  // Records of three lifetimes lie side by side, so that SQLite moves some of them before their own time comes.
  const days = [1, 40, 80, 1, 40];
  await Promise.all([
    queue.send('<lasts 1>', 900),
    ...Array.from({ length: 1500 }, (_, n) => {
      const [lasts, key] = [days[n % days.length]!, n.toString(16)];
      const body = `<lasts ${lasts}>`.repeat(n % 100 ? 10 + ((n * 37) % 90) : 5000);
      const deleteAfter = now + lasts * DAY_MS;
      return [
        tasks.appendEntry(key, { position: 0, body }, deleteAfter),
        tasks.putSummary({ ...summaryOf(key), context: `<lasts ${lasts}>` }, deleteAfter),
        tasks.writeLock(key, { version: 'v', body }, undefined, deleteAfter),
        pushConfigs.write(key, 'aa', { version: 'v', body }, undefined, deleteAfter),
      ];
    }).flat(),
  ]);
  await first.close();
  const sizeOf = (name: string) => statSync(join(folder, name)).size;

  for (const [day, left] of [
    [35, ['<lasts 40>', '<lasts 80>']],
    [50, ['<lasts 80>']],
  ] as const) {
    const before = sizeOf('a2a.sqlite');
    vi.spyOn(Date, 'now').mockReturnValue(now + day * DAY_MS);
    const storage = await open(folder);

    await expect.poll(() => sizeOf('a2a.sqlite') < 0.7 * before && sizeOf('a2a.sqlite-wal')).toBe(0);
    expect([...new Set(bytesIn(folder).match(/<lasts \d+>/g))].sort()).toEqual(left);
    expect(await storage.backend.tasks.lastEntry('2')).toBeDefined();
    await storage.close();
  }
});

it('finishes the writes in flight when it closes, and refuses later ones', async () => {
  const folder = scratchFolder();
  const storage = await open(folder);
  const append = (position: number) =>
    storage.backend.tasks.appendEntry('aa', { position, body: '{}' }, LATER);
  const writes = [0, 1, 2].map(append);

  await storage.close();

  expect(await Promise.all(writes)).toEqual([true, true, true]);
  await expect(append(3)).rejects.toThrow('has been closed');
  expect(await (await open(folder)).backend.tasks.entriesFrom('aa', 0)).toHaveLength(3);
});
