// When a response's connection breaks or is destroyed, Lambda's runtime rejects a promise that it never handles.
// That would end the process, and with it the turn that is meant to outlive its response.
import type { Writable } from 'node:stream';
import { mayGoUnhandled } from '../../core/promises.ts';

/** Keeps the process alive through this stream's errors, and no others. */
export function surviveErrorsOf(stream: Writable): void {
  stream.on('error', mayGoUnhandled);
}
