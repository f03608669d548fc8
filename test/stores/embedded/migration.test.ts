// The folder is one that release 0.1.0 wrote. test/formats continues its conversations.
import { createHmac } from 'node:crypto';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { ClassicLevel } from 'classic-level';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { type Recording, unpack } from '../../formats/keeper.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { bytesIn, filesIn, leftWakeUps, open } from './open-storage.ts';

vi.mock('node:fs/promises', { spy: true });

const recording: Recording = JSON.parse(
  readFileSync(join(import.meta.dirname, '../../fixtures/formats/0.1.0.json'), 'utf8'),
);
const isInLevelDb = (name: string) => /^(state|tasks)\//.test(name);

function oldFolder(): string {
  const folder = scratchFolder();
  unpack(recording.files, folder);
  return folder;
}

async function withLevel<Result>(path: string, use: (level: ClassicLevel) => Promise<Result>) {
  const level = new ClassicLevel(path);
  return use(level).finally(() => level.close());
}

const recordsIn = (path: string) => withLevel(path, (level) => level.iterator().all());

/** As 0.1.0 reads it, which refuses any above 1. */
const formatOf = (folder: string) =>
  withLevel(join(folder, 'state'), async (level) => JSON.parse((await level.get('folder'))!).format);

async function oldContents(folder: string) {
  const [state, table] = [await recordsIn(join(folder, 'state')), await recordsIn(join(folder, 'tasks'))];
  const items = table.filter(([key]) => key.startsWith('item-')).map(([, item]) => JSON.parse(item));
  const ofKind = (kind: string) =>
    items
      .filter(({ pk }) => pk.S.startsWith(`${kind}#`))
      .map((item) => ({ ...item, id: item.pk.S.slice(kind.length + 1) }));
  return {
    secret: JSON.parse(state.find(([key]) => key === 'folder')![1]).secret,
    wakeUps: state.filter(([key]) => key.startsWith('wake-up/keeper/')).map(([, message]) => message),
    entries: ofKind('log'),
    summaries: ofKind('summary').sort((a, b) => (a.callerSk.S < b.callerSk.S ? 1 : -1)),
    locks: ofKind('lock'),
    webhooks: ofKind('push'),
  };
}

/** Opens the folder, and expects everything that it held, once. */
async function expectMigrated(folder: string, old: Awaited<ReturnType<typeof oldContents>>) {
  const storage = await open(folder, 'keeper');
  const { tasks, pushConfigs, files } = storage.backend;

  for (const { id, sk, body } of old.entries)
    expect(await tasks.entriesAt(id, [Number(sk.S)])).toEqual([{ position: Number(sk.S), body: body.S }]);
  expect(await tasks.listSummaries({ owner: old.summaries[0].callerPk.S, now: 0 }, 1000)).toEqual(
    old.summaries.map((item) => ({
      task: item.id,
      owner: item.callerPk.S,
      context: item.contextKey.S,
      state: item.taskState.S,
      updatedAt: Number(item.callerSk.S.split('#')[0]),
      position: Number(item.logPosition.N),
      expiresAt: Number(item.expiresAt.N),
    })),
  );
  for (const { id, version, body } of old.locks) {
    const { lease: _, ...free } = JSON.parse(body.S.slice(body.S.indexOf('{')));
    const lock = (await tasks.readLock(id))!;
    expect([lock.version, JSON.parse(lock.body)]).toEqual([version.S, free]);
  }
  for (const { id, version, body } of old.webhooks)
    expect(await pushConfigs.list(id)).toEqual([{ version: version.S, body: body.S }]);
  expect(await leftWakeUps(storage)).toEqual(old.wakeUps);
  const link = new URL(await files.url('aa/bb', {})).searchParams;
  const signed = JSON.stringify(['aa/bb', link.get('expires'), '', '']);
  expect(link.get('signature')).toBe(createHmac('sha256', old.secret).update(signed).digest('hex'));
  await storage.close();

  expect(filesIn(folder).filter((name) => !name.startsWith('state/'))).toEqual([
    'a2a.sqlite',
    ...Object.keys(recording.files).filter((name) => !isInLevelDb(name)),
  ]);
  expect(bytesIn(join(folder, 'state'))).not.toMatch(/dueAt|secret/);
  expect(await recordsIn(join(folder, 'state'))).toEqual([['folder', '{"format":2}']]);
}

/** Calls `before` ahead of each call of a method, and otherwise leaves it as it is. */
function precede(target: any, method: string, before: (self: any, ...values: any[]) => void) {
  const original = target[method];
  vi.spyOn(target, method).mockImplementation(function (this: unknown, ...values: unknown[]) {
    before(this, ...values);
    return original.apply(this, values);
  });
}

