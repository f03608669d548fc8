// Before an erasure deletes a task's log, which is what stops its runner, it cancels the task and sees the runner go.
import { sleep } from '../../core/clock.ts';
import { allEnded } from '../../core/promises.ts';
import { plainState } from '../../core/task-state.ts';
import { cancelTask } from '../cancel/cancel-task.ts';
import { tellToolsOfCancel } from '../cancel/tell-tools.ts';
import type { TaskSummary } from '../ports.ts';
import { skipUnreadable } from '../read/list-tasks.ts';
import { Refusal } from '../refusal.ts';
import { isHeld } from '../scheduling/context-locks.ts';
import { type TaskEngine, workingFor } from '../scheduling/task-engine.ts';
import { inBatches } from './batches.ts';

const POLL_MS = 200;
/** For how long an erasure waits for another agent to hear of a cancel. */
const UNHEARD_CANCEL_MS = 15 * 60_000;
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
    // The summary of a task that an earlier pass canceled may lag.
    if (!view || view.terminal) return view?.state === 'canceled';
    await cancelTask(workingFor(engine, owner, context), view);
    return true;
  } catch (error) {
    // It has ended meanwhile, or is already half deleted.
    return error instanceof Refusal ? false : (skipUnreadable(error) ?? false);
  }
}

/**
 * Resolves to the delay before another try, if a cancel has yet to reach another agent. With `again`, it also passes on
 * the cancels of a moment ago, since the deletion takes away what they need.
 */
export async function stopTasks(
  engine: TaskEngine,
  summaries: TaskSummary[],
  leaveAt: number,
  again: boolean,
): Promise<number | undefined> {
  // Twice as far back, so that a last try follows the wait, and reports that it has given up.
  const since = engine.clock.now() - 2 * UNHEARD_CANCEL_MS;
  const canceled = summaries.filter(
    ({ state, updatedAt }) => again && state === 'TASK_STATE_CANCELED' && updatedAt > since,
  );
  const live = summaries.filter(({ state }) => !ENDED.includes(plainState(state)));
  await inBatches(live, async (summary) => (await cancel(engine, summary)) && canceled.push(summary));
  let retryMs: number | undefined;
  await allEnded(
    canceled.map(async ({ task, context }) => {
      await runnerGone(engine, context, leaveAt, task);
      // The cancel's own wake-up may come too late to find the session.
      const own = await tellToolsOfCancel(engine, task, UNHEARD_CANCEL_MS).catch(skipUnreadable);
      retryMs ??= own;
    }),
  );
  return retryMs;
}
