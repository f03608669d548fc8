import type { Metadata } from './content.ts';

const DEPTH_KEY = 'a2a-cdk/call-depth';
const MAX_CALL_DEPTH = 8;

export class TooDeep extends RangeError {
  override readonly name = 'TooDeep';
}

/** The message metadata that counts one more hop than the calling turn's. Throws past the limit. */
export function nextCallDepth(parent: { metadata: Metadata }): Metadata {
  const received = parent.metadata[DEPTH_KEY];
  const depth = (typeof received === 'number' && received > 0 ? Math.floor(received) : 0) + 1;
  if (depth > MAX_CALL_DEPTH) {
    throw new TooDeep(
      `Agents may call agents ${MAX_CALL_DEPTH} deep, and this call would go deeper. They are probably calling each other in a loop, so do not try again.`,
    );
  }
  return { [DEPTH_KEY]: depth };
}
