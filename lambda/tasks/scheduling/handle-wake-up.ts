// A wake-up sees that its task is moving.
import { randomUUID } from 'node:crypto';
import { StoreUnavailable } from '../../core/errors.ts';
import { allEnded } from '../../core/promises.ts';
import { log, withLogIds } from '../../telemetry/log.ts';
import { passCancelOn, retryCancel } from '../cancel/cancel-retries.ts';
import { deliverEvents } from '../events/deliver-events.ts';
import { saveSummary, trySaveSummary } from '../log/summaries.ts';
import { STATUS_ONLY } from '../log/task-reader.ts';
import type { TaskOutline } from '../log/task-view.ts';
import type { Invocation } from '../operations.ts';
import { deliverPushes } from '../push/push-delivery.ts';
import type { WakeUp } from '../wake-up-sender.ts';
import { findTurn, type Lock } from './context-locks.ts';
import { join, rejectIfLeftOut } from './join.ts';
import { Lease, removeSettled, wakeFirst } from './lease.ts';
import { workUnderLease } from './lease-holder.ts';
import { recordWakeUps, sendNextWakeUp } from './next-wake-ups.ts';
import { type TaskEngine, workingFor } from './task-engine.ts';
import { keepAlarm, readAlarm, waitOf } from './waiting.ts';

const MAX_POSTPONEMENTS = 120;

function withoutSettled(lock: Lock, view: TaskOutline): Lock {
  const rest = { ...lock };
  removeSettled(rest, view.key, view.settledThrough);
  return rest;
}

/** After an outage the first turn waits for its own wake-up, so that a long line does not use up its outages sooner. */
function firstIsResting({ clock }: TaskEngine, { waiting: [first] }: Lock): boolean {
  return first !== undefined && Boolean(first.outages ?? first.laterOutages) && first.wakeAt > clock.now();
}

async function leaveList(engine: TaskEngine, view: TaskOutline, wakeUp: WakeUp): Promise<void> {
  const context = view.header.contextKey;
  const seen = await engine.locks.read(context);
  const rest = withoutSettled(seen, view);
  // This chain ends here, and may have been the only one that was due soon.
  const sent = rest.waiting[0] ? await sendNextWakeUp(engine, rest, rest.waiting[0], wakeUp) : [];
  const lock = await engine.locks.change(context, seen, (draft) => {
    removeSettled(draft, view.key, view.settledThrough);
    recordWakeUps(draft, sent);
  });
  if (!firstIsResting(engine, lock)) await wakeFirst(engine, lock);
}

async function keepMoving(
  engine: TaskEngine,
  view: TaskOutline,
  wakeUp: WakeUp,
  invocation: Invocation,
): Promise<void> {
  const context = view.header.contextKey;
  const turn = { task: view.key, turn: view.ticket };
  const lock = await engine.locks.read(context);
  // Only a whole task can be rejected. One that has waited is not: its next wake-up tries again.
  const whole =
    findTurn(lock, turn) || view.ticket > view.turn ? undefined : await engine.reader.load(view.key);
  const line = withoutSettled(lock, view);
  const needy = [turn, ...line.waiting.slice(0, 1).filter(({ task }) => task !== view.key)];
  const sent = (await Promise.all(needy.map((each) => sendNextWakeUp(engine, line, each, wakeUp)))).flat();
  const owner = randomUUID();
  const taker = engine.closing.aborted
    ? undefined
    : { owner, onlyIfFirst: firstIsResting(engine, line), invocation };
  const joined = await join(engine, { view, lock, sent, taker });
  const steps =
    joined.lease?.owner === owner
      ? [workUnderLease(engine, new Lease(engine, context, owner, joined), invocation)]
      : [];
  if (whole?.position === view.position)
    steps.push(rejectIfLeftOut(engine, whole, joined), trySaveSummary(engine, view));
  await allEnded(steps);
}

async function attend(
  engine: TaskEngine,
  view: TaskOutline,
  wakeUp: WakeUp,
  invocation: Invocation,
): Promise<void> {
  if (wakeUp.overdue) return deliverEvents(engine, view, wakeUp, invocation);
  const wait = await waitOf(engine, view);
  const steps: Promise<unknown>[] =
    view.settled || wait
      ? [
          wait ? keepAlarm(engine, view, wait, wakeUp.dueAt) : saveSummary(engine, view),
          leaveList(engine, view, wakeUp),
        ]
      : [keepMoving(engine, view, wakeUp, invocation)];
  if (wakeUp.canceled && view.state === 'canceled')
    steps.push(wakeUp.retries ? retryCancel(engine, view.key, wakeUp.dueAt) : passCancelOn(engine, view.key));
  await allEnded([
    ...steps,
    ...[deliverPushes, deliverEvents].map((deliver) => deliver(engine, view, wakeUp, invocation)),
  ]);
}

export async function handleWakeUp(
  server: TaskEngine,
  wakeUp: WakeUp,
  invocation: Invocation,
): Promise<void> {
  let engine = workingFor(server, wakeUp.owner);
  try {
    const view = await engine.during(engine.reader.read(wakeUp.task, STATUS_ONLY));
    if (!view) return;
    engine = workingFor(server, view.header.owner, view.header.contextKey);
    await engine.during(withLogIds(view.logIds, () => attend(engine, view, wakeUp, invocation)));
  } catch (error) {
    const { task, dueAt, canceled, overdue, postponed = 0 } = wakeUp;
    if (!(error instanceof StoreUnavailable) || postponed >= MAX_POSTPONEMENTS) throw error;
    // The queue itself would deliver it again only after its visibility timeout, which is many minutes.
    log.warn('A wake-up was put off by a store outage', { error });
    await engine.wakeUps.send(task, engine.leaseMs / (postponed < 6 ? 6 : 1), {
      after: dueAt,
      canceled,
      overdue,
      postponed: postponed + 1,
    });
  }
}

/** A reader that finds a silent task with no wake-up on its way sends one. */
export async function wakeIfStalled(engine: TaskEngine, view: TaskOutline): Promise<void> {
  const overdue = engine.clock.now() - engine.leaseMs / 3;
  if (view.settled || view.lastEntryAt > overdue - engine.leaseMs) return;
  try {
    const lock = await engine.locks.read(view.header.contextKey);
    const own = findTurn(lock, { task: view.key, turn: view.ticket });
    const watched = !own && view.wait ? [await readAlarm(engine, view)] : [own, lock.waiting[0]];
    if (watched.some((listed) => !listed || listed.wakeAt < overdue)) await engine.wakeUps.send(view.key);
  } catch (error) {
    log.warn('A silent task could not be checked', { error });
  }
}
