const END_RESERVE_MS = 5000;

/** How long a response may take, to end before Lambda ends the invocation. */
export function responseMs(invocationMs: number): number {
  return invocationMs - Math.min(END_RESERVE_MS, invocationMs / 8);
}
