import { expect, it, vi } from 'vitest';
import { ContextLocks } from '../../../lambda/tasks/scheduling/context-locks.ts';
import { Scheduler } from '../../simulation/scheduler.ts';
import { memoryTaskStore } from '../../support/memory-backend.ts';

it("does not keep the lease's holder waiting behind this process's joins that are backing off", async () => {
  const time = new Scheduler(1);
  const store = memoryTaskStore();
  const locks = new ContextLocks(store, {
    now: () => time.now,
    random: () => 1,
    after: (ms, act) => time.after(ms, act),
  });
  const losing = vi.spyOn(store, 'writeLock').mockResolvedValue(false);
  const seen = await locks.read('c');
  for (const task of ['a', 'b'])
    void locks.change('c', seen, ({ waiting }) => void waiting.push({ task, turn: 0, tries: 0, wakeAt: 0 }));
  const renewing = time.sleep(1800).then(async () => {
    losing.mockRestore();
    const askedAt = time.now;
    const lock = await locks.change('c', seen, (draft) => (draft.lease = { owner: 'o', expiresAt: 1 }), {
      urgent: true,
    });
    return [time.now - askedAt, lock.waiting.length];
  });
  await time.run(60_000);
  expect(await renewing).toEqual([0, 2]);
});
