// A turn that is one call of one function, which pauses, resumes and keeps a checkpoint as a tool's call does.
import { checkArtifactFields, checkParts, encodePart } from '../core/content.ts';
import type { Behavior } from '../core/contracts/behavior.ts';
import { isPause } from '../core/errors.ts';
import { idOf } from '../core/keys.ts';
import { checkAnswerLength, createTurn, heedEnding } from '../turn/create-turn.ts';
import { pauseCall, questionOf, resumeCall } from '../turn/pauses.ts';
import { type Call, type Outcome, textAnswer } from '../turn/session/session-data.ts';
import { internalsOf } from '../turn/turn-internals.ts';
import type { TurnRun } from '../turn/turn-run.ts';
import type { PausedWork } from './executor.ts';

/** The call's name in the session. */
export const EXECUTE = 'execute';

function callFor({ request }: TurnRun, paused: Call | undefined): Call {
  if (paused) return resumeCall({ ...paused, status: 'started' }, request.id);
  return { id: idOf(request.id), blockId: '', name: EXECUTE, input: null, status: 'started', checkpoint: {} };
}

export function beginSingleCall(run: TurnRun, { calls }: PausedWork): void {
  run.checkpoint.calls = [callFor(run, calls?.[0])];
}

export async function runSingleCall(
  run: TurnRun,
  answerOf: NonNullable<Behavior['execute']>,
): Promise<Outcome> {
  const { checkpoint, signal } = run;
  const call = (checkpoint.calls[0] ??= callFor(run, undefined));
  const turn = createTurn(run, { call, signal, resumable: true, writesAnswer: true, mayJournal: () => true });
  const durable = internalsOf(turn).call;
  const { output } = durable;
  try {
    const given = await heedEnding(turn, () => answerOf(turn));
    durable.warnOfLeftovers();
    output.passQuestion(durable.activity.root);
    const returned = given ?? output.text;
    const answer = typeof returned === 'string' ? textAnswer(returned) : checkParts(returned).map(encodePart);
    checkAnswerLength(turn, typeof returned === 'string' ? returned.length : JSON.stringify(answer).length);
    if (typeof returned !== 'string') checkArtifactFields({ parts: returned });
    return { state: 'completed', answer };
  } catch (error) {
    if (!isPause(error)) throw error;
    pauseCall(call, error);
    return { ...questionOf([call]), answer: textAnswer(output.text) };
  }
}
