import { randomUUID } from 'node:crypto';
import { mkdir, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { discard, errorCode, freshStats, namesIn, unlessMissing } from './disk.ts';

const HEARTBEAT_MS = 2000;
const STALE_MS = 15_000;
const POLL_MS = 100;

export interface Lock {
  /** A folder that vanishes when another takes the lock over. Renaming it into place is a fenced write. */
  stage: string;
  release(): Promise<void>;
}

/**
 * A lock that works across hosts on NFS, where `mkdir` and `rename` are atomic.
 *
 * Each holder makes the next numbered folder and keeps its time fresh; the highest number holds. Taking over
 * from a dead holder is the same `mkdir` as any other, so two waiters cannot both win it.
 * Resolves to undefined when the lock is still held after `patienceMs`.
 */
export async function takeLock(
  locks: string,
  patienceMs: number,
  signal?: AbortSignal,
): Promise<Lock | undefined> {
  await mkdir(locks, { recursive: true });
  const giveUpAt = Date.now() + patienceMs;
  do {
    const lock = await tryLock(locks);
    if (lock) return lock;
    await sleep(POLL_MS, undefined, { signal });
  } while (Date.now() < giveUpAt);
  return undefined;
}

function highest(names: string[]): number {
  return Math.max(0, ...names.map(Number).filter(Number.isInteger));
}

/**
 * An NFS client reaches a folder by its handle, wherever the folder has moved. So moving the old holder's folder
 * would not stop it from committing a stage that is half deleted. Moving the stage out of that folder does.
 */
async function evict(holder: string, trashFolder: string): Promise<void> {
  for (const stage of await namesIn(holder)) await discard(join(holder, stage), trashFolder);
  await discard(holder, trashFolder);
}

async function tryLock(locks: string): Promise<Lock | undefined> {
  const last = highest(await namesIn(locks));
  const holder = await freshStats(join(locks, String(last)));
  if (holder && Date.now() - holder.mtimeMs < STALE_MS) return undefined;

  const name = String(last + 1);
  const own = join(locks, name);
  const stage = join(own, randomUUID());
  try {
    await mkdir(own);
    await mkdir(stage);
  } catch (error) {
    if (errorCode(error) === 'EEXIST' || errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
  // A slow waiter can make a number again that was used and cleared away.
  const names = await namesIn(locks);
  if (highest(names) !== last + 1) return undefined;

  const stamp = (time: Date): Promise<void> => unlessMissing(utimes(own, time, time));
  let beating: Promise<unknown> = Promise.resolve();
  for (const older of names) if (older !== name) await evict(join(locks, older), own);
  const heartbeat = setInterval(() => {
    beating = Promise.allSettled([beating, stamp(new Date())]);
  }, HEARTBEAT_MS);

  return {
    stage,
    async release(): Promise<void> {
      clearInterval(heartbeat);
      await beating;
      await stamp(new Date(0));
    },
  };
}
