// Step 7: a wake-up sees that its task is moving.
import { randomUUID } from 'node:crypto';
import { allEnded } from '../../core/promises.ts';
import { StoreUnavailable } from '../../core/errors.ts';
import { log, withLogIds } from '../../telemetry/log.ts';
import { findTurn, type Lock } from './context-locks.ts';
import type { Core } from './task-engine.ts';
import { join, rejectIfLeftOut } from './join.ts';
import { Lease, removeSettled, wakeFirst } from './lease.ts';
import { recordWakeUps, sendNextWakeUp } from './next-wake-ups.ts';
import { openTurn } from '../open-turn.ts';
import type { Invocation } from '../operations.ts';
import { deliverPushes } from '../push/push-delivery.ts';
import { runFirstTurn } from './lease-holder.ts';
import { saveSummary, trySaveSummary } from '../log/summaries.ts';
import { STATUS_ONLY } from '../log/task-reader.ts';
import type { TaskOutline } from '../log/task-view.ts';
import { readWakeUp, type WakeUp } from '../wake-up-sender.ts';

const MAX_POSTPONEMENTS = 120;

function withoutSettled(lock: Lock, view: TaskOutline): Lock {
  const rest = { ...lock };
  removeSettled(rest, view.key, view.settledThrough);
  return rest;
}

/** After an outage the first turn waits for its own wake-up, so that a long line does not use up its outages sooner. */
function firstIsResting({ clock }: Core, { waiting: [first] }: Lock): boolean {
  return first !== undefined && Boolean(first.outages ?? first.laterOutages) && first.wakeAt > clock.now();
}

async function leaveList(core: Core, view: TaskOutline, wakeUp: WakeUp): Promise<void> {
  const context = view.header.contextKey;
  const seen = await core.locks.read(context);
  const rest = withoutSettled(seen, view);
  // This chain ends here, and may have been the only one that was due soon.
  const sent = rest.waiting[0] ? await sendNextWakeUp(core, rest, rest.waiting[0], wakeUp) : [];
  const lock = await core.locks.change(context, seen, (draft) => {
    removeSettled(draft, view.key, view.settledThrough);
    recordWakeUps(draft, sent);
  });
  if (!firstIsResting(core, lock)) await wakeFirst(core, lock);
}

async function passCancelOn(core: Core, task: string): Promise<void> {
  const view = await core.reader.load(task);
  if (!view) return;
  const opened = await openTurn(core, view);
  await opened.passCancelOn().finally(() => opened.release());
}

async function keepMoving(
  core: Core,
  view: TaskOutline,
  wakeUp: WakeUp,
  invocation: Invocation,
): Promise<void> {
  const context = view.header.contextKey;
  const turn = { task: view.key, turn: view.turn };
  const lock = await core.locks.read(context);
  // Only a whole task can be rejected.
  const whole = findTurn(lock, turn) ? undefined : await core.reader.load(view.key);
  const line = withoutSettled(lock, view);
  const needy = [turn, ...line.waiting.slice(0, 1).filter(({ task }) => task !== view.key)];
  const sent = (await Promise.all(needy.map((each) => sendNextWakeUp(core, line, each, wakeUp)))).flat();
  const owner = randomUUID();
  const taker = core.closing.aborted
    ? undefined
    : { owner, onlyIfFirst: firstIsResting(core, line), invocation };
  const joined = await join(core, { view, lock, sent, taker });
  const steps =
    joined.lease?.owner === owner
      ? [runFirstTurn(core, new Lease(core, context, owner, joined), invocation)]
      : [];
  if (whole?.position === view.position)
    steps.push(rejectIfLeftOut(core, whole, joined), trySaveSummary(core, view));
  await allEnded(steps);
}

async function attend(core: Core, view: TaskOutline, wakeUp: WakeUp, invocation: Invocation): Promise<void> {
  const steps = view.settled
    ? [saveSummary(core, view), leaveList(core, view, wakeUp)]
    : [keepMoving(core, view, wakeUp, invocation)];
  if (wakeUp.canceled && view.state === 'canceled') steps.push(passCancelOn(core, view.key));
  await allEnded([...steps, deliverPushes(core, view, wakeUp, invocation)]);
}

export async function wake(core: Core, message: string, invocation: Invocation): Promise<void> {
  const wakeUp = readWakeUp(message);
  try {
    const view = await core.reader.read(wakeUp.task, STATUS_ONLY);
    if (view) await withLogIds(view.logIds, () => attend(core, view, wakeUp, invocation));
  } catch (error) {
    const { task, dueAt, canceled, postponed = 0 } = wakeUp;
    if (!(error instanceof StoreUnavailable) || postponed >= MAX_POSTPONEMENTS) throw error;
    // The queue itself would deliver it again only after its visibility timeout, which is many minutes.
    log.warn('A wake-up was put off by a store outage', { error });
    await core.wakeUps.send(task, core.leaseMs / (postponed < 6 ? 6 : 1), {
      after: dueAt,
      canceled,
      postponed: postponed + 1,
    });
  }
}

/** A reader that finds a silent task with no wake-up on its way sends one. */
export async function wakeIfStalled(core: Core, view: TaskOutline): Promise<void> {
  const overdue = core.clock.now() - core.leaseMs / 3;
  if (view.settled || view.lastEntryAt > overdue - core.leaseMs) return;
  try {
    const lock = await core.locks.read(view.header.contextKey);
    const watched = [findTurn(lock, { task: view.key, turn: view.turn }), lock.waiting[0]];
    if (watched.some((listed) => !listed || listed.wakeAt < overdue)) await core.wakeUps.send(view.key);
  } catch (error) {
    log.warn('A silent task could not be checked', { error });
  }
}
