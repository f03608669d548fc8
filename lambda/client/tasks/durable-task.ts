// Follows a remote task from a turn that waits between two looks. It polls, since every server allows that.
import { isOwnAnswer } from '../../core/answer-parts.ts';
import { checkParts, type Content } from '../../core/content.ts';
import type { AgentEvent, InvokeOptions } from '../../core/contracts/invokable.ts';
import { unnamedTask } from '../../core/contracts/remote-tasks.ts';
import { isControlFlow, isSuspension, TurnStopped } from '../../core/errors.ts';
import { idOf, keyOf } from '../../core/keys.ts';
import { type AgentCallNote, agentCallNote } from '../../turn/steps/agent-calls.ts';
import { savedFailure, type SavedOutcome } from '../../turn/steps/saved-outcome.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { endAfter, waitAsPartOf } from '../../turn/steps/waits.ts';
import { A2AClientError, lacksUserToken, limitedSeconds, markUnanswered, wentUnanswered } from '../errors.ts';
import type { RemoteTask } from '../options.ts';
import { awaitsApproval, describeApprovals } from './awaited.ts';
import { News } from './news.ts';
import { decodeResult, encodeResult, type SavedResult } from './saved-result.ts';

/** A shorter task costs less to sit out than to wait for. */
const LISTEN_MS = 3000;
const SHORTEST_POLL_SECONDS = 2;
const LONGEST_POLL_SECONDS = 300;
/** Enough for a limit by the day. */
const LONGEST_LIMIT_MS = 25 * 3_600_000;
const LONGEST_UNANSWERED_MS = 3_600_000;

export interface Remote {
  /** The same in every process. */
  client: string;
  name: string;
  /** A tool or a node pauses when the user's token is missing, and then comes back. */
  pausesForToken: boolean;
  send(input: Content, options: InvokeOptions, repeated: boolean): AsyncIterable<AgentEvent>;
  get(taskId: string, signal: AbortSignal): Promise<RemoteTask>;
  watch(taskId: string, signal: AbortSignal): AsyncIterable<AgentEvent>;
  cancel(taskId: string): Promise<void>;
}

interface Sent {
  messageId: string;
  /** When it was sent, or is to be sent again. */
  at: number;
  /** When a limit of the server's first refused it. */
  limitedAt?: number;
  /** When it was first found that it may have arrived, though no answer came. */
  unansweredAt?: number;
  /** The last wait that the turn's caller was told of. */
  told?: string;
  taskId?: string;
  result?: SavedResult;
  failure?: SavedOutcome;
}

/** Sends the message once over all the turn's runs, and yields the task's events and last its result. */
export async function* durableEvents(
  remote: Remote,
  call: DurableCall,
  input: Content,
  options: InvokeOptions,
): AsyncGenerator<AgentEvent> {
  const events = follow(remote, call, input, options);
  try {
    // The call is busy only while an event is on its way, so the reader may ask or wait between two.
    for (let next; !(next = await call.activity.within(() => events.next())).done;) yield next.value;
  } finally {
    await events.return(undefined);
  }
}

function noteOf(
  call: DurableCall,
  { client }: Remote,
  input: Content,
  messageId?: string,
): AgentCallNote<Sent> {
  if (!messageId) return agentCallNote(call, client, checkParts(input));
  const key = keyOf('remote', client, messageId);
  return { key, read: () => call.note(key), write: (sent) => call.keepNote(key, sent) };
}

