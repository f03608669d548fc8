import type { Step } from '../test/rig/bedrock/bedrock-mock.ts';

export interface ScriptedReply {
  text: string;
  steps: Step[];
}

/** A reply of four-character tokens. `burst` of them come together, and then a pause. */
export function tokens(count: number, { pauseMs = 0, burst = 1 } = {}): ScriptedReply {
  const words = Array.from({ length: count }, (_, index) => `${String(index % 1000).padStart(3, '0')} `);
  const pausesAfter = (index: number) => pauseMs > 0 && (index + 1) % burst === 0;
  return {
    text: words.join(''),
    steps: words.flatMap((word, index) => (pausesAfter(index) ? [word, { delayMs: pauseMs }] : word)),
  };
}
