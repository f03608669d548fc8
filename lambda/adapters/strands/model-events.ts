// A model's stream in the form that is saved. Strands builds the message from it again on every run.
import type { Model, ModelStreamEvent } from '@strands-agents/sdk';
import type { Usage } from 'a2a-cdk/runtime';
import { isAnthropicModel } from './internals.ts';

/**
 * Strands' Chat Completions model ends no block before the next starts, and its reply then loses the text before a
 * tool call, and every parallel call but the last. It also drops the calls of a reply whose finish reason is `stop`.
 */
export async function* mended(events: AsyncIterable<ModelStreamEvent>): AsyncGenerator<ModelStreamEvent> {
  let isOpen = false;
  let hasCalls = false;
  for await (const event of events) {
    if (event.type === 'modelContentBlockStartEvent') {
      if (isOpen) yield { type: 'modelContentBlockStopEvent' };
      hasCalls ||= event.start?.type === 'toolUseStart';
    }
    if (event.type.startsWith('modelContentBlock')) isOpen = event.type !== 'modelContentBlockStopEvent';
    if (hasCalls && event.type === 'modelMessageStopEvent' && event.stopReason === 'endTurn')
      yield { ...event, stopReason: 'toolUse' };
    else yield event;
  }
}

/** Strands takes any stop reason that it does not know for the end of an answer. */
export function endedEarly(events: ModelStreamEvent[]): boolean {
  const stop = events.findLast((event) => event.type === 'modelMessageStopEvent');
  return !stop || /^(error|abort|malformed|insufficient)/i.test(stop.stopReason);
}

const deltaOf = (event: ModelStreamEvent | undefined) =>
  event?.type === 'modelContentBlockDeltaEvent' ? event.delta : undefined;

export function textIn(event: ModelStreamEvent): string {
  const delta = deltaOf(event);
  return delta?.type === 'textDelta' ? delta.text : '';
}

/** Adds the event as JSON, with the pieces of one text joined. */
export function keep(events: ModelStreamEvent[], event: ModelStreamEvent): void {
  const [last, next] = [deltaOf(events.at(-1)), deltaOf(event)];
  if (last?.type === 'textDelta' && next?.type === last.type) last.text += next.text;
  else if (last?.type === 'toolUseInputDelta' && next?.type === last.type) last.input += next.input;
  else if (next?.type !== 'reasoningContentDelta')
    events.push(JSON.parse(JSON.stringify(event)) as ModelStreamEvent);
  else if (last?.type === next.type && last.text && next.text && !next.signature && !next.redactedContent)
    last.text += next.text;
  else {
    const redactedContent = next.redactedContent && Buffer.from(next.redactedContent).toString('base64');
    const delta = { ...next, ...(redactedContent && { redactedContent: redactedContent as never }) };
    events.push({ type: 'modelContentBlockDeltaEvent', delta });
  }
}

export function revived(event: ModelStreamEvent): ModelStreamEvent {
  const delta = deltaOf(event);
  if (delta?.type !== 'reasoningContentDelta' || !delta.redactedContent) return event;
  const redactedContent = Buffer.from(delta.redactedContent as unknown as string, 'base64');
  return { type: 'modelContentBlockDeltaEvent', delta: { ...delta, redactedContent } };
}

/** With the cached tokens apart from the other input. Undefined if the model reported nothing. */
export function usageIn(events: ModelStreamEvent[], model: Model): Usage | undefined {
  const usage = events.flatMap((event) => (event.type === 'modelMetadataEvent' && event.usage) || []).at(-1);
  if (!usage) return undefined;
  const { inputTokens, outputTokens, totalTokens } = usage;
  const { cacheReadInputTokens: read = 0, cacheWriteInputTokens: written = 0 } = usage;
  // Some providers count cached tokens as input, and others beside it. The total tells which, except Anthropic's.
  const isIncluded =
    !isAnthropicModel(model) && inputTokens + outputTokens === totalTokens && inputTokens >= read + written;
  return {
    inputTokens: isIncluded ? inputTokens - read - written : inputTokens,
    outputTokens,
    ...(read > 0 && { cacheReadTokens: read }),
    ...(written > 0 && { cacheWriteTokens: written }),
  };
}
