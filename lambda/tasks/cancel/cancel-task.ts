// Step 6. The runner collides with this entry or sees it, and the wake-up frees the context.
import { StoreUnavailable } from '../../core/errors.ts';
import type { Core } from '../scheduling/task-engine.ts';
import { Refusal } from '../refusal.ts';
import { trySaveSummary } from '../log/summaries.ts';
import type { TaskView } from '../log/task-view.ts';

const MAX_ATTEMPTS = 50;

/** Canceling a canceled task succeeds again, so that a caller whose reply was lost can retry. */
export async function cancel(core: Core, view: TaskView): Promise<void> {
  // A paused task has no wake-up pending, and we might crash between the entry and the wake-up below.
  if (view.paused) await core.wakeUps.send(view.key, core.leaseMs, { canceled: true });
  for (let attempt = 0; view.state !== 'canceled'; attempt++) {
    if (view.terminal) throw new Refusal('TASK_NOT_CANCELABLE', `The task is already ${view.state}.`);
    if (attempt === MAX_ATTEMPTS) throw new StoreUnavailable('The task is changing too fast to be canceled.');
    if (!(await core.log.append(view, view.settlement({ state: 'canceled' })))) await core.log.catchUp(view);
  }
  await Promise.all([core.wakeUps.send(view.key, 0, { canceled: true }), trySaveSummary(core, view)]);
}
