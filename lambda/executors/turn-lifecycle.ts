// What every executor's turn has in common: its checkpoint, its time limit, and saving its outcome.
import { NOTE_MARK } from '../core/answer-parts.ts';
import { abandonOnAbort, DAY_MS, onAbort } from '../core/clock.ts';
import { encodePart } from '../core/content.ts';
import type { Workspace } from '../core/contracts/workspace.ts';
import {
  isHandover,
  OutOfTime,
  StoreUnavailable,
  TurnEnded,
  TurnStopped,
  TurnWaits,
} from '../core/errors.ts';
import type { OutboundPolicy } from '../outbound/outbound.ts';
import { log } from '../telemetry/log.ts';
import { Budget, overBudget } from '../turn/budget.ts';
import type { Session } from '../turn/session/session.ts';
import { type Outcome, spentIn, textAnswer, type TurnCheckpoint } from '../turn/session/session-data.ts';
import { setAside, takeUp } from '../turn/session/sleeping-turns.ts';
import type { JournalHost } from '../turn/steps/journal-host.ts';
import type { ContextAgent, TurnChannel, TurnRequest, TurnRun } from '../turn/turn-run.ts';
import type { Executor } from './executor.ts';
import { noteUnfinished } from './model-loop/exchange.ts';
import { endedCalls } from './model-loop/tool-calls/listed-calls.ts';
import { agentAccess } from './own-code/agent-access.ts';

/** How long a stopped turn waits for its tools to heed their signal. */
const STOP_GRACE_MS = 1500;
const MAX_ABANDONED_TURNS = 20;

export interface TurnSetting {
  request: TurnRequest;
  executor: Executor;
  instance: ContextAgent;
  session: Session;
  outbound: OutboundPolicy;
  workspace: () => (Workspace & { keepAlive?(): Promise<void> }) | undefined;
  parent?: TurnRun;
}

function abandonLatest({ data, place }: Session): void {
  const now = place.clock.now();
  data.abandoned = data.abandoned?.filter(({ expiresAt }) => expiresAt > now);
  if (data.turn && !data.turn.outcome) {
    noteUnfinished(data, 'was canceled or interrupted before it was finished');
    const { id: turnId, taskId, calls } = data.turn;
    const kept = [
      ...(data.abandoned ?? []),
      { taskId, turnId, calls, ...spentIn(data.turn), expiresAt: now + DAY_MS },
    ];
    data.abandoned = kept.slice(-MAX_ABANDONED_TURNS);
  }
}

function newCheckpoint({ request, session: { data, place } }: TurnSetting): TurnCheckpoint {
  const previous = data.turn?.taskId === request.taskId ? data.turn : undefined;
  const answersHook = data.pausedHooks?.some(({ taskId, asking }) => taskId === request.taskId && asking);
  return {
    id: request.id,
    taskId: request.taskId,
    startedAt: place.clock.now(),
    firstMessage: previous && answersHook ? previous.firstMessage : data.messages.length,
    answer: '',
    steps: 0,
    corrections: 0,
    usage: { inputTokens: 0, outputTokens: 0 },
    calls: [],
  };
}

/** Gives the model hooks what they kept. Returns whether the message answers their request for credentials. */
function resumeHooks({ session: { data }, request, checkpoint, clock }: TurnRun): boolean {
  const kept = data.pausedHooks?.find(({ taskId }) => taskId === request.taskId);
  data.pausedHooks = data.pausedHooks?.filter((other) => other !== kept && other.expiresAt > clock.now());
  if (kept)
    checkpoint.hooks = { checkpoint: kept.checkpoint, pausedIn: kept.asking?.stage, reply: kept.reply };
  return kept?.asking?.isSecret ?? false;
}

/** How a turn comes to be the session's latest. `overtaken` is one that waited while others ran. */
type Arrival = 'new' | 'saved' | 'overtaken';

function enterSession(setting: TurnSetting): { checkpoint: TurnCheckpoint; arrival: Arrival } {
  const { request, session } = setting;
  const { data, place } = session;
  if (data.turn?.id === request.id) return { checkpoint: data.turn, arrival: 'saved' };
  const woken = takeUp(data, request.id, place.clock.now());
  abandonLatest(session);
  data.turn = woken?.checkpoint ?? newCheckpoint(setting);
  return { checkpoint: data.turn, arrival: !woken ? 'new' : woken.isLatest ? 'saved' : 'overtaken' };
}

async function work(run: TurnRun, { executor, parent }: TurnSetting, arrival: Arrival): Promise<Outcome> {
  const { data } = run.session;
  if (arrival === 'overtaken') executor.rejoin?.(run);
  if (arrival === 'new') {
    const paused = data.paused.find(({ taskId }) => taskId === run.request.taskId)?.calls;
    data.paused = data.paused.filter(
      ({ taskId, expiresAt }) => taskId !== run.request.taskId && expiresAt > run.clock.now(),
    );
    const isSecret = resumeHooks(run) || (paused ?? []).some((call) => call.pause?.kind === 'auth');
    if (isSecret) run.checkpoint.isSecret = true;
    await executor.begin(run, { calls: paused, isSecret });
  }
  try {
    return await executor.run(run);
  } catch (error) {
    if (error instanceof TurnWaits && !run.signal.aborted) {
      setAside(run, error.wait, parent?.request.taskId);
      await run.session.save();
    }
    throw error;
  }
}

export async function failure(
  error: unknown,
  host: JournalHost,
): Promise<Pick<Outcome, 'state' | 'message'>> {
  if (error instanceof TurnEnded) return { state: error.state, message: error.parts.map(encodePart) };
  log.error("The agent's code threw, so the task failed", { error });
  await host.observe?.({ kind: 'error' }, { error });
  return {
    state: 'failed',
    message: [{ text: 'The agent failed with an internal error. Its log has the cause.' }],
  };
}

