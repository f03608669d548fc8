import { allEnded } from '../../core/promises.ts';
import type { UnheardCancel } from '../../turn/turn-runner.ts';
import type { TaskView } from '../log/task-view.ts';
import { type AgentAccess, openTurn } from '../open-turn.ts';
import { addLateUsage } from './late-usage.ts';

/** Runs the `onCancel` of each call that a canceled task left running or paused, and counts what its turn had saved. */
export async function tellToolsOfCancel(
  access: AgentAccess,
  view: TaskView,
  onlyCalls?: string[],
): Promise<UnheardCancel | undefined> {
  const opened = await openTurn(access, view);
  const passing = opened.passCancelOn(onlyCalls);
  await allEnded([passing, addLateUsage(access, view, opened.spent())]).finally(() => opened.release());
  return passing;
}
