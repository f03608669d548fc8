// The lease's holder runs the context's first turn, and then releases the lease.
import { onAbort } from '../../core/clock.ts';
import {
  isHandover,
  OutOfTime,
  ProcessEnding,
  StoreUnavailable,
  TurnStopped,
  TurnWaits,
  willResume,
} from '../../core/errors.ts';
import { log, withLogIds } from '../../telemetry/log.ts';
import { record } from '../../telemetry/metrics.ts';
import { setTaskState } from '../../telemetry/spans.ts';
import { inAgentSpan } from '../../turn/agent-span.ts';
import type { OpenTurn } from '../../turn/turn-runner.ts';
import { beingErased } from '../callers/erasures.ts';
import { addLateUsage } from '../cancel/late-usage.ts';
import type { Entry } from '../log/entries.ts';
import { trySaveSummary } from '../log/summaries.ts';
import type { TaskView } from '../log/task-view.ts';
import { journalHostOf, openTurn } from '../open-turn.ts';
import type { Invocation } from '../operations.ts';
import { announce } from '../push/push-delivery.ts';
import { findTurn } from './context-locks.ts';
import { type Lease, removeSettled, wakeFirst } from './lease.ts';
import { LocalRun } from './local-runs.ts';
import { mayStartQuietly, showRun, showRunLater } from './show-run.ts';
import type { TaskEngine } from './task-engine.ts';
import { timeLeftUntil } from './time-left.ts';
import { type Excuse, fileExcuse, giveTryBack, reasonToGiveUp } from './tries.ts';
import { TurnWriter } from './turn-writer.ts';
import { startAlarm, waitToLog } from './waiting.ts';

/** What the request that brought the turn has already read. */
export interface AlreadyRead {
  view: TaskView;
  /** It logged the message too, and is no retry. */
  isNew: boolean;
  opening?: Promise<OpenTurn | undefined>;
}

interface Attempt {
  isNew?: boolean;
  view?: TaskView;
  local?: LocalRun;
  opened?: OpenTurn;
  final?: Entry;
  started?: boolean;
  error?: unknown;
}

/** What only the runner of a canceled turn can know. */
function followCancel(engine: TaskEngine, view: TaskView, opened: OpenTurn, hasSavedItsStop: boolean): void {
  engine.background(addLateUsage(engine, view.clone(), opened.spent()));
  // Otherwise a caller could read every answer for nothing, by canceling it just before its end.
  if (engine.meter) engine.background(engine.meter.chargeTokens(view, opened.unreportedTokens()));
  // Its calls stopped with no signal, and the cancel's own wake-up may have read the session before they were in it.
  if (hasSavedItsStop) engine.background(engine.wakeUps.send(view.key, 0, { canceled: true }));
}

async function runAndLog(
  engine: TaskEngine,
  lease: Lease,
  { deadline = Infinity }: Invocation,
  attempt: Attempt,
  view: TaskView,
  local: LocalRun,
  opened: OpenTurn,
): Promise<void> {
  const { clock } = engine;
  const stop = new AbortController();
  const time = timeLeftUntil(deadline, engine);
  const cleanUps = [
    onAbort(lease.signal, (reason) => stop.abort(reason)),
    onAbort(engine.closed, () => stop.abort(new ProcessEnding())),
  ];
  if (time.workMs < Infinity) cleanUps.push(clock.after(time.workMs, () => stop.abort(new OutOfTime())));
  const writer = new TurnWriter(engine, view, local, stop, {
    ...time,
    assertOwner: () => lease.assertHeld(),
  });
  const { turn } = view;
  let hasSavedItsStop = false;
  try {
    lease.assertHeld();
    if (view.state === 'submitted') record('LockWait', clock.now() - view.request.at);
    const isQuiet = attempt.isNew && mayStartQuietly(engine, view);
    // An erasure that has not found this task may have deleted its session, so a rerun would repeat its effects.
    const [isErased] = await Promise.all([
      engine.operated && beingErased(engine, view.header),
      isQuiet && view.position === 0 && opened.startsWithModel
        ? writer.startLater()
        : writer.start(opened.savedAnswer),
    ]);
    attempt.started = true;
    if (isQuiet) cleanUps.push(showRunLater(engine, writer, local, view));
    else showRun(engine, writer, view);
    if (isErased) {
      hasSavedItsStop = true;
      attempt.final = await writer.cancel();
      return;
    }
    const outcome = await opened.run(writer, { ...journalHostOf(engine, view), observe: writer.observe });
    hasSavedItsStop = outcome.state.endsWith('-required');
    attempt.final = await writer.finish(outcome);
  } catch (error) {
    if (!(error instanceof TurnWaits)) throw error;
    hasSavedItsStop = true;
    const entry = await writer.wait(await waitToLog(engine, error.wait), opened.spent());
    if (view.awaitsApproval) attempt.final = entry;
    engine.background(startAlarm(engine, view));
  } finally {
    await writer.close();
    for (const cleanUp of cleanUps) cleanUp();
    // A runner that was overtaken may find a later turn canceled, whose usage starts from this one's.
    if (view.state === 'canceled' && view.turn === turn) followCancel(engine, view, opened, hasSavedItsStop);
  }
}

