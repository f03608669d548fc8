// Follows a remote task from a turn that waits between two looks. It polls, since every server allows that.
import { type Content, decodePart, type EncodedPart, encodePart, type Part } from '../../core/content.ts';
import type { AgentEvent, AgentResult, InvokeOptions } from '../../core/contracts/invokable.ts';
import { isSuspension, TurnStopped } from '../../core/errors.ts';
import { idOf, keyOf } from '../../core/keys.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import { endAfter, waitAsPartOf } from '../../turn/steps/waits.ts';
import { A2AClientError } from '../errors.ts';
import type { RemoteTask } from '../options.ts';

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
}

/** Sends the message once over all the turn's runs, and yields the task's events and last its result. */
export async function* durableEvents(
  remote: Remote,
  call: DurableCall,
  input: Content,
  options: InvokeOptions,
): AsyncGenerator<AgentEvent> {
  const { activity, run } = call;
  const key = options.messageId
    ? keyOf('remote', remote.client, options.messageId)
    : call.nextKey('remote', call.origin, remote.client);
  const signal = AbortSignal.any([call.signal, options.signal ?? call.signal]);
  let release = activity.hold();
  let sent: Sent | undefined;
  const keep = (next: Sent): Promise<void> => call.keepNote(key, (sent = next));

  async function* relay(events: AsyncIterable<AgentEvent>): AsyncGenerator<AgentEvent, void> {
    for await (const event of events) {
      if (event.type === 'result') await keep({ ...sent!, result: encodeResult(event.result) });
      else if (event.type === 'status' && !sent!.taskId) await keep({ ...sent!, taskId: event.taskId });
      yield event;
    }
  }

  try {
    call.throwIfStopped(activity.scope);
    sent = await call.note<Sent>(key);
    if (sent?.result) {
      const result = decodeResult(sent.result);
      if (result.state === 'completed' && result.text)
        yield { type: 'text', text: result.text, replace: false };
      return yield { type: 'result', result };
    }
    if (!sent?.taskId) {
      const repeated = sent !== undefined;
      if (!sent)
        await keep({
          messageId: options.messageId ?? idOf(run.session.place.key, call.call.id, key),
          at: run.clock.now(),
        });
      const { messageId } = sent!;
      yield* listenBriefly(call, (enough) =>
        relay(
          remote.send(input, { ...options, messageId, signal: AbortSignal.any([signal, enough]) }, repeated),
        ),
      );
    }
    const { taskId = '', at, result } = sent!;
    if (result) return;
    (call.call.remoteTasks ??= {})[taskId] = remote.client;
    while (await isRunning(remote, taskId, signal)) {
      // The task is heard of late by a tenth of its time, at most.
      const seconds = Math.min(
        LONGEST_POLL_SECONDS,
        Math.max(SHORTEST_POLL_SECONDS, (run.clock.now() - at) / 10_000),
      );
      const waiting = waitAsPartOf(
        call,
        { until: endAfter(call, 'A durable A2AAgent', seconds), callbacks: [] },
        signal,
      );
      release();
      await waiting.finally(() => (release = activity.hold()));
    }
    yield* relay(remote.watch(taskId, signal));
    delete call.call.remoteTasks?.[taskId];
  } catch (error) {
    // Unless the turn runs again, nobody comes back for this task.
    if (sent?.taskId && !isSuspension(error) && !isSuspension(signal.reason))
      await remote.cancel(sent.taskId).catch(() => {});
    throw error;
  } finally {
    release();
  }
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
