// Follows a remote task from a turn that waits between two looks. It polls, since every server allows that.
import { isOwnAnswer } from '../../core/answer-parts.ts';
import {
  checkParts,
  type Content,
  decodePart,
  type EncodedPart,
  encodePart,
  type Part,
} from '../../core/content.ts';
import type { AgentEvent, AgentResult, InvokeOptions } from '../../core/contracts/invokable.ts';
import { isControlFlow, isSuspension, TurnStopped } from '../../core/errors.ts';
import { idOf, keyOf } from '../../core/keys.ts';
import { type AgentCallNote, agentCallNote } from '../../turn/steps/agent-calls.ts';
import { savedFailure, type SavedOutcome } from '../../turn/steps/saved-outcome.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { endAfter, waitAsPartOf } from '../../turn/steps/waits.ts';
import { A2AClientError } from '../errors.ts';
import type { RemoteTask } from '../options.ts';
import { News } from './news.ts';

/** A shorter task costs less to sit out than to wait for. */
const LISTEN_MS = 3000;
const SHORTEST_POLL_SECONDS = 2;
const LONGEST_POLL_SECONDS = 300;

export interface Remote {
  /** The same in every process. */
  client: string;
  send(input: Content, options: InvokeOptions, repeated: boolean): AsyncIterable<AgentEvent>;
  get(taskId: string, signal: AbortSignal): Promise<RemoteTask>;
  watch(taskId: string, signal: AbortSignal): AsyncIterable<AgentEvent>;
  cancel(taskId: string): Promise<void>;
}

/** The answer shares its parts with an artifact, and readers rely on that. So each is kept once, in `all`. */
interface SavedResult extends Omit<AgentResult, 'parts' | 'artifacts'> {
  all: EncodedPart[];
  parts: number[];
  artifacts: { artifactId: string; parts: number[] }[];
}

interface Sent {
  messageId: string;
  at: number;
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

  async function* relay(events: AsyncIterable<AgentEvent>): AsyncGenerator<AgentEvent, void> {
    for await (const event of events) {
      if (event.type === 'result') {
        await keep({ result: encodeResult(event.result) });
        delete call.call.remoteTasks?.[sent.taskId ?? ''];
        await note.turnToEnd?.();
      } else if (event.type === 'status' && !sent.taskId) {
        call.noteRemoteTask(event.taskId, remote.client);
        await keep({ taskId: event.taskId });
      }
      yield* news.in(event);
    }
  }

  try {
    if (!saved) await keep({});
    if (!sent.taskId) {
      yield* listenBriefly(call, (enough) =>
        relay(
          remote.send(
            input,
            { ...options, messageId, signal: AbortSignal.any([signal, enough]) },
            Boolean(saved),
          ),
        ),
      );
    }
    const { taskId = '', result } = sent;
    if (result) return;
    call.noteRemoteTask(taskId, remote.client);
    while (await isRunning(remote, taskId, signal)) {
      const until = endAfter(call, 'A durable A2AAgent', pollSeconds(run.clock.now() - sent.at));
      await waitAsPartOf(call, { until, callbacks: [] }, signal);
    }
    news.startOver();
    yield* relay(remote.watch(taskId, signal));
  } catch (error) {
    if (isSuspension(error) || isSuspension(signal.reason)) throw error;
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
    const isPassing = error instanceof A2AClientError && error.retryable && cancelTimer;
    if (error !== enough.signal.reason && !isPassing) throw error;
  } finally {
    cancelTimer?.();
  }
}

/** An outage of the other server is waited out. */
async function isRunning(remote: Remote, taskId: string, signal: AbortSignal): Promise<boolean> {
  try {
    const { state } = await remote.get(taskId, signal);
    return state === 'submitted' || state === 'working';
  } catch (error) {
    if (error instanceof A2AClientError && error.retryable) return true;
    throw error;
  }
}

function encodeResult({ parts, artifacts, ...fields }: AgentResult): SavedResult {
  const all = [...new Set([...parts, ...artifacts.flatMap((artifact) => artifact.parts)])];
  const places = new Map(all.map((part, place) => [part, place]));
  const placesOf = (list: Part[]): number[] => list.map((part) => places.get(part)!);
  const listed = artifacts.map((artifact) => ({ ...artifact, parts: placesOf(artifact.parts) }));
  return { ...fields, all: all.map(encodePart), parts: placesOf(parts), artifacts: listed };
}

function decodeResult({ all, parts, artifacts, ...fields }: SavedResult): AgentResult {
  const decoded = all.map(decodePart);
  const partsAt = (places: number[]): Part[] => places.map((place) => decoded[place]!);
  const whole = artifacts.map((artifact) => ({ ...artifact, parts: partsAt(artifact.parts) }));
  return { ...fields, parts: partsAt(parts), artifacts: whole };
}
