// When a response's connection breaks or is destroyed, Lambda's runtime rejects a promise that it never handles.
// That would end the process, and with it the turn that is meant to outlive its response.
import type { Writable } from 'node:stream';

const streamErrors = new WeakSet<object>();
let isFiltering = false;

/** A listener would not do: it cannot keep the other listeners from exiting, and it would hide other rejections. */
function filterRejections(): void {
  const emit = process.emit.bind(process) as (event: string, ...values: unknown[]) => boolean;
  const filtered: typeof emit = (event, ...values) =>
    (event === 'unhandledRejection' && streamErrors.has(values[0] as object)) || emit(event, ...values);
  process.emit = filtered as typeof process.emit;
  isFiltering = true;
}

/** Keeps the process alive through this stream's errors, and no others. */
export function surviveErrorsOf(stream: Writable): void {
  stream.on('error', (error) => {
    streamErrors.add(error);
    if (!isFiltering) filterRejections();
  });
}
