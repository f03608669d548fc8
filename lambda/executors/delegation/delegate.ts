import { isReasoning } from '../../core/answer-parts.ts';
import { nextCallDepth } from '../../core/call-depth.ts';
import { type Content, decodePart, type EncodedPart, encodePart, type Part } from '../../core/content.ts';
import type { AgentEvent, AgentResult, Invokable } from '../../core/contracts/invokable.ts';
import { remoteTasksOf } from '../../core/contracts/remote-tasks.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { isSuspension } from '../../core/errors.ts';
import { idOf } from '../../core/keys.ts';
import { asStored, recordFormat, type Stamped } from '../../core/record-format.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import { ProgressRelay } from './progress-relay.ts';
import { relayFiles } from './relay-result.ts';

export interface Question {
  state: 'input-required' | 'auth-required';
  parts: Part[];
}

/** How far a call to another agent has come. */
export interface CallRecord {
  contextId?: string;
  taskId?: string;
  /** The id of the message, by which a cancel finds a task that is not yet named, and a durable or held call its own. */
  sent?: string;
  /** Set while the other agent waits. `after` is the key of the caller's message that led to the question. */
  question?: Question & { after: string };
  /** Set while the call waits for an approver or a token. The next message only wakes it, unless there is a question. */
  hold?: Question & { after: string };
  /** The parts of a held call that has no task yet. A graph would otherwise send the message that wakes it. */
  unsent?: EncodedPart[];
}

export const CALL_FORMAT = recordFormat<CallRecord>('call to another agent', { readers: { 1: asStored } });

interface Delegation {
  agent: Invokable;
  input: Content;
  turn: Turn;
  /** Names the call, and is the same after a crash or a pause. */
  id: string;
  /** Calls that give the same name, in one context of ours, share one context of the agent's. */
  conversation: string;
  /** Whether the turn's message answers this call's question. */
  answering: boolean;
  signal: AbortSignal;
  saved: Stamped<CallRecord> | undefined;
  save(record: Stamped<CallRecord>): Promise<void>;
}

/** Tells one message to a task from the next, also when a caller reuses its message id. */
export function messageKey({ messageId, parts }: Turn): string {
  return idOf(messageId, JSON.stringify(parts.map(({ text, data, filename }) => [text, data, filename])));
}

export function isQuestion<Outcome extends { state: string }>(
  outcome: Outcome,
): outcome is Outcome & Question {
  return outcome.state === 'input-required' || outcome.state === 'auth-required';
}

export function passUp({ state, parts }: Question, turn: Turn): never {
  const asked = parts.filter((part) => !isReasoning(part));
  const question = asked.length > 0 ? asked : 'Another agent is waiting for your answer.';
  return state === 'auth-required' ? turn.askForCredentials(question) : turn.askForInput(question);
}

/** Calls an agent so that running this again, on any instance, continues the same task. */
export async function delegate(call: Delegation): Promise<AgentResult | Question> {
  const { agent, turn, conversation } = call;
  const saved = call.saved && CALL_FORMAT.open(call.saved);
  const pause = saved?.hold ?? saved?.question;
  if (pause && ((saved?.question && !call.answering) || pause.after === messageKey(turn))) return pause;

  const remote = remoteTasksOf(agent);
  const stateKey = `a2a-cdk/${conversation}`;
  // A server may refuse a context id that it did not make, so a remote agent names its own.
  const contextId = remote
    ? turn.state.get<string>(stateKey)
    : idOf(turn.contextKey, turn.contextId, conversation);
  let record: CallRecord = saved ?? { contextId, sent: remote && messageIdOf(call, {}) };
  // A cancel needs it, and a repeated message must not change with a context that was named since.
  if (!saved) await call.save(CALL_FORMAT.stamp(record));
  const remember = async (named: string): Promise<void> => {
    if (remote && named && !turn.state.get(stateKey)) await turn.state.set(stateKey, named);
  };

  const progress = new ProgressRelay(turn);
  try {
    for await (const event of open(call, record)) {
      // The other agent's work goes on without us, so waiting for it is never in vain.
      if (remote && record.taskId) internalsOf(turn).run.noteAdvance();
      if (event.type === 'result') {
        await Promise.all([progress.drained(), remember(event.result.contextId)]);
        const { taskId, contextId: named } = event.result;
        const why = remote?.holdForResult(event.result);
        return await (why ? hold(call, { contextId: named, taskId }, why) : conclude(call, event.result));
      }
      if (event.type !== 'status' || isQuestion({ state: event.state })) continue;
      if (remote && (!record.taskId || record.question || record.hold)) {
        const sent = remote.isDurable ? messageIdOf(call, record) : undefined;
        record = { contextId: event.contextId, taskId: event.taskId, sent };
        await Promise.all([call.save(CALL_FORMAT.stamp(record)), remember(event.contextId)]);
      }
      if (event.state === 'working' && event.text) progress.add(event.text);
    }
    throw new Error(`${agent.name} ended without a result.`);
  } catch (error) {
    const why = remote?.holdForError(error, Boolean(record.hold && record.taskId && !record.question));
    if (why) return hold(call, withUnsent(call, record), why);
    // Unless the turn will be resumed, nobody comes back for this task.
    if (record.taskId && !isSuspension(error) && !isSuspension(call.signal.reason))
      await remote?.cancel(record.taskId, { parent: turn }).catch(() => {});
    throw error;
  }
}

function messageIdOf({ turn, id }: Delegation, { question, sent }: CallRecord): string {
  const answer = question ? [question.after, messageKey(turn)] : [];
  return sent ?? idOf(turn.contextKey, turn.taskId, id, ...answer);
}

function open(call: Delegation, record: CallRecord): AsyncIterable<AgentEvent> {
  const { contextId, taskId, question, sent } = record;
  const { agent, turn, signal } = call;
  const remote = remoteTasksOf(agent);
  if (remote && taskId && !question && !(sent && remote.isDurable))
    return remote.reattach(taskId, turn, signal);

  const input = question ? turn.parts : (record.unsent?.map(decodePart) ?? call.input);
  const messageId = messageIdOf(call, record);
  const options = { parent: turn, signal, contextId, taskId, messageId, metadata: nextCallDepth(turn) };
  return remote
    ? remote.send(input, { ...options, repeated: Boolean(call.saved) })
    : agent.stream(input, options);
}

function withUnsent(call: Delegation, record: CallRecord): CallRecord {
  // An answer may have arrived. Under the same id, the next one cannot be taken for that to a later question.
  if (record.question) return { ...record, sent: messageIdOf(call, record) };
  if (record.taskId || typeof call.input === 'string') return record;
  return { unsent: call.input.map(encodePart), ...record };
}

/** An answer is not kept, since it may be a credential. So its question is asked again. */
async function hold(call: Delegation, record: CallRecord, text: string): Promise<Question> {
  const pause: Question = { state: 'auth-required', parts: [{ text }, ...(record.question?.parts ?? [])] };
  await call.save(CALL_FORMAT.stamp({ ...record, hold: { ...pause, after: messageKey(call.turn) } }));
  return pause;
}

async function conclude(call: Delegation, result: AgentResult): Promise<AgentResult> {
  await relayFiles(result, call.turn, call.id);
  if (isQuestion(result)) {
    const { state, contextId, taskId } = result;
    const question = { state, parts: result.parts.filter((part) => !part.raw), after: messageKey(call.turn) };
    await call.save(CALL_FORMAT.stamp({ contextId, taskId, question }));
  }
  return result;
}
