// What the model is told of a tool call.
import type { ToolOutcome } from '../../../core/contracts/agent-access.ts';
import { waitingNote } from '../../../turn/pauses.ts';
import type { Call, CallResult } from '../../../turn/session/session-data.ts';
import type { TurnRun } from '../../../turn/turn-run.ts';
import { callResult, setResult } from './call-journal.ts';

export const NOT_RUN = 'This call was not run.';

export const STILL_WAITING =
  'This call has started, and is waiting. Unless the caller cancels that task, it goes on by itself, and its request is answered then. Repeat it only if the caller asks.';

export function failedResult(reason: string, outcome: ToolOutcome): CallResult {
  return { ...callResult(reason.trim() || 'The tool failed.', true), outcome };
}

/** For a tool that succeeded. An error would invite the model to call it again. */
export function withheldResult(reason: string): CallResult {
  const text = `The call ran and succeeded, so do not repeat it. Its output is withheld: ${reason}`;
  return { ...callResult(text, false), outcome: 'succeeded' };
}

export function noteWaiting(run: TurnRun, call: Call): void {
  setResult(run, call, callResult(waitingNote(call), false));
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  // Some clients reject with a plain object.
  const { message } = Object(error) as { message?: unknown };
  return typeof message === 'string' ? message : String(error);
}
