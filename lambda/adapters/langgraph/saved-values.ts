// A graph's values as JSON. LangGraph's own serializer loses a Date or a Command, and a whole value for one BigInt.
import { createHash } from 'node:crypto';
import { Document } from '@langchain/core/documents';
import {
  AIMessage,
  AIMessageChunk,
  BaseMessage,
  ChatMessage,
  FunctionMessage,
  HumanMessage,
  RemoveMessage,
  SystemMessage,
  ToolMessage,
} from '@langchain/core/messages';
import { Command, isCommand, Overwrite, Send } from '@langchain/langgraph';
import type { Json } from 'a2a-cdk/runtime';
import { setupError, warnOnce } from '../shared/warn.ts';

/** Of all that this adapter stores. */
export const FORMAT = 1;

/** A value with the version of its format. */
export interface Saved {
  format: number;
  value: Json;
}

type Fields = Record<string, unknown>;

/** A channel's value. Middleware and a `Send` pass on the whole state, so one that is large is saved only once. */
export class Repeated {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

const MIN_REPEATED_CHARACTERS = 1000;

const MESSAGES: Record<string, new (fields: never) => BaseMessage> = {
  human: HumanMessage,
  ai: AIMessage,
  chunk: AIMessageChunk,
  system: SystemMessage,
  tool: ToolMessage,
  function: FunctionMessage,
  generic: ChatMessage,
  remove: RemoveMessage,
};

const REVIVERS: Record<string, (value: never) => unknown> = {
  undefined: () => undefined,
  repeated: (value: unknown) => value,
  number: Number,
  bigint: BigInt,
  object: (entries: [string, unknown][]) => Object.fromEntries(entries),
  date: (time: number) => new Date(time),
  url: (href: string) => new URL(href),
  regexp: ([source, flags]: [string, string]) => new RegExp(source, flags),
  buffer: (base64: string) => Buffer.from(base64, 'base64'),
  bytes: (base64: string) => new Uint8Array(Buffer.from(base64, 'base64')),
  map: (entries: [unknown, unknown][]) => new Map(entries),
  set: (items: unknown[]) => new Set(items),
  error: ([name, message]: [string, string]) => Object.assign(new Error(message), { name }),
  document: (fields: Document) => new Document(fields),
  overwrite: (value: unknown) => new Overwrite(value),
  send: ([node, args, timeout]: [string, unknown, never]) => new Send(node, args, { timeout }),
  command: (fields: Fields) => new Command(fields),
  message: ([kind, fields]: [string, never]) => new MESSAGES[kind]!(fields),
};

const GONE = { type: 'text', text: '[A file is left out: it is no longer kept.]' };

export function hashOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 22);
}

export function checkFormat<Stored extends { format: number }>(stored: Stored): Stored {
  if (stored.format === FORMAT) return stored;
  throw setupError(`fromLangGraph cannot read format ${stored.format}. Deploy the release that wrote it.`);
}

/** From the message's own fields, since its `toJSON` gives those that it was made with, and misses later edits. */
function fieldsOf(message: BaseMessage): [string, Fields] {
  const fields = Object.entries(message).filter(
    ([key, value]) => value !== undefined && key !== 'type' && !key.startsWith('lc_'),
  );
  return [AIMessageChunk.isInstance(message) ? 'chunk' : message.type, Object.fromEntries(fields)];
}

function asChannels(state: unknown): unknown {
  if (!state || Object.getPrototypeOf(state) !== Object.prototype) return state;
  return Object.fromEntries(Object.entries(state).map(([name, value]) => [name, new Repeated(value)]));
}

/** The name of the reviver and what it takes, for an object that JSON cannot hold. */
function takeApart(value: object): [string, unknown] | undefined {
  if (BaseMessage.isInstance(value) && value.type in MESSAGES) return ['message', fieldsOf(value)];
  if (value instanceof Date) return ['date', value.getTime()];
  if (value instanceof URL) return ['url', value.href];
  if (value instanceof RegExp) return ['regexp', [value.source, value.flags]];
  if (value instanceof Uint8Array)
    return [Buffer.isBuffer(value) ? 'buffer' : 'bytes', Buffer.from(value).toString('base64')];
  if (value instanceof Map) return ['map', [...value]];
  if (value instanceof Set) return ['set', [...value]];
  if (value instanceof Error) return ['error', [value.name, value.message]];
  if (value instanceof Document) return ['document', Object.fromEntries(Object.entries(value))];
  if (value instanceof Overwrite) return ['overwrite', value.value];
  if (value instanceof Send) return ['send', [value.node, asChannels(value.args), value.timeout]];
  if (!isCommand(value)) return undefined;
  const { graph, update, resume, goto } = value;
  return ['command', { graph, update, resume, goto }];
}

