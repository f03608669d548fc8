import { allEnded } from '../../core/promises.ts';
import { log } from '../../telemetry/log.ts';
import { type AgentAccess, openTurn } from '../open-turn.ts';
import { addLateUsage } from './late-usage.ts';

const SHORTEST_RETRY_MS = 5000;

/**
 * Runs the `onCancel` of each call that a canceled task left running or paused, and counts what its turn had saved.
 * If another agent has yet to hear of the cancel, resolves to the delay before the next try, for up to `maxMs` in all.
 */
export async function tellToolsOfCancel(
  access: AgentAccess,
  task: string,
  maxMs = Infinity,
): Promise<number | undefined> {
  const view = await access.reader.load(task);
  if (!view) return undefined;
  const opened = await openTurn(access, view);
  const passing = opened.passCancelOn();
  await allEnded([passing, addLateUsage(access, view, opened.spent())]).finally(() => opened.release());
  const unheard = await passing;
  if (!unheard) return undefined;
  const elapsedMs = access.clock.now() - Date.parse(view.status.timestamp);
  if (elapsedMs < Math.min(unheard.patienceMs, maxMs)) return Math.max(SHORTEST_RETRY_MS, elapsedMs / 10);
  log.error('Gave up passing a cancel on, so work at another agent may go on', {
    taskId: view.header.id,
    error: unheard.error,
  });
  return undefined;
}