/** The folder as a kill would leave it before each step of a migration that changes it. */
async function stopsOfMigration(folder: string): Promise<string[]> {
  const stops = new Map<string, string>();
  const stop = () => {
    const state = filesIn(folder).join() + bytesIn(folder);
    if (stops.has(state)) return;
    stops.set(state, scratchFolder());
    cpSync(folder, stops.get(state)!, { recursive: true });
  };
  precede(DatabaseSync.prototype, 'exec', stop);
  for (const method of ['get', 'put', 'clear', 'compactRange', 'close'])
    precede(ClassicLevel.prototype, method, stop);
  const real = await vi.importActual<typeof import('node:fs/promises')>('node:fs/promises');
  vi.mocked(rm).mockImplementation((...values) => (stop(), real.rm(...values)));
  vi.mocked(rmdir).mockImplementation((...values) => (stop(), real.rmdir(...values)));

  const storage = await open(folder, 'keeper');
  for (const mock of [rm, rmdir]) vi.mocked(mock).mockReset();
  vi.restoreAllMocks();
  await storage.close();
  return [...stops.values()];
}

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'], now: recording.at, shouldAdvanceTime: true }));
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

it('brings every record over with its expiry, and makes no repeat of a stale index row', async () => {
  const folder = oldFolder();
  await withLevel(join(folder, 'tasks'), async (level) => {
    const [[key, row]] = await level.iterator({ gt: 'index-', limit: 1 }).all();
    expect(key).toMatch(/^index-global~tasks~byCaller~/);
    await level.put(`${key}0`, row);
  });
  const old = await oldContents(folder);
  for (const records of Object.values(old)) expect(records.length).toBeGreaterThan(0);

  await expectMigrated(folder, old);

  expect(existsSync(join(folder, 'tasks'))).toBe(false);
  const database = new DatabaseSync(join(folder, 'a2a.sqlite'));
  const { entries, summaries, locks, webhooks: push_configs } = old;
  for (const [table, items] of Object.entries({ entries, summaries, locks, push_configs })) {
    const rows = database.prepare(`SELECT delete_after FROM ${table} ORDER BY 1`).all();
    expect(rows.map((row) => row.delete_after)).toEqual(
      items.map(({ ttl }) => ttl.N * 1000).sort((a, b) => a - b),
    );
  }
  database.close();
});

it('finishes after a kill at any step, with what 0.1.0 changed while it could still open the folder', async () => {
  const old = await oldContents(oldFolder());
  const stops = await stopsOfMigration(oldFolder());
  const formats: number[] = [];
  for (const folder of stops) formats.push(await formatOf(folder));
  const turningPoint = formats.indexOf(2);
  expect(Math.min(turningPoint, stops.length - turningPoint)).toBeGreaterThan(4);

  for (const folder of stops.slice(0, turningPoint)) {
    expect(await oldContents(folder)).toEqual(old);
    await withLevel(join(folder, 'state'), async (level) => {
      await level.clear({ gt: 'wake-up/' });
      await level.put('wake-up/keeper/1', 'sent since');
    });
    await expectMigrated(folder, { ...old, wakeUps: ['sent since'] });
  }
  for (const folder of stops.slice(turningPoint)) await expectMigrated(folder, old);
});

it('leaves the folder as 0.1.0 had it when the disk fills, and finishes once there is room', async () => {
  const folder = oldFolder();
  const old = await oldContents(folder);
  precede(DatabaseSync.prototype, 'prepare', (connection, sql) => {
    if (sql.startsWith('INSERT INTO entries')) connection.exec('PRAGMA max_page_count = 1');
  });

  await expect(open(folder)).rejects.toThrow(/its disk is full.*its data is unchanged/);
  expect(filesIn(folder).filter((name) => name.includes('sqlite'))).toEqual([]);
  expect([await formatOf(folder), await oldContents(folder)]).toEqual([1, old]);

  vi.restoreAllMocks();
  await expectMigrated(folder, old);
});

it('names a damaged record, and removes nothing', async () => {
  const folder = oldFolder();
  await withLevel(join(folder, 'tasks'), (level) => level.put('item-tasks~broken', '{"pk":'));
  const before = await recordsIn(join(folder, 'tasks'));

  await expect(open(folder)).rejects.toThrow('the record broken in tasks/ is damaged');
  expect([await formatOf(folder), await recordsIn(join(folder, 'tasks'))]).toEqual([1, before]);
});

it('waits for a server of 0.1.0 to let go of the folder', async () => {
  const folder = oldFolder();
  const old = await oldContents(folder);

  await withLevel(join(folder, 'state'), async (level) => {
    await level.open();
    await expect(open(folder)).rejects.toThrow(`The data folder ${folder} is in use by another server.`);
  });

  await expectMigrated(folder, old);
});

it("keeps a user's own file in tasks/", async () => {
  const folder = oldFolder();
  writeFileSync(join(folder, 'tasks/todo.log'), 'Mine.');

  await open(folder);

  expect(filesIn(join(folder, 'tasks'))).toEqual(['todo.log']);
});

it('marks a new folder so that 0.1.0 refuses it too', async () => {
  const folder = scratchFolder();
  await (await open(folder)).close();

  expect(await formatOf(folder)).toBe(2);
  await expect(open(folder)).resolves.toBeDefined();
});

it('does not choose between its database and a backup of 0.1.0 that was unpacked over it', async () => {
  const folder = scratchFolder();
  await (await open(folder)).close();
  unpack(recording.files, folder);

  await expect(open(folder)).rejects.toThrow(
    'has tasks both in a2a.sqlite and, from release 0.1.0, in tasks/',
  );
});
