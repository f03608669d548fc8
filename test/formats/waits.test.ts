// A task may sleep through any number of upgrades. The recordings are never edited.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { settled } from '../e2e/support/conversation.ts';
import { answerOf } from '../rig/caller.ts';
import { unpack } from './keeper.ts';
import { SLEEP_SECONDS, startWaiter, type WaitsRecording } from './waiter.ts';

const recordings = join(import.meta.dirname, '../fixtures/formats/waits');

describe.each(readdirSync(recordings))('the journals and waits of %s', (name) => {
  const { at, tasks, seen, files }: WaitsRecording = JSON.parse(readFileSync(join(recordings, name), 'utf8'));
  const folder = mkdtempSync(join(tmpdir(), 'a2a-formats-'));
  let waiter: Awaited<ReturnType<typeof startWaiter>>;
  const resultOf = async (id: string) => JSON.parse(answerOf(await settled(waiter.caller, id)));

  beforeAll(async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: at + 1000 * SLEEP_SECONDS, shouldAdvanceTime: true });
    unpack(files, folder);
    waiter = await startWaiter(folder);
  });
  afterAll(async () => {
    await waiter.server.close();
    vi.useRealTimers();
    rmSync(folder, { recursive: true });
  });

  it('ends a sleep, with the saved result and error of earlier steps', async () => {
    expect(await resultOf(tasks.sleeping)).toEqual(['order', true, 'RangeError: Too far.']);
  });

  it('gives a post that came before its wait, and takes no second', async () => {
    expect((await waiter.post(seen.posted, 'second')).status).toBe(404);
    expect(await resultOf(tasks.posted)).toEqual({ early: true });
  });

  it("takes a post for a tool's callback", async () => {
    expect((await waiter.post(seen.open, { label: 7 })).status).toBe(202);
    expect(await resultOf(tasks.tool)).toEqual({ label: 7 });
  });

  it('keeps an answer, and takes the approval after it', async () => {
    await waiter.caller.send('yes', { taskId: tasks.asking });
    expect(await resultOf(tasks.asking)).toEqual(['order', 'Monday', true]);
  });

  it('runs no step again but the idempotent one that was cut short, with the same key', async () => {
    expect(await resultOf(tasks.crashed)).toEqual(['OutcomeUnknown', 'ran again']);
    expect(waiter.seen).toEqual({ read: seen.read });
  });
});
