// A cancel that another agent has not heard is passed on again, by one chain of wake-ups for each task.
import { DAY_MS } from '../../core/clock.ts';
import { keyOf } from '../../core/keys.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import { log } from '../../telemetry/log.ts';
import { readVersioned, type Versioned, writeVersioned } from '../log/versioned.ts';
import type { AgentAccess } from '../open-turn.ts';
import type { WakeUpSender } from '../wake-up-sender.ts';
import { tellToolsOfCancel } from './tell-tools.ts';

/** A session keeps an unfinished turn's calls for so long. */
export const CANCEL_RETRIES_MS = DAY_MS;
/** Time for an agent to recover from a crash, and for its list to catch up. */
const LISTING_MS = 120_000;
const SHORTEST_GAP_MS = 5000;

type Engine = AgentAccess & { wakeUps: WakeUpSender };

export interface CancelRetry extends Versioned {
  /** The calls that are still to be told. */
  calls: string[];
  /** When the chain's next wake-up is due. */
  dueAt: number;
  /** Since when the other agents have answered, and listed no task with the message. */
  unlistedSince?: number;
}

const RETRY_FORMAT = recordFormat<CancelRetry>('retry of a cancel', { readers: { 1: asStored } });

export const cancelRetryKey = (task: string): string => keyOf('cancel retry', task);

export function readCancelRetry(engine: Engine, task: string): Promise<CancelRetry | undefined> {
  return readVersioned(engine, RETRY_FORMAT, cancelRetryKey(task));
}

/** Tells every call, or those of an earlier try. Resolves to whether another try will follow. */
export async function passCancelOn(engine: Engine, task: string, earlier?: CancelRetry): Promise<boolean> {
  const view = await engine.reader.load(task);
  if (!view) return false;
  const unheard = await tellToolsOfCancel(engine, view, earlier?.calls);
  if (!unheard && !earlier) return false;

  const now = engine.clock.now();
  const ageMs = now - Date.parse(view.status.timestamp);
  const unlistedSince = unheard?.isUnlisted ? (earlier?.unlistedSince ?? now) : undefined;
  const next: CancelRetry = { calls: [], dueAt: 0 };
  if (unheard && ageMs < CANCEL_RETRIES_MS && now - (unlistedSince ?? now) < LISTING_MS) {
    const gapMs = Math.max(SHORTEST_GAP_MS, (unlistedSince ? now - unlistedSince : ageMs) / 10);
    const dueAt = await engine.wakeUps.send(task, gapMs, {
      canceled: true,
      retries: true,
      after: earlier?.dueAt,
    });
    Object.assign(next, { calls: unheard.calls, dueAt, unlistedSince });
  } else if (unheard) {
    const level = unheard.isUnlisted ? 'warn' : 'error';
    log[level]('Gave up passing a cancel on, so work at another agent may go on', { error: unheard.error });
  }
  // If the write is refused, another instance has just recorded a try of its own.
  const { version } = earlier ?? (await readCancelRetry(engine, task)) ?? {};
  await writeVersioned(engine, RETRY_FORMAT, cancelRetryKey(task), { ...next, version }, now + 2 * DAY_MS);
  return next.calls.length > 0;
}

/** For a wake-up of the chain, which ends here if a later one is on record. */
export async function retryCancel(engine: Engine, task: string, dueAt: number): Promise<void> {
  const earlier = await readCancelRetry(engine, task);
  if (earlier && (earlier.calls.length === 0 || earlier.dueAt > dueAt)) return;
  await passCancelOn(engine, task, earlier);
}
