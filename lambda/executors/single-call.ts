// A turn that is one call of one function, which pauses, resumes and keeps a checkpoint as a tool's call does.
import { checkArtifactFields, checkParts, encodePart } from '../core/content.ts';
import type { Behavior } from '../core/contracts/behavior.ts';
import { idOf } from '../core/keys.ts';
import { MAX_ANSWER_CHARACTERS } from '../core/limits.ts';
import { createTurn, heedEnding } from '../turn/create-turn.ts';
import { isPause, pauseCall, questionOf } from '../turn/pauses.ts';
import { type Call, type Outcome, textAnswer } from '../turn/session/session-data.ts';
import type { TurnRun } from '../turn/turn-run.ts';
import type { PausedWork } from './executor.ts';

/** The call's name in the session. */
export const EXECUTE = 'execute';

function callFor({ request }: TurnRun, paused: Call | undefined): Call {
  if (paused) return { ...paused, status: 'started', pause: undefined, resumed: true };
  return { id: idOf(request.id), blockId: '', name: EXECUTE, input: null, status: 'started', checkpoint: {} };
}

export function beginSingleCall(run: TurnRun, { calls }: PausedWork): void {
  run.checkpoint.calls = [callFor(run, calls?.[0])];
}

export async function runSingleCall(
  run: TurnRun,
  answerOf: NonNullable<Behavior['execute']>,
): Promise<Outcome> {
  const { checkpoint, signal, channel } = run;
  const call = (checkpoint.calls[0] ??= callFor(run, undefined));
  let written = '';
  const checkLength = (length: number): void => {
    if (length > MAX_ANSWER_CHARACTERS)
      turn.fail(
        `The answer is over ${MAX_ANSWER_CHARACTERS} characters. The agent should publish it as a file.`,
      );
  };
  const write = (text: string): void => {
    if (signal.aborted) return;
    if (typeof text !== 'string') throw new TypeError('turn.write takes a string.');
    checkLength(written.length + text.length);
    written += text;
    channel.text(text);
  };
  const turn = createTurn(run, { call, signal, resumable: true, write });
  try {
    const returned = (await heedEnding(turn, () => answerOf(turn))) ?? written;
    const answer = typeof returned === 'string' ? textAnswer(returned) : checkParts(returned).map(encodePart);
    checkLength(typeof returned === 'string' ? returned.length : JSON.stringify(answer).length);
    if (typeof returned !== 'string') checkArtifactFields({ parts: returned });
    return { state: 'completed', answer };
  } catch (error) {
    if (!isPause(error)) throw error;
    pauseCall(call, error);
    return { ...questionOf([call]), answer: textAnswer(written) };
  }
}
