import type { Span } from '@opentelemetry/api';
import { withSpan } from '../telemetry/spans.ts';

/** The span of one run of a turn. `parent` is a traceparent, for a run outside the request that brought the turn. */
export function inAgentSpan<Result>(
  name: string,
  { contextId, taskId, parent }: { contextId: string; taskId: string; parent?: string },
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const attributes = {
    'gen_ai.operation.name': 'invoke_agent',
    // The model loop replaces it with its model's.
    'gen_ai.provider.name': 'a2a-cdk',
    'gen_ai.agent.name': name,
    'gen_ai.conversation.id': contextId,
    'gen_ai.a2a.task.id': taskId,
  };
  return withSpan(`invoke_agent ${name}`, { parent, attributes }, work);
}
