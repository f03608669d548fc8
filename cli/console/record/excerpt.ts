// What the console keeps of a value. It is a copy of bounded size, and making it never throws.
import type { Json } from '../../../lambda/core/content.ts';
import { shorten } from '../../../lambda/core/text.ts';

export const MAX_EXCERPT_CHARACTERS = 32_000;
const MAX_PREVIEW_CHARACTERS = 200;

function readable(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === 'string') return shorten(value, MAX_EXCERPT_CHARACTERS / 2);
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  const original = this[key];
  return original instanceof Uint8Array ? `(${original.length} bytes)` : value;
}

function textOf(value: unknown): string | undefined {
  try {
    return JSON.stringify(value, readable);
  } catch (error) {
    return JSON.stringify(
      `(It cannot be shown as JSON: ${error instanceof Error ? error.message : 'it threw'})`,
    );
  }
}

function plainExcerpt(value: unknown): Json | undefined {
  const text = textOf(value);
  if (text === undefined) return undefined;
  return text.length > MAX_EXCERPT_CHARACTERS
    ? shorten(text, MAX_EXCERPT_CHARACTERS)
    : (JSON.parse(text) as Json);
}

/** A conversation grows with each call, and its end is what is new. */
function latestOf(messages: unknown[]): Json[] {
  const kept: Json[] = [];
  for (let room = MAX_EXCERPT_CHARACTERS; room > 0 && kept.length < messages.length;) {
    const message = plainExcerpt(messages.at(-1 - kept.length)) ?? null;
    room -= JSON.stringify(message).length;
    kept.push(message);
  }
  const earlier = messages.length - kept.length;
  return [...(earlier > 0 ? [`(${earlier} earlier messages are left out)`] : []), ...kept.reverse()];
}

export function excerptOf(value: unknown, isModelInput = false): Json | undefined {
  const { system, messages, tools } = (isModelInput ? Object(value) : {}) as Record<string, unknown>;
  if (!Array.isArray(messages)) return plainExcerpt(value);
  return { system: plainExcerpt(system), tools: plainExcerpt(tools), messages: latestOf(messages) } as Json;
}

/** A model's reply as it would be read out. Undefined for any other value. */
function spoken(value: Json): string | undefined {
  const pieces = (Array.isArray(value) ? value : []).map((block) => {
    const { type, text, name, input } = Object(block) as Record<string, string>;
    if (type === 'tool-call') return name && `${name}(${JSON.stringify(input)})`;
    return type === 'text' ? text : type === 'reasoning' ? '' : undefined;
  });
  return (!pieces.includes(undefined) && pieces.join(' ').trim()) || undefined;
}

export function previewOf(value: Json | undefined): string | undefined {
  if (value === undefined) return undefined;
  const text = typeof value === 'string' ? value : (spoken(value) ?? JSON.stringify(value));
  return text.length > MAX_PREVIEW_CHARACTERS ? `${text.slice(0, MAX_PREVIEW_CHARACTERS)}…` : text;
}
