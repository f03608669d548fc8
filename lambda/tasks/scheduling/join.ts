import { MAX_WAITING_NEW_TASKS, MAX_WAITING_TURNS } from '../limits.ts';
import { trySaveSummary } from '../log/summaries.ts';
import type { TaskOutline, TaskView } from '../log/task-view.ts';
import type { Invocation } from '../operations.ts';
import { findTurn, type Lock, type SeenLock } from './context-locks.ts';
import { removeSettled, takeLease } from './lease.ts';
import { recordWakeUps, type SentWakeUp } from './next-wake-ups.ts';
import type { TaskEngine } from './task-engine.ts';
import { fileExcuse } from './tries.ts';

export interface Joining {
  view: TaskOutline;
  lock: SeenLock;
  /** Wake-ups already sent, among them this turn's unless it is listed. So no listed turn lacks one. */
  sent: SentWakeUp[];
  /** Who would take a free lease, and whether only for this turn. */
  taker?: { owner: string; onlyIfFirst: boolean; invocation: Invocation };
}

const capFor = ({ ticket }: TaskOutline): number =>
  ticket === 0 ? MAX_WAITING_NEW_TASKS : MAX_WAITING_TURNS;

async function enlist(engine: TaskEngine, { view, lock, sent, taker }: Joining): Promise<SeenLock> {
  const context = view.header.contextKey;
  const turn = { task: view.key, turn: view.ticket };
  let mayHoldLease = false;
  try {
    return await engine.locks.change(context, lock, (draft) => {
      removeSettled(draft, view.key, view.settledThrough);
      if (!findTurn(draft, turn) && draft.waiting.length < capFor(view))
        draft.waiting.push({ ...turn, tries: 0, wakeAt: 0 });
      recordWakeUps(draft, sent);
      if (!taker || (taker.onlyIfFirst && draft.waiting[0] !== findTurn(draft, turn))) return;
      takeLease(engine, draft, taker.owner);
      mayHoldLease ||= draft.lease?.owner === taker.owner;
    });
  } catch (error) {
    // A write that failed may still have happened, and counted a try.
    if (taker && mayHoldLease)
      engine.background(fileExcuse(engine, { context, owner: taker.owner }, {}, taker.invocation));
    throw error;
  }
}

/** Lists the task's latest turn, unless it is listed or the list is full. */
export async function join(engine: TaskEngine, joining: Joining): Promise<SeenLock> {
  const { view, sent } = joining;
  const joined = await enlist(engine, joining);
  // We were so slow that the wake-up may have come and gone before there was anything to find.
  if (sent.some(({ task, wakeAt }) => task === view.key && engine.clock.now() >= wakeAt))
    await engine.wakeUps.send(view.key, engine.leaseMs);
  return joined;
}

export async function rejectIfLeftOut(engine: TaskEngine, view: TaskView, joined: Lock): Promise<void> {
  if (findTurn(joined, { task: view.key, turn: view.ticket })) return;
  const text = `This context already has ${capFor(view)} messages waiting. Send a new message once some have finished.`;
  await engine.log.append(view, view.settlement({ state: 'rejected', message: [{ text }] }));
  await trySaveSummary(engine, view);
}
