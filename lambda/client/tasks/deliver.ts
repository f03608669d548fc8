import { ListTasksRequest, type Message, type SendMessageRequest, type Task } from '@a2a-js/sdk';
import { partsFrom, stateFrom } from '../codec.ts';
import { A2AClientError, asClientError, lacksCall, lacksUserToken, wasNotTaken } from '../errors.ts';
import { withRetries } from '../transport/retry.ts';
import { awaitsApproval } from './awaited.ts';
import type { Exchange } from './follow.ts';

export interface Delivery {
  message: Message;
  acceptedOutputModes: string[];
  /** An earlier process may have sent it. */
  repeated: boolean;
  /** Follows a task that no longer waits for this answer, where the server would refuse it. */
  unlessMovedOn: boolean;
}

const RECENT_TASKS = 20;
const RECENT_MESSAGES = 100;

/** Gets a message to the agent once. Resolves when the view has settled, or knows a task to follow. */
export async function deliver(exchange: Exchange, delivery: Delivery): Promise<void> {
  const { view, signal } = exchange;
  const { message } = delivery;
  await withRetries(exchange, async (attempt) => {
    // A2A lets a server run a repeated message twice, so look before sending it again.
    const repeated = delivery.repeated || attempt > 1;
    if (message.taskId) {
      const task = await exchange.client.getTask(
        { tenant: '', id: message.taskId, historyLength: RECENT_MESSAGES },
        { signal },
      );
      const received = holds(task, message);
      const waiting = waitsForUs(task);
      if (!waiting && ((received && repeated) || delivery.unlessMovedOn)) return view.applySnapshot(task);
      if (received && repeated && askedAgain(task, message)) return view.applySnapshot(task);
      if (!received) view.startAfter(task);
    } else if (repeated) {
      const task = await findTask(exchange, message);
      if (task) return void (view.taskId = task.id);
    }
    try {
      await (message.taskId ? send(exchange, delivery) : sendSomehow(exchange, delivery));
    } catch (error) {
      exchange.wentUnanswered ||= signal.aborted || !wasNotTaken(asClientError(error));
      if (!view.taskId || signal.aborted || asClientError(error).code === 'refused') throw error;
    }
  });
  if (view.state === 'completed' && view.taskId && view.result().parts.length === 0)
    await readHistory(exchange, view.taskId);
}

/** Tries each way in which the card may be meant, as long as the server says that it has no such call. */
async function sendSomehow(exchange: Exchange, delivery: Delivery): Promise<void> {
  const { connections, view } = exchange;
  const refusals: unknown[] = [];
  for (const connection of connections.slice()) {
    Object.assign(exchange, await exchange.own(connection));
    try {
      await send(exchange, delivery);
    } catch (thrown) {
      if (view.taskId || !lacksCall(asClientError(thrown))) throw thrown;
      refusals.push(thrown);
      continue;
    }
    return void connections.unshift(...connections.splice(connections.indexOf(connection), 1));
  }
  throw refusals[0];
}

/** A message asks for no history, which is where some servers put their only answer. */
async function readHistory({ client, view, signal }: Exchange, id: string): Promise<void> {
  // A server that keeps no tasks has said all that it has.
  const task = await client.getTask({ tenant: '', id, historyLength: 1 }, { signal }).catch(() => undefined);
  if (task && stateFrom(task.status?.state) === 'completed') view.applySnapshot(task);
}

async function send(exchange: Exchange, { message, acceptedOutputModes }: Delivery): Promise<void> {
  const { client, streaming, view, signal } = exchange;
  if (message.referenceTaskIds.length > 0 && !exchange.takesReferences) {
    const problem = 'referenceTaskIds cannot be sent over HTTP+JSON in A2A 0.3, which has no field for them.';
    throw new A2AClientError('refused', problem, { reason: 'VERSION_NOT_SUPPORTED' });
  }
  const configuration = {
    acceptedOutputModes,
    taskPushNotificationConfig: undefined,
    // Learn the task's id at once, so that a cancel or a broken connection has something to name.
    returnImmediately: !streaming,
    // Our own files would come back in the first event, and the SDK refuses one over 4 MiB.
    historyLength: 0,
  };
  const request: SendMessageRequest = { tenant: '', message, configuration, metadata: undefined };
  if (!streaming) {
    const answer = await client.sendMessage(request, { signal });
    view.apply({
      payload: 'messageId' in answer ? { $case: 'message', value: answer } : { $case: 'task', value: answer },
    });
    if (!view.taskId && !view.settled) throw unnamedTask();
    return;
  }
  let heard = false;
  for await (const event of client.sendMessageStream(request, { signal })) {
    view.apply(event);
    if (view.settled) return;
    heard = true;
  }
  if (!view.taskId && heard) throw unnamedTask();
  if (!view.taskId)
    throw new A2AClientError('unavailable', 'The agent closed the stream before its first event.');
  view.acceptStandingPause();
}

function unnamedTask(): A2AClientError {
  return new A2AClientError('invalid-response', 'The agent sent a task with no id.');
}

function waitsForUs({ status }: Task): boolean {
  const state = stateFrom(status?.state);
  return state.endsWith('-required') && !awaitsApproval({ state, parts: partsFrom(status?.message?.parts) });
}

function holds(task: Task, { messageId }: Pick<Message, 'messageId'>): boolean {
  return task.history.some((message) => message.messageId === messageId);
}

/** Whether the task's question came after our answer, and so is a new one. */
function askedAgain(task: Task, answer: Message): boolean {
  const position = (id?: string): number => task.history.findLastIndex(({ messageId }) => messageId === id);
  const question = position(task.status?.message?.messageId);
  return question === -1 || question > position(answer.messageId);
}

/** Unless `isStrict`, an internal error means that the server cannot list tasks, as it does on some. */
export async function findTask(
  { client, signal, newContext }: Pick<Exchange, 'client' | 'signal' | 'newContext'>,
  message: Pick<Message, 'messageId' | 'contextId'>,
  { isStrict = false } = {},
): Promise<Task | undefined> {
  const contextId = message.contextId || newContext(message.messageId);
  const request = ListTasksRequest.fromJSON({ contextId, pageSize: RECENT_TASKS });
  try {
    return (await client.listTasks(request, { signal })).tasks.find((task) => holds(task, message));
  } catch (thrown) {
    const error = asClientError(thrown);
    const isOutage = error.retryable && (isStrict || (!error.reason && error.status !== 500));
    if (isOutage || lacksUserToken(error)) throw error;
    // v0.3 and some other servers cannot list tasks. The message id is all that protects us there.
    return undefined;
  }
}
