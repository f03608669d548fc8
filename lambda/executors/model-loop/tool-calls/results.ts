// What the model is told of a tool call.
import { shorten, textBlock } from '../../../models/history.ts';
import { MAX_TOOL_RESULT_CHARACTERS } from '../../../core/limits.ts';
import type { TextBlock } from '../../../core/contracts/model.ts';
import type { Run } from '../../../turn/turn-run.ts';
import type { Call, SavedMedia } from '../../../turn/session/session.ts';

export const NOT_RUN = 'This call was not run.';

/** A result stands in the history from the start and is rewritten as the call advances, so any save is valid. */
export function setResult(
  run: Run,
  call: Call,
  text: string,
  isError: boolean,
  shown: (TextBlock | SavedMedia)[] = [],
): void {
  for (const block of run.session.data.messages.at(-1)?.content ?? []) {
    if (block.type !== 'tool-result' || block.id !== call.blockId) continue;
    block.isError = isError;
    block.content = [textBlock(shorten(text, MAX_TOOL_RESULT_CHARACTERS) || '(no output)'), ...shown];
  }
}

export function failCall(run: Run, call: Call, reason: string): void {
  call.status = 'done';
  setResult(run, call, reason.trim() || 'The tool failed.', true);
}

/** For a tool that succeeded. An error would invite the model to call it again. */
export function withholdResult(run: Run, call: Call, reason: string): void {
  call.status = 'done';
  setResult(
    run,
    call,
    `The call ran and succeeded, so do not repeat it. Its output is withheld: ${reason}`,
    false,
  );
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  // Some clients reject with a plain object.
  const { message } = Object(error) as { message?: unknown };
  return typeof message === 'string' ? message : String(error);
}
