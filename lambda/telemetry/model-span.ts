import { type Attributes, type Span, SpanKind } from '@opentelemetry/api';
import type { Model, Usage } from '../core/contracts/model.ts';
import { record } from './metrics.ts';
import { withSpan } from './spans.ts';

export function withModelSpan<Result>(
  { id, provider }: Pick<Model, 'id' | 'provider'>,
  more: Attributes,
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider,
    'gen_ai.request.model': id,
    ...more,
  };
  return withSpan(`chat ${id}`, { kind: SpanKind.CLIENT, attributes }, work);
}

/** On the call's span, and as metrics. */
export function reportUsage(span: Span, usage: Usage): void {
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
  const allInputTokens = inputTokens + cacheReadTokens + cacheWriteTokens;
  record('InputTokens', allInputTokens);
  record('OutputTokens', outputTokens);
  span.setAttributes({
    'gen_ai.usage.input_tokens': allInputTokens,
    'gen_ai.usage.output_tokens': outputTokens,
    'gen_ai.usage.cache_read.input_tokens': cacheReadTokens,
    'gen_ai.usage.cache_write.input_tokens': cacheWriteTokens,
    // The conventions' earlier name, which backends still read.
    'gen_ai.usage.cache_creation.input_tokens': cacheWriteTokens,
  });
}
