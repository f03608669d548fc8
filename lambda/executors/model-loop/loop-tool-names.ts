import type { Behavior } from '../../core/contracts/behavior.ts';

export const ASK_CALLER = 'ask_caller';
export const FINAL_ANSWER = 'final_answer';

/** The tools that the loop itself gives the model, whose names are therefore taken. */
export function loopToolNames({ askCaller, output, execute }: Behavior): string[] {
  if (execute) return [];
  return [...(askCaller === false ? [] : [ASK_CALLER]), ...(output ? [FINAL_ANSWER] : [])];
}
