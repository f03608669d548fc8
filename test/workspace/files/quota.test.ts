// Each test starts from a tally that shows plenty of room, so a change that it misses lets too much in.
import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ContextFolder } from '../../../lambda/workspace/files/context-folder.ts';
import { updateTally } from '../../../lambda/workspace/files/tally.ts';
import { MAX_ENTRIES } from '../../../lambda/workspace/limits.ts';
import { localWorkspaces } from '../../../lambda/workspace/local.ts';
import { serveRequest } from '../../../lambda/workspace/operations.ts';
import { clockPasses, temporaryRoot } from '../temporary-root.ts';

const disk = vi.hoisted(() => ({ stepsLeft: Infinity }));

// After `stepsLeft` changes to the disk, every further one fails, as if the process had died.
vi.mock('node:fs/promises', async (original) => {
  const real: any = await original();
  const mortal = ['mkdir', 'rename', 'rm', 'truncate', 'writeFile'].map((name) => [
    name,
    (...args) => (disk.stepsLeft-- > 0 ? real[name](...args) : Promise.reject(new Error('died'))),
  ]);
  return { ...real, ...Object.fromEntries(mortal) };
});

const QUOTA = 100;
const bytes = (count: number) => 'x'.repeat(count);

async function counted() {
  const root = temporaryRoot();
  const workspace = localWorkspaces(root, QUOTA)('one');
  await workspace.write('empty', '');
  const recount = async () => {
    await clockPasses(root);
    await workspace.write('empty', '');
  };
  await recount();
  const expectRoom = async (room: number) => {
    await expect(workspace.write('last', bytes(room + 1))).rejects.toThrow('The workspace is full');
    await workspace.write('last', bytes(room));
  };
  return { root, workspace, recount, expectRoom, at: (path: string) => join(root, 'one', path) };
}

it('gives back the room of files that were replaced or removed', async () => {
  const { workspace, expectRoom } = await counted();
  for (const size of [50, 40, 30]) await workspace.write('replaced', bytes(size));
  await workspace.write('folder/removed', bytes(60));
  await workspace.remove('folder');
  await expectRoom(70);
});

it('counts what a sandbox call wrote', async () => {
  const { workspace, expectRoom } = await counted();
  const program = {
    language: 'shell' as const,
    source: 'echo 123456789 > a',
    reset: false,
    timeoutSeconds: 60,
  };
  await workspace.run('call', program, new AbortController().signal);
  await expectRoom(90);
});

it('holds against instances that race', async () => {
  const { root, workspace } = await counted();
  // Writers in one process take turns, unless they know the folder by different names.
  const instances = Array.from({ length: 12 }, (_, index) => {
    symlinkSync(root, join(root, `mount-${index}`), 'junction');
    return localWorkspaces(join(root, `mount-${index}`), QUOTA)('one');
  });
  await Promise.all(instances.map((instance, index) => instance.write(`fits-${index}`, bytes(5))));
  await Promise.allSettled(instances.map((instance, index) => instance.write(`more-${index}`, bytes(15))));
  const sizes = (await workspace.list()).map(({ size }) => size);
  expect(sizes.filter((size) => size === 15).length).toBeLessThanOrEqual(2);
});

it('loses no change to the tally, from its very first', async () => {
  const folder = new ContextFolder({ root: temporaryRoot(), quotaBytes: QUOTA }, 'one');
  await folder.create();
  const add = () => updateTally(folder, (tally) => ({ ...tally, claimedBytes: tally.claimedBytes + 1 }));
  const seen = await Promise.all(Array.from({ length: 10 }, add));
  expect(new Set(seen.map(({ claimedBytes }) => claimedBytes)).size).toBe(10);
  expect(readdirSync(folder.privatePath('tally'))).toEqual(['1_10_0_0_0_-1_-1']);
});

it('is true wherever a writer dies', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000 }); // What it leaves is then abandoned.
  onTestFinished(() => void vi.useRealTimers());
  let landed = false;
  for (let steps = 0; !landed; steps++) {
    const { workspace, expectRoom } = await counted();
    disk.stepsLeft = steps;
    await Promise.allSettled([workspace.write('file', bytes(60))]);
    disk.stepsLeft = Infinity;
    landed = (await workspace.read('file')) !== undefined;
    await expectRoom(landed ? 40 : 100);
  }
});

it('counts an upload of 0.1.0, from before it has a size until it has landed', async () => {
  const { at, recount, workspace, expectRoom } = await counted();
  writeFileSync(at('.a2a/uploads/upload'), '');
  await recount();
  writeFileSync(at('.a2a/uploads/upload'), bytes(60));
  await expect(workspace.write('last', bytes(41))).rejects.toThrow('The workspace is full');
  renameSync(at('.a2a/uploads/upload'), at('file'));
  await expectRoom(40);
});

it.each(['uploads', 'commits'])('counts a file that 0.1.0 moved in through %s', async (stage) => {
  const { at, recount, expectRoom } = await counted();
  mkdirSync(at(`.a2a/${stage}`), { recursive: true });
  await recount();
  writeFileSync(at(`.a2a/${stage}/new`), bytes(60));
  renameSync(at(`.a2a/${stage}/new`), at('file'));
  await expectRoom(40);
});

it('counts afresh when the tally is deleted', async () => {
  const { at, expectRoom } = await counted();
  writeFileSync(at('copied'), bytes(60));
  for (const name of readdirSync(at('.a2a/tally'))) rmSync(at(`.a2a/tally/${name}`));
  writeFileSync(at('.a2a/tally/.DS_Store'), '');
  await expectRoom(40);
});

it('keeps room for the folders of an upload that was under way during a count', async () => {
  const { root, at, workspace, recount } = await counted();
  const send = (offset: number) =>
    serveRequest(
      { root, quotaBytes: QUOTA },
      {
        format: 1,
        contextKey: 'one',
        operation: 'write',
        input: { path: `${'a/'.repeat(9)}file`, uploadId: 'slow', offset, size: 2, base64: btoa('x') },
      },
    );
  await send(0);
  for (let name = 11; name < MAX_ENTRIES; name++) writeFileSync(at(`${name}`), '');
  rmSync(at('.a2a/tally'), { recursive: true });
  await recount();
  expect(await send(1)).toEqual({ result: 'stored' });
  await expect(workspace.write('last', '')).rejects.toThrow('5000 files and folders');
});

it('refuses a tally of a newer release', async () => {
  const { at, workspace } = await counted();
  renameSync(at(`.a2a/tally/${readdirSync(at('.a2a/tally'))[0]}`), at('.a2a/tally/2_0'));
  await expect(workspace.write('file', '')).rejects.toThrow('tally has format 2');
});
