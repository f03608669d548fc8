// A cancel is an entry in the log. The instance that runs the turn finds it there and stops, in
// scheduling/turn-writer.ts. The wake-up frees the context, and runs tell-tools.ts.
import { StoreUnavailable } from '../../core/errors.ts';
import { trySaveSummary } from '../log/summaries.ts';
import type { TaskRecords } from '../log/task-records.ts';
import type { TaskView } from '../log/task-view.ts';
import { Refusal } from '../refusal.ts';
import { WakeUpSender } from '../wake-up-sender.ts';

const MAX_ATTEMPTS = 50;

/** Canceling a canceled task succeeds again, so that a caller whose reply was lost can retry. */
export async function cancelTask(
  engine: TaskRecords & { wakeUps: WakeUpSender; leaseMs: number },
  view: TaskView,
): Promise<void> {
  // A paused or waiting task has no wake-up due soon, and we might crash between the entry and the wake-up below.
  if (view.paused || view.wait) await engine.wakeUps.send(view.key, engine.leaseMs, { canceled: true });
  for (let attempt = 0; view.state !== 'canceled'; attempt++) {
    if (view.terminal) throw new Refusal('TASK_NOT_CANCELABLE', `The task is already ${view.state}.`);
    if (attempt === MAX_ATTEMPTS) throw new StoreUnavailable('The task is changing too fast to be canceled.');
    if (!(await engine.log.append(view, view.settlement({ state: 'canceled' }))))
      await engine.log.catchUp(view);
  }
  await Promise.all([engine.wakeUps.send(view.key, 0, { canceled: true }), trySaveSummary(engine, view)]);
}
