// A LangGraph node's step gives its writes in the form that the journal keeps. This makes them readable.
import { fieldsOf, listOf } from '../../../lambda/client/loose-json.ts';

const isFilled = (value: unknown): boolean =>
  typeof value !== 'object' || Object.keys(value ?? {}).length > 0;

function unmarked(saved: unknown): unknown {
  if (typeof saved !== 'object' || saved === null) return saved;
  if (Array.isArray(saved)) return saved.map(unmarked);
  const { $: kind, of } = fieldsOf(saved);
  if (!kind) return Object.fromEntries(Object.entries(saved).map(([key, item]) => [key, unmarked(item)]));
  if (kind === 'known' || kind === 'again') return '(as before)';
  if (kind === 'date' && typeof of === 'number') return new Date(of).toISOString();
  if (kind !== 'message') return unmarked(of);
  const [role, { content, ...rest }] = unmarked(of) as [string, Record<string, unknown>];
  return { role, content, ...Object.fromEntries(Object.entries(rest).filter(([, item]) => isFilled(item))) };
}

/** Each write as `{ channel: value }`. Any other value is returned as it is. */
export function asNodeWrites(result: unknown): unknown {
  const { format, value } = fieldsOf(result);
  const { writes, said } = fieldsOf(value);
  if (!format || !Array.isArray(writes) || !Array.isArray(said)) return result;
  return writes.map(listOf).map(([channel, written]) => ({ [String(channel)]: unmarked(written) ?? null }));
}
