import { keyOf } from '../../core/keys.ts';
import type { WireMessage } from '../../core/wire.ts';

/** Task ids derive from this, so the recipe can never change. */
export function digestOf(message: WireMessage): string {
  return keyOf(canonicalJson(message));
}

/** RFC 8785, except that half of a surrogate pair is escaped, where a library must refuse it. */
function canonicalJson(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join()}]`;
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([key, member]) => `${JSON.stringify(key)}:${canonicalJson(member)}`);
  return `{${members.join()}}`;
}
