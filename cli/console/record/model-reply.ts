// An adapter's step gives a model's reply in the form that its journal keeps. This puts each in the form of our own loop.
import { type Fields, fieldsOf, listOf, parseJson, textOf } from '../../../lambda/client/loose-json.ts';

const said = (text: unknown): Fields[] => (textOf(text) ? [{ type: 'text', text }] : []);
const called = (name: unknown, input: unknown): Fields[] => [
  {
    type: 'tool-call',
    name,
    input: typeof input === 'string' ? (parseJson(input) ?? input) : input,
  },
];

function ofAiSdk(parts: Fields[]): Fields[] {
  return parts.flatMap(({ type, delta, toolName, input }): Fields[] => {
    if (type === 'reasoning-delta') return [{ type: 'reasoning', text: delta }];
    return type === 'tool-call' ? called(toolName, input) : type === 'text-delta' ? said(delta) : [];
  });
}

function ofStrands(events: Fields[]): Fields[] {
  return events.flatMap((event, index): Fields[] => {
    const [start, delta] = [fieldsOf(event.start), fieldsOf(event.delta)];
    if (start.type === 'toolUseStart')
      return called(start.name, fieldsOf(events[index + 1]?.delta).input ?? {});
    if (delta.type === 'reasoningContentDelta' && delta.text)
      return [{ type: 'reasoning', text: delta.text }];
    return delta.type === 'textDelta' ? said(delta.text) : [];
  });
}

/** They are among the message's fields, inside the adapter's mark for a message. */
function toolCallsIn(value: unknown): unknown[] {
  if (typeof value !== 'object' || value === null) return [];
  return 'tool_calls' in value ? listOf(value.tool_calls) : Object.values(value).flatMap(toolCallsIn);
}

function ofLangGraph(generations: Fields[]): Fields[] {
  return generations.flatMap(({ text, message }) => [
    ...said(text),
    ...toolCallsIn(message)
      .map(fieldsOf)
      .flatMap(({ name, args }) => called(name, args)),
  ]);
}

/** Any other value is returned as it is. */
export function asReply(result: unknown): unknown {
  const items = listOf(result).map(fieldsOf);
  if (items.some(({ type }) => type === 'finish')) return ofAiSdk(items);
  if (items.some(({ type }) => type === 'modelMessageStopEvent')) return ofStrands(items);
  const { generations } = fieldsOf(fieldsOf(result).value);
  return generations ? ofLangGraph(listOf(generations).flatMap(listOf).map(fieldsOf)) : result;
}
