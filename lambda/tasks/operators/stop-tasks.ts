// Before an erasure deletes a task's log, which is what stops its runner, it cancels the task and sees the runner go.
import { sleep } from '../../core/clock.ts';
import { allEnded } from '../../core/promises.ts';
import { plainState } from '../../core/task-state.ts';
import { CANCEL_RETRIES_MS, passCancelOn, readCancelRetry } from '../cancel/cancel-retries.ts';
import { cancelTask } from '../cancel/cancel-task.ts';
import type { TaskSummary } from '../ports.ts';
import { skipUnreadable } from '../read/list-tasks.ts';
import { Refusal } from '../refusal.ts';
import { isHeld } from '../scheduling/context-locks.ts';
import { type TaskEngine, workingFor } from '../scheduling/task-engine.ts';
import { inBatches } from './batches.ts';

const POLL_MS = 200;
const ENDED = ['completed', 'failed', 'canceled', 'rejected'];

/** Waits for one lease at most, and not beyond `leaveAt`. A runner that outlasts that is left to the sweep. */
export async function runnerGone(
  engine: TaskEngine,
  context: string,
  leaveAt: number,
  task?: string,
): Promise<void> {
  const { locks, clock, leaseMs, closing } = engine;
  const until = Math.min(clock.now() + leaseMs, leaveAt);
  while (clock.now() < until && !closing.aborted) {
    const lock = await locks.read(context).catch(skipUnreadable);
    if (!lock || !isHeld(lock, clock.now()) || (task && lock.waiting[0]?.task !== task)) return;
    await sleep(clock, POLL_MS, closing);
  }
}

async function cancel(engine: TaskEngine, { task, owner, context }: TaskSummary): Promise<boolean> {
  try {
    const view = await engine.reader.load(task);
    if (!view || view.terminal) return false;
    await cancelTask(workingFor(engine, owner, context), view);
    return true;
  } catch (error) {
    // It has ended meanwhile, or is already half deleted.
    return error instanceof Refusal ? false : (skipUnreadable(error) ?? false);
  }
}

/** Resolves to whether a cancel has yet to reach another agent. */
export async function stopTasks(
  engine: TaskEngine,
  summaries: TaskSummary[],
  leaveAt: number,
): Promise<boolean> {
  const canceled: TaskSummary[] = [];
  const live = summaries.filter(({ state }) => !ENDED.includes(plainState(state)));
  await inBatches(live, async (summary) => (await cancel(engine, summary)) && canceled.push(summary));
  let isUnheard = false;
  await allEnded(
    canceled.map(async ({ task, owner, context }) => {
      await runnerGone(engine, context, leaveAt, task);
      // The cancel's own wake-up may come too late to find the session.
      if (await passCancelOn(workingFor(engine, owner, context), task).catch(skipUnreadable))
        isUnheard = true;
    }),
  );
  return isUnheard;
}

/** Tries at once the cancels that await a retry. Resolves to whether any still does. */
export async function hurryCancels(engine: TaskEngine, summaries: TaskSummary[]): Promise<boolean> {
  const since = engine.clock.now() - CANCEL_RETRIES_MS;
  const recent = summaries.filter(({ state, updatedAt }) =>
    state === 'TASK_STATE_CANCELED' ? updatedAt > since : !ENDED.includes(plainState(state)),
  );
  let isUnheard = false;
  await inBatches(recent, async ({ task, owner, context }) => {
    const earlier = await readCancelRetry(engine, task).catch(skipUnreadable);
    if (!earlier?.calls.length) return;
    if (await passCancelOn(workingFor(engine, owner, context), task, earlier).catch(skipUnreadable))
      isUnheard = true;
  });
  return isUnheard;
}
