import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { onTestFinished, vi } from 'vitest';
import { openEmbeddedStorage } from '../../../lambda/stores/embedded/embedded-storage.ts';
import type { Storage, WakeHandler } from '../../../lambda/stores/storage.ts';

export const DAY_MS = 86_400_000;

/** The embedded stores, closed when the test ends. */
export async function open(dataDir: string, serverId = 'agent') {
  const storage = await openEmbeddedStorage({
    serverId,
    dataDir,
    workspacesDir: join(dataDir, 'workspaces'),
    retentionDays: 30,
    baseUrl: () => 'http://127.0.0.1:9000/',
  });
  onTestFinished(() => storage.close());
  return storage;
}

/** Returns a function that stops delivering. */
export function deliver(storage: Storage, handle: WakeHandler) {
  const stop = new AbortController();
  const done = storage.deliver(handle, stop.signal);
  return () => (stop.abort(), done);
}

/** Takes the wake-ups that an earlier process left. */
export async function leftWakeUps(storage: Storage): Promise<string[]> {
  const seen: string[] = [];
  await deliver(storage, async (message) => void seen.push(message))();
  return seen;
}

/** Gives a function that returns the connection which the stores last used. No second one can be opened. */
export function watchConnection(): () => DatabaseSync {
  const exec = vi.spyOn(DatabaseSync.prototype, 'exec');
  onTestFinished(() => exec.mockRestore());
  return () => exec.mock.contexts.at(-1) as DatabaseSync;
}

export function filesIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name).slice(folder.length + 1))
    .sort();
}

/** Every byte that is stored under the folder. */
export function bytesIn(folder: string): string {
  return filesIn(folder)
    .map((name) => readFileSync(join(folder, name), 'latin1'))
    .join('');
}