async function* follow(
  remote: Remote,
  call: DurableCall,
  input: Content,
  options: InvokeOptions,
): AsyncGenerator<AgentEvent> {
  const { run } = call;
  const signal = AbortSignal.any([call.signal, options.signal ?? call.signal]);
  call.throwIfStopped(call.activity.scope);
  const note = noteOf(call, remote, input, options.messageId);
  let saved = await note.read();
  const wasCutShort = Boolean(saved && !saved.failure && !saved.limitedAt);
  if (saved?.failure && note.isRetry) {
    // A task that was named has been canceled. Otherwise the message may yet have arrived, and keeps its id.
    saved = { messageId: saved.taskId ? idOf(saved.messageId) : saved.messageId, at: run.clock.now() };
    await note.write(saved);
  }
  if (saved?.failure) {
    await call.awaitAbort(saved.failure, options.signal);
    await note.turnToEnd?.();
    throw errorOf(saved.failure);
  }
  if (saved?.result) {
    const result = decodeResult(saved.result);
    await note.turnToEnd?.();
    for (const artifact of result.artifacts.filter((each) => !isOwnAnswer(each)))
      yield { type: 'artifact', artifact, append: false };
    if (result.state === 'completed' && result.text)
      yield { type: 'text', text: result.text, replace: false };
    return yield { type: 'result', result };
  }
  const messageId =
    saved?.messageId ?? options.messageId ?? idOf(run.session.place.key, call.call.id, note.key);
  const sent: Sent = { messageId, at: run.clock.now(), ...saved };
  const keep = (more: Partial<Sent>): Promise<void> => note.write({ ...Object.assign(sent, more) });

  const news = new News();
  // An id that the caller chose may also be that of another's message. A tool or a node keeps its own record.
  const unnamed =
    options.taskId ?? (options.messageId ? undefined : unnamedTask(messageId, options.contextId));
  const forgetUnnamed = (): unknown => unnamed && delete call.call.remoteTasks?.[unnamed];

  async function tell(wait: string): Promise<void> {
    if (sent.told === wait) return;
    await options.parent?.progress(wait);
    await keep({ told: wait });
  }

  /** Ends with no result if the task awaits an approver. For us that is work going on, and no pause. */
  async function* relay(events: AsyncIterable<AgentEvent>): AsyncGenerator<AgentEvent, void> {
    // Only the result says whom the task waits for.
    let pause: Extract<AgentEvent, { type: 'status' }> | undefined;
    for await (const event of events) {
      if (event.type === 'result' && awaitsApproval(event.result)) {
        if (pause) yield { ...pause, state: 'working', text: '' };
        return await tell(describeApprovals(remote.name, event.result));
      }
      if (event.type === 'result') {
        if (pause) yield pause;
        await keep({ result: encodeResult(event.result) });
        forgetUnnamed();
        delete call.call.remoteTasks?.[sent.taskId ?? ''];
        await note.turnToEnd?.();
      } else if (event.type === 'status' && !sent.taskId) {
        forgetUnnamed();
        call.noteRemoteTask(event.taskId, remote.client);
        await keep({ taskId: event.taskId });
      }
      if (event.type === 'status' && event.state === 'auth-required') pause = event;
      else yield* news.in(event);
    }
  }

  /** Sends until the server takes the message, and waits out its limits as a sleep. */
  async function* send(): AsyncGenerator<AgentEvent, void> {
    if (unnamed) call.noteRemoteTask(unnamed, remote.client);
    // A cancel after a crash reads only the session.
    if (unnamed && !saved && !remote.pausesForToken) await run.session.save();
    for (let repeated = Boolean(saved ?? sent.unansweredAt); ; repeated = true) {
      if (sent.limitedAt) await waitAsPartOf(call, { until: sent.at, callbacks: [] }, signal);
      try {
        return yield* listenBriefly(call, (enough) =>
          relay(
            remote.send(
              input,
              { ...options, messageId, signal: AbortSignal.any([signal, enough]) },
              repeated,
            ),
          ),
        );
      } catch (error) {
        const seconds = limitedSeconds(error);
        if (!seconds || sent.taskId) throw error;
        const now = run.clock.now();
        const { limitedAt = now } = sent;
        const at = now + Math.ceil(Math.max(seconds, pollSeconds(now - limitedAt)) * 1000);
        if (at >= Math.min(limitedAt + LONGEST_LIMIT_MS, run.host.expiresAt)) throw error;
        await keep({ at, limitedAt });
        await tell(
          `${remote.name} has reached a limit for this caller. The message waits until it is taken.`,
        );
      }
    }
  }

  /** Throws, unless the message may have started a task that a later look can find. */
  async function bearWith(error: A2AClientError): Promise<void> {
    const now = run.clock.now();
    if (sent.unansweredAt === undefined) {
      if (!wentUnanswered(error) && !wasCutShort) throw error;
      return keep({ unansweredAt: now });
    }
    // A server that is up, and fails the message again, might run it each time.
    if (wentUnanswered(error) || now - sent.unansweredAt > LONGEST_UNANSWERED_MS) throw error;
  }

  async function* poll(taskId = ''): AsyncGenerator<AgentEvent, void> {
    call.noteRemoteTask(taskId, remote.client);
    const task = await remote.get(taskId, signal);
    if (awaitsApproval(task)) return await tell(describeApprovals(remote.name, task));
    if (task.state === 'submitted' || task.state === 'working') return;
    news.startOver();
    yield* relay(remote.watch(taskId, signal));
  }

  try {
    if (!saved) await keep({});
    for (;;) {
      let asked = 0;
      try {
        if (!sent.taskId) yield* send();
        if (!sent.result) yield* poll(sent.taskId);
      } catch (error) {
        // Once the task may have started, an outage or a limit of the other server is waited out.
        if (!(error instanceof A2AClientError && error.retryable)) throw error;
        if (!sent.taskId) await bearWith(error);
        asked = Math.min(limitedSeconds(error) ?? 0, LONGEST_LIMIT_MS / 1000);
      }
      if (sent.result) return;
      const seconds = Math.max(asked, pollSeconds(run.clock.now() - sent.at));
      const until = endAfter(call, 'A durable A2AAgent', seconds);
      await waitAsPartOf(call, { until, callbacks: [] }, signal);
    }
  } catch (error) {
    if (isSuspension(error) || isSuspension(signal.reason)) throw error;
    if (remote.pausesForToken && lacksUserToken(error)) throw error;
    if (!sent.taskId && error instanceof A2AClientError) {
      if (sent.unansweredAt) markUnanswered(error);
      if (!wentUnanswered(error)) forgetUnnamed();
    }
    // Nobody comes back for this task, and a rerun must fail as this run did.
    if (sent.taskId) await remote.cancel(sent.taskId).catch(() => {});
    if (call.signal.aborted || isControlFlow(error)) throw error;
    await keep({ failure: { ...savedFailure(error), aborted: signal.aborted || undefined } });
    await note.turnToEnd?.();
    throw error;
  }
}

/** A tenth of the time so far, so that is how late the task's end can be heard of. */
function pollSeconds(elapsedMs: number): number {
  return Math.min(LONGEST_POLL_SECONDS, Math.max(SHORTEST_POLL_SECONDS, elapsedMs / 10_000));
}

function errorOf({ error = {} }: SavedOutcome): Error {
  const blank = error.name === 'A2AClientError' ? new A2AClientError('refused', '') : new Error();
  return Object.assign(blank, error);
}

/** Stops listening, without canceling the task, a moment after the server has named it. */
async function* listenBriefly(
  { run }: DurableCall,
  listen: (enough: AbortSignal) => AsyncIterable<AgentEvent>,
): AsyncGenerator<AgentEvent> {
  const enough = new AbortController();
  let cancelTimer: (() => void) | undefined;
  try {
    for await (const event of listen(enough.signal)) {
      if (event.type === 'status')
        cancelTimer ??= run.clock.after(LISTEN_MS, () => enough.abort(new TurnStopped('handover')));
      yield event;
    }
  } catch (error) {
    if (error !== enough.signal.reason) throw error;
  } finally {
    cancelTimer?.();
  }
}
