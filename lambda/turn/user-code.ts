// Users' code that no turn's budget covers. Were it to hang, it would hold a context or an invocation for ever.
import type { Clock } from '../core/clock.ts';
import type { SessionStore } from '../core/contracts/session-store.ts';
import { misuse } from '../core/errors.ts';
import { MAX_CALLBACK_SECONDS } from '../core/limits.ts';
import { log } from '../telemetry/log.ts';

export function inTime<Result>(
  clock: Clock,
  name: string,
  callback: () => Result | Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const fix = `${name} must finish within ${MAX_CALLBACK_SECONDS} seconds.`;
    const cancel = clock.after(MAX_CALLBACK_SECONDS * 1000, () => reject(misuse(new Error(fix))));
    void (async () => callback())().then(resolve, reject).finally(cancel);
  });
}

/** Runs them side by side, and logs those that fail. Resolves to their errors. */
export async function callEach<Owner>(
  clock: Clock,
  name: string,
  owners: Owner[],
  callback: (owner: Owner) => unknown,
): Promise<unknown[]> {
  const errors: unknown[] = [];
  const report = (error: unknown): void => {
    errors.push(error);
    log.warn(`${name} failed`, { error });
  };
  await Promise.all(owners.map((owner) => inTime(clock, name, () => callback(owner)).catch(report)));
  return errors;
}

export function storeInTime(clock: Clock, store: SessionStore): SessionStore {
  return {
    read: (key) => inTime(clock, 'sessionStore.read', () => store.read(key)),
    write: (key, body, expected) =>
      inTime(clock, 'sessionStore.write', () => store.write(key, body, expected)),
    list: store.list && ((folder) => inTime(clock, 'sessionStore.list', () => store.list!(folder))),
    deleteFolder:
      store.deleteFolder &&
      ((folder) => inTime(clock, 'sessionStore.deleteFolder', () => store.deleteFolder!(folder))),
  };
}
