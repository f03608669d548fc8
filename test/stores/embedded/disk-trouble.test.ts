import { existsSync, renameSync, rmSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type AgentOptions, createA2AApp, defineAgent, openAuthenticator } from 'a2a-cdk/runtime';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { scratchFolder } from '../../support/scratch.ts';
import { DAY_MS, filesIn, open, watchConnection } from './open-storage.ts';

vi.mock('node:fs/promises', { spy: true });

const KEY = `${'ab'.repeat(32)}/cd`;
const LATER = Date.now() + DAY_MS;

async function startApp(dataDir: string, execute: AgentOptions['execute'] = () => 'Done.') {
  vi.stubEnv('POWERTOOLS_LOG_LEVEL', 'WARN');
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  const agent = defineAgent({ name: 'agent', description: 'Answers.', execute });
  const app = await createA2AApp(agent, { auth: openAuthenticator(), dataDir });
  onTestFinished(async () => {
    await app.close();
    logged.mockRestore();
  });
  const headers = { 'a2a-version': '1.0', 'content-type': 'application/json' };
  const call = (path: string, init?: RequestInit) =>
    app.fetch(new Request(`http://127.0.0.1/${path}`, { headers, ...init }));
  return {
    call,
    log: () => logged.mock.calls.join('\n'),
    send: (messageId: string, text = 'Go.') =>
      call('message:send', {
        method: 'POST',
        body: JSON.stringify({ message: { messageId, role: 'ROLE_USER', parts: [{ text }] } }),
      }),
  };
}

const taskOf = async (response: Response) => ((await response.json()) as any).task;

afterEach(() => vi.unstubAllEnvs());

it('answers 503 on a full disk, logs why, still reads, and serves again once there is room', async () => {
  const [connection, dataDir] = [watchConnection(), scratchFolder()];
  const { send, call, log } = await startApp(dataDir);
  const earlier = await taskOf(await send('earlier'));
  const long = 'x'.repeat(50_000);

  // SQLite takes this as "no larger than now", and then fails a write as it does on a full disk.
  connection().exec('PRAGMA max_page_count = 1');
  const refused = await send('later', long);
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([503, '1']);
  expect(log()).toContain(`Cannot use the data folder ${dataDir}: its disk is full.`);
  expect((await call(`tasks/${earlier.id}`)).status).toBe(200);

  connection().exec('PRAGMA max_page_count = 1000000');
  expect((await taskOf(await send('later', long))).status.state).toBe('TASK_STATE_COMPLETED');
  expect(await (await call('tasks')).json()).toMatchObject({ totalSize: 2 });
});

it('answers 503 when a workspace write meets a full disk, and finishes the turn once there is room', async () => {
  let isFull = true;
  const { send } = await startApp(scratchFolder(), async ({ workspace }) => {
    if (isFull)
      vi.mocked(mkdir).mockRejectedValueOnce(Object.assign(new Error('no space'), { code: 'ENOSPC' }));
    await workspace.write('notes.txt', 'kept');
    return Buffer.from((await workspace.read('notes.txt'))!).toString();
  });

  expect((await send('first')).status).toBe(503);
  isFull = false;
  expect((await taskOf(await send('first'))).artifacts[0].parts[0].text).toBe('kept');
});

it('fails only the write that does not fit', async () => {
  const connection = watchConnection();
  const { tasks } = (await open(scratchFolder())).backend;
  connection().exec('PRAGMA max_page_count = 1');

  const results = await Promise.allSettled(
    [10, 50_000, 10].map((length, position) =>
      tasks.appendEntry('aa', { position, body: 'x'.repeat(length) }, LATER),
    ),
  );

  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect((await tasks.entriesFrom('aa', 0)).map(({ position }) => position)).toEqual([0, 2]);
});

it('leaves no part of a file or session that did not fit', async () => {
  const folder = scratchFolder();
  const { files, sessions } = (await open(folder)).backend;
  const before = filesIn(folder);

  for (const write of [
    () => files.put(KEY, Buffer.from('ab')),
    () => sessions.write(KEY, Buffer.from('ab'), undefined),
  ]) {
    vi.mocked(writeFile).mockImplementationOnce(async (path) => {
      await writeFile(path, 'a');
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    });
    await expect(write()).rejects.toThrow('its disk is full');
  }

  expect(filesIn(folder)).toEqual(before);
});

it('answers 503 and says so when its folder is deleted during a turn', async () => {
  const dataDir = join(scratchFolder(), 'data');
  const { send, call, log } = await startApp(dataDir, () => {
    rmSync(dataDir, { recursive: true });
    return 'Done.';
  });

  const responses = [await send('first', 'x'.repeat(100_000)), await send('second'), await call('tasks')];

  expect(responses.map(({ status }) => status)).toEqual([503, 503, 503]);
  expect(log()).toContain(`The data folder ${dataDir} or its database was deleted or moved`);
  expect(existsSync(dataDir)).toBe(false);
});

it.each(['', 'a2a.sqlite', 'a2a.sqlite-wal'])(
  'refuses every call while data/%s is away, and goes on when it is back',
  async (name) => {
    const root = scratchFolder();
    const storage = await open(join(root, 'data'));
    const { tasks, pushConfigs, sessions, files, queue } = storage.backend;
    const calls = [
      () => tasks.appendEntry('aa', { position: 0, body: '{}' }, LATER),
      () => tasks.lastEntry('aa'),
      () => pushConfigs.delete('aa', 'bb'),
      () => queue.send('wake', 900),
      () => sessions.read(KEY),
      () => sessions.write(KEY, Buffer.from('{}'), undefined),
      () => files.get(KEY),
      () => files.put(KEY, Buffer.from('{}')),
    ];
    const link = new URL(await files.url(KEY, {}));

    renameSync(join(root, 'data', name), join(root, 'away'));
    for (const call of calls) await expect(call()).rejects.toThrow('was deleted or moved');
    expect((await storage.download!(link))!.status).toBe(503);
    const workspace = storage.backend.workspaces!('ab'.repeat(32));
    for (const call of [() => workspace.read('a'), () => workspace.write('a', 'b')])
      await expect(call()).rejects.toMatchObject({ name: 'StoreUnavailable' });

    renameSync(join(root, 'away'), join(root, 'data', name));
    expect(await tasks.lastEntry('aa')).toBeUndefined();
    for (const call of calls) await call();
    expect((await storage.download!(link))!.status).toBe(200);
  },
);

it("neither writes to nor harms another server's folder that has taken the place of its own", async () => {
  const dataDir = join(scratchFolder(), 'data');
  const first = await open(dataDir);
  rmSync(dataDir, { recursive: true });
  const { tasks } = (await open(dataDir)).backend;

  await expect(first.backend.files.put(KEY, Buffer.from('{}'))).rejects.toThrow('was deleted or moved');
  await first.close();

  expect(await tasks.appendEntry('aa', { position: 0, body: '{}' }, LATER)).toBe(true);
});
