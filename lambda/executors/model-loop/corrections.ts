// Replies that the model is asked to give again.
import { ModelError, type ModelReply } from '../../core/contracts/model.ts';
import { TurnEnded } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import type { TurnRun } from '../../turn/turn-run.ts';
import { FINAL_ANSWER } from './loop-tool-names.ts';

const MAX_CORRECTIONS = 3;

interface Fault {
  /** For the model. */
  instruction: string;
  /** For the caller, once the corrections are used up. */
  failure: string;
  /** For the operator. */
  fix: string;
}

const MAX_TOKENS_FIX =
  "Raise the model's `maxTokens`, which its thinking counts against too, or lower its `effort`.";
export const FAULTS = {
  malformedCall: {
    instruction: 'Your last tool call was malformed, and did not run. Try again.',
    failure: 'The model kept making tool calls that could not be read.',
    fix: "Simplify the tools' input schemas, or choose a stronger model.",
  },
  callCutOff: {
    instruction: 'Your last tool call was too long, and did not run. Try again, with less input.',
    failure: 'The model kept making tool calls that its output limit (maxTokens) cut off.',
    fix: MAX_TOKENS_FIX,
  },
  noAnswerInTime: {
    instruction: 'You reached your output limit before you answered. Think less, and answer now.',
    failure: 'The model kept reaching its output limit (maxTokens) before it answered.',
    fix: MAX_TOKENS_FIX,
  },
  noFittingAnswer: {
    instruction: `Give your answer by calling ${FINAL_ANSWER}.`,
    failure: 'The model gave no answer that fits the output schema.',
    fix: 'Loosen `output`, or describe its fields. A value that a guardrail masked must fit it too.',
  },
} satisfies Record<string, Fault>;

export function countCorrection({ checkpoint }: TurnRun, { failure, fix }: Fault): void {
  if (checkpoint.corrections++ < MAX_CORRECTIONS) return;
  log.error('The model could not be corrected', { error: new ModelError('fatal', failure, { fix }) });
  throw new TurnEnded('failed', [{ text: failure }]);
}

/** What the model must do again, if anything. */
export function faultIn(
  { instance }: TurnRun,
  { content, stopReason, callCutOff }: ModelReply,
): Fault | undefined {
  const hasCalls = content.some((block) => block.type === 'tool-call');
  const cutOff = stopReason === 'max-tokens';
  // The input of a call that was cut off may parse and still be incomplete.
  if (callCutOff || (cutOff && hasCalls)) return FAULTS.callCutOff;
  if (stopReason === 'malformed') return FAULTS.malformedCall;
  if (hasCalls) return undefined;
  if (instance.behavior.output) return cutOff ? FAULTS.noAnswerInTime : FAULTS.noFittingAnswer;
  const hasText = content.some((block) => block.type === 'text' && block.text.trim());
  return cutOff && !hasText ? FAULTS.noAnswerInTime : undefined;
}
