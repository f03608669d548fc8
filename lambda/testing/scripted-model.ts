import type { Json } from '../core/content.ts';
import {
  type Model,
  ModelError,
  type ModelEvent,
  type ModelMessage,
  type ModelReply,
  type ModelRequest,
  type ReplyBlock,
  type StopReason,
  type Usage,
} from '../core/contracts/model.ts';

/** A reply in which the model calls one tool. */
export interface ScriptedCall {
  /** The tool's name. */
  tool: string;
  /** What the model passes to the tool. @default {} */
  input?: Json;
}

/** A reply that does several things at once. */
export interface ScriptedMessage {
  /** Streamed word by word, or in the pieces of a list. */
  text?: string | string[];
  /** The model's thinking, which never reaches the caller. */
  reasoning?: string;
  /** Tools to call at once. */
  calls?: ScriptedCall[];
  /** Thrown after the text, as a stream that breaks. */
  error?: Error;
  /** Why the model stopped. @default 'tool-calls' when there are any, else 'end' */
  stopReason?: StopReason;
  /** The tokens that the call reports. @default 10 tokens in and 5 out */
  usage?: Usage;
}

/** A string is the answer, and an error is thrown. */
export type ScriptedReply = string | Error | ScriptedCall | ScriptedMessage;

/** A request that a scripted model received. */
export interface RecordedRequest extends ModelRequest {
  /** The text of the last message, tool results included. */
  lastText: string;
}

/** The reply to one model call, or a function that makes it from the request. */
export type ScriptStep =
  | ScriptedReply
  | ((request: RecordedRequest) => ScriptedReply | Promise<ScriptedReply>);

/** A model that follows a script, and records what it was asked. */
export interface ScriptedModel extends Model {
  /** Every request so far, as it was when it was made. */
  readonly requests: RecordedRequest[];
}

/**
 * A model for tests. A list gives one reply for each model call, in order; a lone function answers every call.
 *
 * @example scriptedModel([{ tool: 'find_order', input: { id: 'A-1' } }, ({ lastText }) => `It is ${lastText}.`])
 */
export function scriptedModel(script: ScriptStep[] | Exclude<ScriptStep, ScriptedReply>): ScriptedModel {
  const requests: RecordedRequest[] = [];
  return {
    id: 'scripted',
    provider: 'scripted',
    requests,
    async *stream(request): AsyncGenerator<ModelEvent> {
      const messages = structuredClone(request.messages);
      const recorded = { ...request, messages, lastText: textOf(messages.at(-1)?.content ?? []) };
      const number = requests.push(recorded);
      const step = Array.isArray(script) ? script[number - 1] : script;
      if (step === undefined)
        throw new ModelError(
          'fatal',
          `The scripted model has no reply for call ${number}: its script has ${script.length}.`,
        );

      const message = toMessage(typeof step === 'function' ? await step(recorded) : step);
      const pieces =
        typeof message.text === 'string' ? message.text.split(/(?<=\s)(?=\S)/) : (message.text ?? []);
      for (const text of pieces) {
        request.signal.throwIfAborted();
        if (text) yield { type: 'text', text };
      }
      request.signal.throwIfAborted();
      if (message.error) throw message.error;
      yield { type: 'reply', reply: toReply(message, pieces.join(''), number) };
    },
  };
}

function toMessage(reply: ScriptedReply): ScriptedMessage {
  if (typeof reply === 'string') return { text: reply };
  if (reply instanceof Error) return { error: reply };
  return 'tool' in reply ? { ...reply, calls: [reply] } : reply;
}

function toReply(
  { reasoning, calls = [], stopReason, usage }: ScriptedMessage,
  text: string,
  number: number,
): ModelReply {
  const content: ReplyBlock[] = [];
  if (reasoning) content.push({ type: 'reasoning', text: reasoning, signature: `signature-${number}` });
  if (text) content.push({ type: 'text', text });
  for (const [index, { tool, input = {} }] of calls.entries())
    content.push({ type: 'tool-call', id: `call-${number}-${index + 1}`, name: tool, input });
  return {
    content,
    stopReason: stopReason ?? (calls.length > 0 ? 'tool-calls' : 'end'),
    usage: usage ?? { inputTokens: 10, outputTokens: 5 },
  };
}

function textOf(blocks: ModelMessage['content']): string {
  return blocks
    .flatMap((block) => {
      if (block.type === 'tool-result') return textOf(block.content);
      return block.type === 'text' ? block.text : [];
    })
    .join('\n');
}