/** Saves values, with a hash in the place of each file or message that will be known when they are read. */
export class Codec {
  readonly #known = new Map<string, Json>();
  readonly #outer: Codec | undefined;

  /** It also knows what `outer` does. */
  constructor(outer?: Codec) {
    this.#outer = outer;
  }

  /** Takes the content block of a file that the core keeps. */
  addFile(block: object): void {
    this.#known.set(hashOf(block), block as Json);
  }

  /** `subject` names the value in the warning of a loss. */
  encode(value: unknown, subject: string, around: object[] = []): Json {
    const lose = (what: string): void =>
      warnOnce(
        `${subject} holds ${what}, which fromLangGraph cannot restore after a pause, a crash or the turn.`,
      );
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number') return Number.isFinite(value) ? value : { $: 'number', of: String(value) };
    if (typeof value === 'bigint') return { $: 'bigint', of: String(value) };
    if (typeof value !== 'object' || around.includes(value)) {
      if (value !== undefined) lose(typeof value === 'object' ? 'a cycle' : `a ${typeof value}`);
      return { $: 'undefined' };
    }
    const inner = (item: unknown): Json => this.encode(item, subject, [...around, value]);
    if (Array.isArray(value)) return Array.from(value, inner);
    if (value instanceof Repeated) {
      const of = inner(value.value);
      if (JSON.stringify(of).length < MIN_REPEATED_CHARACTERS) return of;
      const hash = hashOf(of);
      return this.#find(hash) ? { $: 'again', of: hash } : { $: 'repeated', of };
    }
    const [kind, content] = takeApart(value) ?? [];
    if (kind) {
      const saved = { $: kind, of: inner(content) };
      return kind === 'message' ? this.#shortened(saved) : saved;
    }
    const prototype = Object.getPrototypeOf(value) as object | null;
    if (prototype && prototype !== Object.prototype) {
      lose(`an instance of ${value.constructor.name}`);
      // A model's own JSON leaves out its key.
      if ('toJSON' in value && typeof value.toJSON === 'function') return inner(value.toJSON());
    }
    const entries = Object.entries(value).map(([key, item]): [string, Json] => [key, inner(item)]);
    if ('$' in value) return { $: 'object', of: entries };
    const saved = Object.fromEntries(entries);
    return 'type' in value && ('data' in value || 'text' in value) ? this.#shortened(saved) : saved;
  }

  /** Each message and repeated value that it meets is known from then on. */
  decode(saved: Json): unknown {
    if (typeof saved !== 'object' || !saved) return saved;
    if (Array.isArray(saved)) return saved.map((item) => this.decode(item));
    const { $: kind, of = null } = saved as { $?: string; of?: Json };
    if (!kind)
      return Object.fromEntries(Object.entries(saved).map(([key, item]) => [key, this.decode(item)]));
    if (kind === 'known') return this.decode(this.#find(of as string) ?? GONE);
    if (kind === 'again') {
      const earlier = this.#find(of as string);
      if (!earlier) throw setupError("The graph's nodes did not run in the order that was saved.");
      return this.decode(earlier);
    }
    if (kind === 'repeated') this.#known.set(hashOf(of), of);
    if (kind === 'message') this.#known.set(hashOf(saved), saved);
    return REVIVERS[kind]!(this.decode(of) as never);
  }

  save(value: unknown, subject: string): Saved {
    return { format: FORMAT, value: this.encode(value, subject) };
  }

  restore<Value>(saved: Saved): Value {
    return this.decode(checkFormat(saved).value) as Value;
  }

  #find(hash: string): Json | undefined {
    return this.#known.get(hash) ?? (this.#outer && this.#outer.#find(hash));
  }

  #shortened(saved: Json): Json {
    const hash = hashOf(saved);
    return this.#find(hash) ? { $: 'known', of: hash } : saved;
  }
}
