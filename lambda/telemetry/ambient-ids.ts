import { AsyncLocalStorage } from 'node:async_hooks';
import type { SpanContext } from '@opentelemetry/api';

interface AmbientIds {
  taskId?: string;
  contextId?: string;
  /** The caller's span. With tracing off it is still logged and passed on, so the trace does not break here. */
  remoteSpan?: SpanContext;
}

const storage = new AsyncLocalStorage<AmbientIds>();

export function ambientIds(): AmbientIds {
  return storage.getStore() ?? {};
}

export function withAmbientIds<Result>(ids: AmbientIds, work: () => Result): Result {
  return storage.run({ ...storage.getStore(), ...ids }, work);
}
