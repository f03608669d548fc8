import type { Attributes } from '@opentelemetry/api';

/** A span as plain JSON. */
export interface FinishedSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: 'internal' | 'server' | 'client' | 'producer' | 'consumer';
  service: string;
  /** Since the Unix epoch. */
  startMs: number;
  durationMs: number;
  failed: boolean;
  attributes: Attributes;
}

export interface SpanListener {
  (span: FinishedSpan): void;
  /** Is called in the context that starts the span, whose duration means nothing yet. It must not throw. */
  onStart?(span: FinishedSpan): void;
}
