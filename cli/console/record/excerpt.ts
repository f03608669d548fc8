// What the console keeps of a value. It is a copy of bounded size and cost, and making it never throws.
import type { Json } from '../../../lambda/core/content.ts';
import { shorten } from '../../../lambda/core/text.ts';
import { clip } from '../../clip.ts';

export const MAX_EXCERPT_CHARACTERS = 32_000;
const MAX_DEPTH = 32;
/** A string that meets a spent budget still shows how it starts. */
const MIN_STRING_CHARACTERS = 100;
/** So that a `status` is shown though it follows a long list. */
const SHORT_MEMBERS_CHARACTERS = 2000;
const MAX_PREVIEW_CHARACTERS = 200;
const LEFT_OUT = '(the rest is left out)';

/** Copies values until its characters are spent. `JSON.stringify` would read all of a large one first. */
class Copier {
  room = MAX_EXCERPT_CHARACTERS;

  copy(value: unknown, above: object[] = []): Json {
    if (typeof value !== 'object' || value === null) return this.#scalar(value);
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer)
      return this.#scalar(`(${value.byteLength} bytes)`);
    if (above.includes(value) || above.length > MAX_DEPTH) return this.#scalar('(nested without end)');
    const chain = [...above, value];
    this.room -= 2;
    if (value instanceof Error) return this.#scalar(`${value.name}: ${value.message}`);
    if ('toJSON' in value && typeof value.toJSON === 'function') return this.copy(value.toJSON(), chain);
    const isList = Array.isArray(value) || value instanceof Map || value instanceof Set;
    return isList ? this.#list(value, chain) : this.#record(value as Record<string, unknown>, chain);
  }

  #scalar(value: unknown): Json {
    const kept = typeof value === 'bigint' ? String(value) : value;
    if (typeof kept !== 'string') {
      this.room -= 8;
      return typeof kept === 'number' || typeof kept === 'boolean' ? kept : null;
    }
    const limit = Math.min(MAX_EXCERPT_CHARACTERS / 2, Math.max(MIN_STRING_CHARACTERS, this.room));
    this.room -= Math.min(kept.length, limit) + 3;
    // A slice would keep the whole of a long string alive.
    return structuredClone(shorten(kept, limit));
  }

  #list(items: Iterable<unknown>, chain: object[]): Json {
    const copies: Json[] = [];
    for (const item of items) {
      if (this.room <= 0) return [...copies, LEFT_OUT];
      copies.push(this.copy(item, chain));
    }
    return copies;
  }

  #record(record: Record<string, unknown>, chain: object[]): Json {
    const members: [string, Json][] = [];
    for (const key of Object.keys(record)) {
      if (this.room <= -SHORT_MEMBERS_CHARACTERS) return Object.fromEntries([...members, ['…', LEFT_OUT]]);
      const member = record[key];
      if (member !== undefined && typeof member !== 'function')
        members.push([this.#scalar(key) as string, this.copy(member, chain)]);
    }
    return Object.fromEntries(members);
  }
}

/** A conversation grows with each call, and its end is what is new. */
function latestOf(messages: unknown[]): Json[] {
  const copier = new Copier();
  const kept: Json[] = [];
  while (copier.room > 0 && kept.length < messages.length)
    kept.push(copier.copy(messages.at(-1 - kept.length)));
  const earlier = messages.length - kept.length;
  return [...(earlier > 0 ? [`(${earlier} earlier messages are left out)`] : []), ...kept.reverse()];
}

export function excerptOf(value: unknown, isModelInput = false): Json | undefined {
  try {
    const call = Object(isModelInput ? value : undefined) as { toJSON?(): unknown };
    const { messages, ...rest } = Object(call.toJSON?.() ?? call) as Record<string, unknown>;
    if (Array.isArray(messages))
      return { ...(new Copier().copy(rest) as object), messages: latestOf(messages) };
    return value === undefined ? undefined : new Copier().copy(value);
  } catch {
    return '(reading it threw an error)';
  }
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
  return clip(text, MAX_PREVIEW_CHARACTERS);
}
