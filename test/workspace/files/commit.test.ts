import { existsSync, readdirSync, utimesSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { commit, finishCommits } from '../../../lambda/workspace/files/commit.ts';
import { ContextFolder } from '../../../lambda/workspace/files/context-folder.ts';
import { takeLock } from '../../../lambda/workspace/files/lock.ts';
import { localWorkspaces } from '../../../lambda/workspace/local.ts';
import { temporaryRoot } from '../temporary-root.ts';

const disk = vi.hoisted(() => ({
  stepsLeft: Infinity,
  running: new Set<Promise<unknown>>(),
  moved: [] as string[],
}));

// After `stepsLeft` changes to the disk, every further one fails, as if the process had died.
vi.mock('node:fs/promises', async (original) => {
  const real: any = await original();
  const mortal = ['mkdir', 'rename', 'rm', 'writeFile'].map((name) => [
    name,
    (...args) => {
      const step = disk.stepsLeft-- > 0 ? real[name](...args) : Promise.reject(new Error('died'));
      disk.running.add(step);
      if (name === 'rename') disk.moved.push(args[0]);
      return step;
    },
  ]);
  return { ...real, ...Object.fromEntries(mortal) };
});

async function prepare(files) {
  const root = temporaryRoot();
  const workspace = localWorkspaces(root)('one');
  for (const [path, content] of Object.entries<string>(files)) await workspace.write(path, content);
  const folder = new ContextFolder({ root, quotaBytes: 1000 }, 'one');
  const contents = async () => {
    const read = async ({ path }) => [path, Buffer.from((await workspace.read(path))!).toString()];
    return Object.fromEntries(await Promise.all((await workspace.list()).map(read)));
  };
  return { folder, contents, lock: () => takeLock(folder.privatePath('locks'), 0) };
}

describe('the lock', () => {
  it('has one holder at a time, and leaves one folder behind', async () => {
    const locks = temporaryRoot();
    const holders: number[] = [];
    let holding = 0;
    const contend = async () => {
      const lock = (await takeLock(locks, 60_000))!;
      holders.push(++holding);
      await setImmediate();
      holding--;
      await lock.release();
    };
    await Promise.all(Array.from({ length: 8 }, contend));
    expect(holders).toEqual(Array(8).fill(1));
    expect(readdirSync(locks)).toEqual(['8']);
  });

  it('passes from a silent holder to one waiter, and fences the old holder out', async () => {
    const { folder, contents, lock } = await prepare({ a: 'old' });
    const paused = (await lock())!;
    expect(await lock()).toBeUndefined();

    const longAgo = new Date(Date.now() - 16_000);
    utimesSync(dirname(paused.stage), longAgo, longAgo);
    const winners = (await Promise.all([lock(), lock(), lock()])).filter((each) => each !== undefined);
    expect(winners).toHaveLength(1);
    // On NFS the old holder could still reach a stage that had only moved along with its folder.
    expect(disk.moved).toContain(paused.stage);

    await expect(
      commit(folder, paused, { removed: [], written: [{ path: 'a', content: 'late' }] }),
    ).rejects.toThrow('ENOENT');
    await paused.release();
    expect(await lock()).toBeUndefined();
    expect(await contents()).toEqual({ a: 'old' });
    await winners[0].release();
  });
});

describe('a commit', () => {
  it('makes all of its changes or none, wherever the process dies', async () => {
    const before = { kept: '1', changed: '2', 'gone/file': '3', 'was-folder/file': '4', 'was-file': '5' };
    const after = { kept: '1', changed: 'two', 'was-folder': 'four', 'was-file/file': 'five' };
    const changes = {
      removed: ['gone', 'gone/file', 'was-folder/file'],
      written: [
        { path: 'changed', content: 'two' },
        { path: 'was-folder', content: 'four' },
        { path: 'was-file' },
        { path: 'was-file/file', content: 'five' },
      ],
    };
    const outcomes: unknown[] = [];
    for (let steps = 0, finished = false; !finished && steps < 50; steps++) {
      const { folder, contents, lock } = await prepare(before);
      const held = (await lock())!;
      disk.stepsLeft = steps;
      finished = (await Promise.allSettled([commit(folder, held, changes)]))[0].status === 'fulfilled';
      await held.release();
      await Promise.allSettled(disk.running);
      const decided = !existsSync(held.stage);
      disk.stepsLeft = Infinity;

      await finishCommits(folder);
      expect(await contents()).toEqual(decided ? after : before);
      outcomes.push(decided);
    }
    expect(outcomes.length).toBeGreaterThan(12);
    expect(new Set(outcomes)).toEqual(new Set([false, true]));
  });
});
