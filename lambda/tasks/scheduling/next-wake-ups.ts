// While a context has waiting turns, a wake-up is due soon after its lease ends. Turns further back need one less often.
import type { WakeUp } from '../wake-up-sender.ts';
import { findTurn, isHeld, type Lock, placeOf, type WaitingTurn } from './context-locks.ts';
import type { TaskEngine } from './task-engine.ts';

/** A wake-up that has been sent, for the lock to record. */
export type SentWakeUp = Pick<WaitingTurn, 'task' | 'turn' | 'wakeAt'>;

/** Resolves to nothing while a later wake-up is on record, so a repeated one starts no second chain. */
export async function sendNextWakeUp(
  { clock, leaseMs, wakeUps }: TaskEngine,
  lock: Lock,
  { task, turn }: Pick<WaitingTurn, 'task' | 'turn'>,
  { dueAt }: Pick<WakeUp, 'dueAt'>,
): Promise<SentWakeUp[]> {
  const now = clock.now();
  const untilFree = lock.lease && isHeld(lock, now) ? Math.min(lock.lease.expiresAt - now, leaseMs) : leaseMs;
  const delayMs = Math.max(untilFree, placeOf(lock, { task, turn }) * leaseMs);
  const recorded = findTurn(lock, { task, turn })?.wakeAt ?? 0;
  // The one on record must come in time, which a retry's need not, nor one from further back in the line.
  if (recorded > Math.max(now, dueAt) && recorded <= now + delayMs + leaseMs / 3) return [];
  // The jitter parts two chains that run in step.
  const wakeAt = await wakeUps.send(task, delayMs + (clock.random() * leaseMs) / 15, { after: dueAt });
  return [{ task, turn, wakeAt }];
}

export function recordWakeUps(lock: Lock, sent: SentWakeUp[]): void {
  for (const { wakeAt, ...turn } of sent) {
    const listed = findTurn(lock, turn);
    if (listed) listed.wakeAt = wakeAt;
  }
}
