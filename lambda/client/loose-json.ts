// Another server's JSON, read without trusting any field's type.
import { isObject } from '../core/json-shape.ts';

export type Fields = Record<string, unknown>;

/** An object's own fields, in camel case and without nulls. The values are left as they are. */
export function fieldsOf(value: unknown): Fields {
  if (!isObject(value)) return {};
  const set = Object.entries(value).filter(([, field]) => field !== null);
  const renamed = set.map(([name, field]) => [
    name.replaceAll(/_([a-z])/g, (_, next: string) => next.toUpperCase()),
    field,
  ]);
  // Where both spellings are there, the protocol's own wins.
  return Object.fromEntries([...renamed, ...set]) as Fields;
}

export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const textOf = (value: unknown): string =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : '';

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
