import {
  type Attributes,
  context,
  createContextKey,
  isSpanContextValid,
  type Span,
  type SpanContext,
  type SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { ambientIds, withAmbientIds } from './ambient-ids.ts';
import { errorType } from './describe-error.ts';
import { devHooks } from './dev-hooks.ts';

interface SpanOptions {
  kind?: SpanKind;
  attributes?: Attributes;
  /** A W3C `traceparent` to continue, in place of the active span. A malformed one is ignored. */
  parent?: string;
}

const TRACEPARENT = /^(?!ff)([\da-f]{2})-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(-.*)?$/;

/** What `suppressTracing` of @opentelemetry/core sets. That package stays unloaded while tracing is off. */
const SUPPRESSED = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

/** For the active span, which gets the error's type alone. */
export function markFailed(span: Span, error: unknown): void {
  span.setAttribute('error.type', errorType(error)).setStatus({ code: SpanStatusCode.ERROR });
  devHooks()?.note({ error });
}

/** Runs `work` in a span, which a throw marks as failed. */
export function withSpan<Result>(
  name: string,
  { kind, attributes, parent }: SpanOptions,
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const remoteSpan = parseTraceparent(parent);
  // A server in the caller's own process is reached inside `withoutHttpSpans`.
  const parentContext = remoteSpan
    ? trace.setSpanContext(context.active().deleteValue(SUPPRESSED), remoteSpan)
    : context.active();
  const run = (): Promise<Result> =>
    trace.getTracer('a2a-cdk').startActiveSpan(name, { kind, attributes }, parentContext, async (span) => {
      try {
        return await work(span);
      } catch (error) {
        if (!isOrderlyStop(error)) markFailed(span, error);
        throw error;
      } finally {
        span.end();
      }
    });
  return remoteSpan ? withAmbientIds({ remoteSpan }, run) : run();
}

/**
 * For a request that already carries our `traceparent`. A program's own HTTP instrumentation would add a second
 * one, which makes the server start a new trace.
 */
export function withoutHttpSpans<Result>(send: () => Result): Result {
  return context.with(context.active().setValue(SUPPRESSED, true), send);
}

/** Notes how an agent's turn ended. A failed one is an error, though nothing was thrown. */
export function setTaskState(span: Span, state: string): void {
  span.setAttribute('gen_ai.a2a.task.state', state);
  if (state === 'TASK_STATE_FAILED') span.setStatus({ code: SpanStatusCode.ERROR });
}

/** The active span as a W3C `traceparent`, to send or to store. */
export function currentTraceparent(): string | undefined {
  const span = currentSpanContext();
  return span && `00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`;
}

export function currentSpanContext(): SpanContext | undefined {
  const active = trace.getActiveSpan()?.spanContext();
  return active && isSpanContextValid(active) ? active : ambientIds().remoteSpan;
}

// The SDK has a parser too, but it stays unloaded while tracing is off.
export function parseTraceparent(header: string | undefined): SpanContext | undefined {
  const [, version, traceId, spanId, flags, more] = TRACEPARENT.exec(header?.trim() ?? '') ?? [];
  if (!traceId || !spanId || !flags || (version === '00' && more)) return undefined;
  const span = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  return isSpanContextValid(span) ? span : undefined;
}

/** A pause, a rejection, a cancel and a handover all travel as exceptions, but none is a fault. */
function isOrderlyStop(error: unknown): boolean {
  const { name, state, kind } = Object(error) as Record<string, unknown>;
  return (name === 'TurnEnded' && state !== 'failed') || (name === 'TurnStopped' && kind !== 'timeout');
}
