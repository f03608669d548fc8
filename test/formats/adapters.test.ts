// A task may stay paused through upgrades of the kit and of its framework. The recordings are never edited.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { resultsIn, wordsIn } from '../adapters/support/scripts.ts';
import { settled } from '../e2e/support/conversation.ts';
import { stateOf } from '../rig/caller.ts';
import { startAdapted } from './adapted.ts';
import { type Recording, unpack } from './keeper.ts';

const recordings = join(import.meta.dirname, '../fixtures/formats/adapters');

it.each(readdirSync(recordings))('finishes the work in %s, and repeats no call', async (name) => {
  const { at, tasks, files }: Recording = JSON.parse(readFileSync(join(recordings, name), 'utf8'));
  const folder = mkdtempSync(join(tmpdir(), 'a2a-formats-'));
  vi.useFakeTimers({ toFake: ['Date'], now: at + 3_600_000, shouldAdvanceTime: true });
  unpack(files, folder);
  const { caller, runs, requests, close } = await startAdapted(name.split('.')[0]!, folder);
  onTestFinished(async () => {
    await close();
    vi.useRealTimers();
    rmSync(folder, { recursive: true });
  });

  expect(stateOf(await settled(caller, tasks.hang))).toBe('COMPLETED');
  for (const taskId of [tasks.theirs, tasks.ours])
    expect(stateOf(await caller.send('yes', { taskId }))).toBe('COMPLETED');
  expect(runs).toEqual(['theirs', 'ours']);
  expect(requests.map(resultsIn)).toEqual([
    ['ran refund', expect.stringContaining('outcome is unknown')],
    ['ran refund', 'ran theirs'],
    ['ran refund', 'ran ours'],
  ]);

  await caller.send('Who am I?', { contextId: 'long' });
  expect(wordsIn(requests.at(-1)!)).toMatch(/The caller is Ada[^]*turn-5/);
});