/** The sweep removes a workspace that looks unused, though its context may only be chatting. */
async function keepWorkspace({ session, workspace }: TurnSetting): Promise<void> {
  const { data, place } = session;
  if (data.workspaceKeptAt === undefined || place.clock.now() - data.workspaceKeptAt < DAY_MS) return;
  try {
    await workspace()?.keepAlive?.();
    data.workspaceKeptAt = place.clock.now();
  } catch (error) {
    log.warn('The workspace could not be marked as in use', { error });
  }
}

function keepForAnswer({ session: { data, place }, checkpoint, clock }: TurnRun): void {
  const { id: turnId, taskId, hooks, calls } = checkpoint;
  const kept = { taskId, turnId, expiresAt: clock.now() + place.retentionMs };
  // A tool set may pause the task before a call that was just approved can run.
  const waiting = calls.filter(
    (call) =>
      call.status === 'paused' || call.wait || (call.status === 'new' && call.approved && !call.resumed),
  );
  if (waiting.length > 0) data.paused.push({ ...kept, calls: waiting });
  if (hooks && (hooks.asking || Object.keys(hooks.checkpoint).length > 0))
    (data.pausedHooks ??= []).push({ ...kept, ...hooks });
}

function conclude(run: TurnRun, outcome: Outcome): Outcome {
  const { session, checkpoint } = run;
  const { data } = session;
  const unanswered = outcome.state === 'failed' || outcome.state === 'rejected';
  if (unanswered) noteUnfinished(data, `ended as ${outcome.state}`);
  else if (outcome.state !== 'completed') keepForAnswer(run);
  const usage = checkpoint.steps > 0 ? checkpoint.usage : spentIn(checkpoint).usage;
  const notes = unanswered ? [] : (checkpoint.notes ?? []);
  const message =
    notes.length > 0
      ? [{ text: notes.join('\n'), metadata: { [NOTE_MARK]: true } }, ...(outcome.message ?? [])]
      : outcome.message;
  const toolCalls = endedCalls(run);
  const { downstream } = checkpoint;
  Object.assign(checkpoint, {
    answer: '',
    calls: [],
    ending: undefined,
    hooks: undefined,
    notes: undefined,
    toolCalls: undefined,
  });
  return (checkpoint.outcome = {
    ...outcome,
    message,
    usage,
    downstream,
    ...(toolCalls.length > 0 && { toolCalls }),
  });
}

/**
 * Runs a turn from its checkpoint, and saves the outcome before returning it.
 * Rejects with `TurnStopped` or `StoreUnavailable` when the turn is left unfinished.
 */
export async function runTurn(
  setting: TurnSetting,
  channel: TurnChannel,
  host: JournalHost,
): Promise<Outcome> {
  const { request, instance, session, outbound, parent } = setting;
  const { clock } = session.place;
  const { checkpoint, arrival } = enterSession(setting);
  if (checkpoint.outcome) return checkpoint.outcome;
  checkpoint.startedAt += clock.now() - (checkpoint.savedAt ?? clock.now());

  const stop = new AbortController();
  const { signal } = stop;
  const { turnSeconds } = instance.limits;
  const timeout = new TurnStopped('timeout');
  const timeLeft = checkpoint.startedAt + turnSeconds * 1000 - clock.now();
  const cancelTimer = clock.after(timeLeft, () => stop.abort(timeout));
  const unlisten = onAbort(channel.signal, (reason) => stop.abort(reason));
  session.onBroken = (error) => stop.abort(error);
  session.fence = () => channel.fence?.();
  const run: TurnRun = {
    request,
    channel,
    signal,
    instance,
    session,
    checkpoint,
    clock,
    outbound,
    host,
    isRerun: channel.isRerun || arrival !== 'new',
    stop: (reason) => stop.abort(reason),
    budget: new Budget(checkpoint, instance.limits, parent?.budget),
    access: agentAccess,
    depth: parent ? parent.depth + 1 : 0,
    noteAdvance() {
      session.advanced = true;
      channel.onAdvance?.();
    },
    noteUnreported(characters) {
      session.unreportedCharacters += characters;
      parent?.noteUnreported(characters);
    },
    workspace() {
      session.data.workspaceKeptAt ??= clock.now();
      return setting.workspace();
    },
  };

  try {
    let outcome: Outcome;
    try {
      if (timeLeft <= 0) stop.abort(timeout);
      signal.throwIfAborted();
      outcome = await abandonOnAbort(clock, signal, STOP_GRACE_MS, work(run, setting, arrival));
      signal.throwIfAborted();
    } catch (thrown) {
      const error: unknown = signal.aborted ? signal.reason : thrown;
      // A run that costs no try must count against the turn's time, or the turn could go on all day.
      if (error instanceof OutOfTime ? session.advanced : isHandover(error) && !signal.aborted)
        await session.save();
      const unfinished = signal.aborted || error instanceof TurnStopped || error instanceof StoreUnavailable;
      if (unfinished && error !== timeout) throw error;
      // The time limit may have come while the turn was being set aside.
      takeUp(session.data, request.id, clock.now());
      session.data.turn = checkpoint;
      outcome = {
        ...(await failure(
          error === timeout ? overBudget('turnSeconds', `${turnSeconds} seconds`) : error,
          host,
        )),
        answer: textAnswer(checkpoint.answer),
      };
    }
    await keepWorkspace(setting);
    outcome = conclude(run, outcome);
    channel.signal.throwIfAborted();
    await session.save();
    return outcome;
  } finally {
    session.close();
    stop.abort(new TurnStopped('interrupted', 'This turn has ended.'));
    cancelTimer();
    unlisten();
  }
}