async function attemptTurn(
  engine: TaskEngine,
  lease: Lease,
  invocation: Invocation,
  alreadyRead: AlreadyRead | undefined,
  attempt: Attempt,
): Promise<void> {
  const first = lease.turn;
  if (!first) return;
  const view = (attempt.view = alreadyRead?.view ?? (await engine.reader.load(first.task)));
  if (!view || first.turn <= view.settledThrough) return;
  const local = (attempt.local = new LocalRun(view.position + 1));
  engine.localRuns.set(view.key, local);

  await withLogIds(view.logIds, async () => {
    // However late it wakes, a turn that has waited starts afresh.
    const readyAt = view.wait ? engine.clock.now() : view.readyAt;
    const reason = await reasonToGiveUp(engine, lease.context, first, readyAt, invocation);
    if (reason) {
      log.error(reason);
      attempt.final = await engine.log.append(
        view,
        view.settlement({ state: 'failed', message: [{ text: reason }] }),
      );
      return;
    }
    if (first.tries > 1) {
      log.warn('Resuming a turn whose runner was lost', { tries: first.tries });
      record('Recoveries');
    }
    const { name } = engine.options;
    const parent = alreadyRead ? undefined : view.request.traceparent;
    await inAgentSpan(name, { ...view.logIds, parent }, async (span) => {
      const opened = (attempt.opened = (await alreadyRead?.opening) ?? (await openTurn(engine, view)));
      try {
        await runAndLog(engine, lease, invocation, attempt, view, local, opened);
      } catch (error) {
        if (!(error instanceof TurnStopped)) throw error;
        attempt.error = error;
      } finally {
        setTaskState(span, view.status.state);
        engine.background(opened.release());
      }
    });
  });
}

/** Undefined where the run keeps its try: it stalled, met a fault of ours, or reached its time limit in vain. */
function excuseFor(lease: Lease, { started, opened, error }: Attempt): Excuse | undefined {
  const advanced = opened?.hasAdvanced() ?? false;
  if (lease.stalled || !willResume(error) || (error instanceof OutOfTime && !advanced)) return undefined;
  if (!started || isHandover(error) || error instanceof ProcessEnding) return {};
  return { counts: advanced ? 'laterOutages' : 'outages' };
}

async function leave(
  engine: TaskEngine,
  lease: Lease,
  invocation: Invocation,
  attempt: Attempt,
): Promise<void> {
  const { view, error } = attempt;
  const first = lease.turn;
  const excuse = excuseFor(lease, attempt);
  const releasing = lease.release((draft) => {
    if (!first) return;
    // With no view and no error, the task has expired.
    if (view || !error) removeSettled(draft, first.task, view?.settledThrough ?? Infinity);
    const listed = findTurn(draft, first);
    if (listed && excuse) giveTryBack(listed, lease.owner, excuse);
  });
  if (excuse) engine.background(releasing.catch(() => fileExcuse(engine, lease, excuse, invocation)));
  const [lock] = await Promise.all([releasing, view && trySaveSummary(engine, view)]);
  // After an outage the turn's own delayed wake-up is the pause before the next try.
  if (!(error instanceof StoreUnavailable)) engine.background(wakeFirst(engine, lock));
}

export async function workUnderLease(
  engine: TaskEngine,
  lease: Lease,
  invocation: Invocation,
  alreadyRead?: AlreadyRead,
): Promise<void> {
  const attempt: Attempt = { isNew: alreadyRead?.isNew };
  try {
    await attemptTurn(engine, lease, invocation, alreadyRead, attempt);
  } catch (error) {
    attempt.error = error;
    const report = (): void => log.error('A turn was left unfinished, and will be tried again', { error });
    if (attempt.view) withLogIds(attempt.view.logIds, report);
    else report();
  }
  const { view, local, final, error } = attempt;
  try {
    await leave(engine, lease, invocation, attempt);
  } finally {
    // Only now, so that a client's next message finds the context free and ListTasks up to date.
    if (final) local?.publish(final);
    if (view && final) engine.background(announce(engine, view.key));
    if (view && local) {
      if (error instanceof StoreUnavailable) local.outage = error;
      if (engine.localRuns.get(view.key) === local) engine.localRuns.delete(view.key);
      local.end();
    }
  }
}
