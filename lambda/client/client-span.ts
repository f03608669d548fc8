import { taskStateToJSON } from '@a2a-js/sdk';
import { type Attributes, type Span, SpanKind } from '@opentelemetry/api';
import type { TaskState } from '../core/task-state.ts';
import { currentTraceparent, withSpan } from '../telemetry/spans.ts';
import { SDK_STATES } from './codec.ts';

export function methodAttributes(method: string): Attributes {
  return {
    'rpc.method': method,
    'gen_ai.a2a.streaming': method === 'SendStreamingMessage' || method === 'SubscribeToTask',
  };
}

export function taskAttributes({ taskId, state }: { taskId?: string; state: TaskState }): Attributes {
  return taskId
    ? { 'gen_ai.a2a.task.id': taskId, 'gen_ai.a2a.task.state': taskStateToJSON(SDK_STATES[state]) }
    : {};
}

/** One span for a whole call, with its retries. Of the URL it records the origin, which holds no secret. */
export function withClientSpan<Result>(
  method: string,
  { origin }: URL,
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const attributes = {
    'gen_ai.span.kind': 'A2A_CLIENT',
    'rpc.system': 'a2a',
    'gen_ai.a2a.agent.url': origin,
    ...methodAttributes(method),
  };
  return withSpan(`a2a.client ${method}`, { kind: SpanKind.CLIENT, attributes }, (span) => {
    const traceId = currentTraceparent()?.split('-')[1];
    if (traceId) span.setAttribute('gen_ai.a2a.propagated_trace_id', traceId);
    return work(span);
  });
}
