// How a Strands invocation's end becomes the task's.
import { AfterModelCallEvent, type AgentResult, ModelStreamUpdateEvent } from '@strands-agents/sdk';
import type { Content, Json } from 'a2a-cdk/runtime';
import { textOf } from './messages.ts';
import { LAST } from './progress.ts';
import type { Run } from './run.ts';

export const CUT_OFF = "The reply was cut off at the model's output limit.";
const FILTERED = 'A content filter stopped the answer.';

/** Rejects the task on a guardrail or a filter. Gives a function that turns the agent's result into the answer. */
export function watchReplies({ agent, bridge, written }: Run): (result: AgentResult) => Content | undefined {
  let isMasked = false;
  let hasDiscarded = false;
  agent.addHook(ModelStreamUpdateEvent, ({ event }) => {
    if (event.type === 'modelMessageStartEvent') isMasked = false;
    if (event.type !== 'modelMetadataEvent') return;
    // Bedrock gives the same stop reason where a guardrail only masked some words.
    const trace = JSON.stringify(event.trace ?? {});
    isMasked = trace.includes('"action":"ANONYMIZED"') && !trace.includes('"action":"BLOCKED"');
  });
  const judge = ({ agent: source, stopData, retry }: AfterModelCallEvent): void => {
    if (source !== agent || !stopData) return;
    const { stopReason, message } = stopData;
    if (retry) hasDiscarded = true;
    else if (stopReason === 'modelContextWindowExceeded') bridge.turn.fail(CUT_OFF);
    else if (stopReason === 'contentFiltered' || stopReason === 'refusal') bridge.turn.reject(FILTERED);
    else if (stopReason === 'guardrailIntervened' && !isMasked)
      bridge.turn.reject(textOf(message).trim() || FILTERED);
  };
  agent.addHook(AfterModelCallEvent, judge, LAST);

  return ({ stopReason, structuredOutput, lastMessage }) => {
    if (stopReason === 'cancelled') bridge.turn.fail('The agent stopped before it had answered.');
    if (structuredOutput !== undefined)
      return [{ data: JSON.parse(JSON.stringify(structuredOutput)) as Json, mediaType: 'application/json' }];
    // A hook, middleware or a delegate may have had the last word. That then replaces what was streamed.
    const text = textOf(lastMessage);
    const squeezed = (words = ''): string => words.replace(/\s/g, '');
    return hasDiscarded || squeezed(text) !== squeezed(written.at(-1)) ? text : undefined;
  };
}
