import type { AgentEvent } from '../../core/contracts/invokable.ts';
import { willResume } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { methodAttributes, taskAttributes } from '../client-span.ts';
import { A2AClientError, markUnanswered } from '../errors.ts';
import type { CallSettings, Peer } from '../peer.ts';
import { chunksOf } from '../transport/read-stream.ts';
import { deliver, type Delivery } from './deliver.ts';
import { type Exchange, follow } from './follow.ts';
import { TaskView } from './task-view.ts';

interface TaskCall extends CallSettings {
  /** A message to send, or the id of a task to follow. */
  start: Delivery | string;
  /** Without it, an abort only stops listening. */
  cancel?(taskId: string): Promise<void>;
}

/** How long an aborted call waits to learn which task it has to cancel. */
const NAMING_GRACE_MS = 3000;

/** The events of one call, and last its result. Leaving the loop early leaves the task running. */
export async function* taskEvents(peer: Peer, call: TaskCall): AsyncGenerator<AgentEvent> {
  const left = new AbortController();
  let running: Promise<void> | undefined;
  // The call runs beside the loop, so that its span and its timeout do not depend on the reader.
  const events = new ReadableStream<AgentEvent>({
    start(controller) {
      const unlessLeft = (act: () => void): void => (left.signal.aborted ? undefined : act());
      running = run(peer, call, left.signal, (event) => unlessLeft(() => controller.enqueue(event)));
      void running.catch(() => {}).then(() => unlessLeft(() => controller.close()));
    },
    cancel: () => left.abort(),
  });
  let result: AgentEvent | undefined;
  for await (const event of chunksOf(events)) {
    if (event.type === 'result') result = event;
    else yield event;
  }
  await running;
  if (result) yield result;
}

async function run(
  peer: Peer,
  call: TaskCall,
  left: AbortSignal,
  emit: (event: AgentEvent) => void,
): Promise<void> {
  const { start, signal } = call;
  signal?.throwIfAborted();
  const stop = new AbortController();
  let exchange: Exchange | undefined;
  let grace: NodeJS.Timeout | undefined;
  let hasHeard = false;
  const view = new TaskView((event) => {
    hasHeard = true;
    if (signal?.aborted) stop.abort(signal.reason);
    else emit(event);
  });
  const taskId = (): string | undefined =>
    view.taskId ?? (typeof start === 'string' ? start : start.message.taskId);
  const mustCancel = (): boolean => Boolean(call.cancel && signal?.aborted) && !willResume(signal?.reason);
  const onAbort = (): void => {
    const wait = exchange && !taskId() && mustCancel() ? NAMING_GRACE_MS : 0;
    grace = setTimeout(() => stop.abort(signal?.reason), wait);
  };
  signal?.addEventListener('abort', onAbort, { once: true });

  try {
    const method = typeof start === 'string' ? 'SubscribeToTask' : 'SendStreamingMessage';
    await peer.call(method, AbortSignal.any([stop.signal, left]), async (bounded, span) => {
      if (typeof start !== 'string') {
        span.setAttribute('gen_ai.a2a.message.role', 'ROLE_USER');
        span.setAttribute('gen_ai.a2a.message.parts.count', start.message.parts.length);
      }
      const [own, deadline] = [peer.actingFor(call.user), peer.deadlineOf(call)];
      const connections = await peer.connections(bounded);
      exchange = { ...(await own(connections[0])), connections, own, view, signal: bounded, deadline };
      if (!exchange.streaming) {
        const polled = typeof start === 'string' ? 'GetTask' : 'SendMessage';
        span.updateName(`a2a.client ${polled}`).setAttributes(methodAttributes(polled));
      }
      try {
        if (typeof start !== 'string') await deliver(exchange, start);
        if (!view.settled) await follow(exchange, taskId()!);
      } finally {
        span.setAttributes(taskAttributes(view));
      }
    });
    signal?.throwIfAborted();
    emit({ type: 'result', result: view.result() });
  } catch (error) {
    const id = taskId();
    if (id && mustCancel()) {
      await call.cancel?.(id).catch((cause) => log.warn('Could not cancel a remote task.', { error: cause }));
    }
    signal?.throwIfAborted();
    if (error instanceof A2AClientError && id) {
      if (error.code === 'timeout' && exchange?.trouble) error.message += ` ${exchange.trouble.message}`;
      error.taskId = id;
    }
    if (error instanceof A2AClientError && exchange?.wentUnanswered && !hasHeard) markUnanswered(error);
    throw error;
  } finally {
    clearTimeout(grace);
    signal?.removeEventListener('abort', onAbort);
  }
}
