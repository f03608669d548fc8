import { type Attributes, SpanStatusCode } from '@opentelemetry/api';
import { hrTimeToMilliseconds } from '@opentelemetry/core';
import type { ReadableSpan, SpanProcessor } from '@opentelemetry/sdk-trace';
import type { FinishedSpan, SpanListener } from '../finished-span.ts';
import { log } from '../log.ts';

/** In the order of `SpanKind`. */
const KINDS = ['internal', 'server', 'client', 'producer', 'consumer'] as const;

export function listenerProcessor(listeners: Iterable<SpanListener>): SpanProcessor {
  return {
    onStart(span) {
      for (const listener of listeners) listener.onStart?.(toFinishedSpan(span));
    },
    onEnd(span) {
      for (const listener of listeners) {
        try {
          listener(toFinishedSpan(span));
        } catch (error) {
          log.warn('A span listener failed.', { error });
        }
      }
    },
    forceFlush: () => Promise.resolve(),
    shutdown: () => Promise.resolve(),
  };
}

function toFinishedSpan(span: ReadableSpan): FinishedSpan {
  const { traceId, spanId } = span.spanContext();
  return {
    traceId,
    spanId,
    parentSpanId: span.parentSpanContext?.spanId,
    name: span.name,
    kind: KINDS[span.kind],
    service: span.resource.attributes['service.name'] as string,
    startMs: hrTimeToMilliseconds(span.startTime),
    durationMs: hrTimeToMilliseconds(span.duration),
    failed: span.status.code === SpanStatusCode.ERROR,
    attributes: span.attributes as Attributes,
  };
}
