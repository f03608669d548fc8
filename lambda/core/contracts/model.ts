import type { Json, Metadata } from '../content.ts';

/** Text in a message to or from a model. */
export interface TextBlock {
  /** Marks the block as text. */
  type: 'text';
  /** What was written. In a request it is never blank. */
  text: string;
  /** What a provider attached to the block and wants back with it, under the provider's name. */
  providerMetadata?: Record<string, Metadata>;
}

/** A file that a model is shown. */
export interface MediaBlock {
  /** Whether the model takes it as a picture or as a document. */
  type: 'image' | 'document';
  /** Such as png, jpeg, pdf, csv or xlsx. */
  format: string;
  /** The file's name as it was given. A provider adapts it to its own rules. */
  name: string;
  /** The file's content. */
  bytes: Uint8Array;
}

/** A model's thinking. It goes back to the model unchanged, and never reaches the caller. */
export interface ReasoningBlock {
  /** Marks the block as reasoning. */
  type: 'reasoning';
  /** The thinking, where the provider shows it. */
  text?: string;
  /** The provider's proof that its model wrote the text. */
  signature?: string;
  /** Thinking that the provider encrypted, in base64. */
  redacted?: string;
  /** The provider's digest of what came before, for a model that refuses its reasoning once that has changed. */
  boundTo?: string;
  /** The provider and model that wrote it, from a `Model` that sends back only its own reasoning. */
  writtenBy?: string;
  /** What a provider attached to the block and wants back with it, under the provider's name. */
  providerMetadata?: Record<string, Metadata>;
}

/** A model's request to run a tool. */
export interface ToolCallBlock {
  /** Marks the block as a tool call. */
  type: 'tool-call';
  /** Pairs the call with its result. */
  id: string;
  /** The name of the tool to run. */
  name: string;
  /** As the model wrote it, before validation. */
  input: Json;
  /** The provider and model that wrote it, from a `Model` that replaces the ids of other models' calls. */
  writtenBy?: string;
  /** What a provider attached to the block and wants back with it, under the provider's name. */
  providerMetadata?: Record<string, Metadata>;
}

/** What a model is told about one of its tool calls. */
export interface ToolResultBlock<Media = MediaBlock> {
  /** Marks the block as a tool's result. */
  type: 'tool-result';
  /** The id of the call that this answers. */
  id: string;
  /** True when `content` describes a failure. */
  isError: boolean;
  /** The result as text, and any files that the tool passed to `turn.show`. */
  content: (TextBlock | Media)[];
}

/** One piece of a model's reply. */
export type ReplyBlock = TextBlock | ReasoningBlock | ToolCallBlock;

/** One message of the conversation that a model is given. */
export interface ModelMessage<Media = MediaBlock> {
  /** `assistant` for the model's replies; `user` for the caller's messages and for tool results. */
  role: 'user' | 'assistant';
  /** Its blocks, in order. */
  content: (ReplyBlock | Media | ToolResultBlock<Media>)[];
}

/** A tool as a model is told of it. */
export interface ToolSpec {
  /** The name by which the model calls it. */
  name: string;
  /** Tells the model when to call it. */
  description: string;
  /** The JSON Schema of its input, which is an object. */
  inputSchema: Record<string, unknown>;
  /** The caller reads this tool's input, so a provider that filters answers should filter it too. */
  reachesCaller?: boolean;
}

/** What a model is given for one call. */
export interface ModelRequest {
  /** The agent's instructions, if it has any. */
  systemPrompt?: string;
  /** Starts and ends with the user, alternates, has no blank text, and answers every tool call. */
  messages: ModelMessage[];
  /** The tools that the model may call. It can be empty. */
  tools: ToolSpec[];
  /** Aborts when the turn must stop, as on a cancel. A provider passes it on to its own request. */
  signal: AbortSignal;
}

/** The tokens of one model call, or the sum of several. */
export interface Usage {
  /** Input that was neither read from the prompt cache nor written to it. */
  inputTokens: number;
  /** What the model wrote, its thinking included. */
  outputTokens: number;
  /** Input read from the prompt cache. It does not count against `limits.tokens`. */
  cacheReadTokens?: number;
  /** Input written to the prompt cache. */
  cacheWriteTokens?: number;
}

/**
 * Why a model stopped writing.
 * - `end`: it finished its answer.
 * - `tool-calls`: it waits for the results of its calls.
 * - `max-tokens`: the output limit cut it off.
 * - `filtered`: a guardrail or content filter stopped it. The task is rejected, with the reply's text as the reason.
 * - `malformed`: a tool call could not be read. The model is asked again.
 * - `context-full`: the conversation filled its window. The request is sent again with less history.
 */
export type StopReason = 'end' | 'tool-calls' | 'max-tokens' | 'filtered' | 'malformed' | 'context-full';

/** A model's whole reply to one call. */
export interface ModelReply {
  /** Everything that the model wrote, the text that was already streamed included. */
  content: ReplyBlock[];
  /** Why the model stopped, which decides what the agent does next. */
  stopReason: StopReason;
  /** The tokens of this call alone. */
  usage: Usage;
  /** With `malformed`: the output limit cut a tool call off. */
  callCutOff?: boolean;
}

/** What `Model.stream` yields: pieces of text as they come, and then the whole reply. */
export type ModelEvent = { type: 'text'; text: string } | { type: 'reply'; reply: ModelReply };

/** A model provider. The kit gives it a valid history, and does the retrying, trimming, budgets and tracing. */
export interface Model {
  /** Names the model in traces. */
  readonly id: string;
  /** For traces, such as `aws.bedrock`. */
  readonly provider?: string;
  /** Yields text as it comes, then one reply. A stream with no reply is retried. Throw a `ModelError` on failure. */
  stream(request: ModelRequest): AsyncIterable<ModelEvent>;
}

/**
 * What the agent does about a failed model call.
 * - `transient`: the same request is sent again, for up to five attempts.
 * - `throttled`: the same request is sent again, for over a minute.
 * - `too-long`: it is sent again with less history.
 * - `invalid-content`: it is sent again without the reasoning or the attachments.
 * - `fatal`: the task fails.
 */
export type ModelErrorKind = 'transient' | 'throttled' | 'too-long' | 'invalid-content' | 'fatal';

/** What a `Model` throws when a call fails. The message reaches the caller, so keep ARNs and stacks out of it. */
export class ModelError extends Error {
  /** Identifies the error where `instanceof` cannot. */
  override readonly name = 'ModelError';
  /** Decides whether the request is sent again, and how. */
  readonly kind: ModelErrorKind;
  /** What the operator should do. It goes to the log, and not to the caller. */
  readonly fix: string | undefined;
  /** The tool whose definition was refused. If it came from a tool set, the call is sent again without it. */
  readonly tool?: string;

  constructor(
    kind: ModelErrorKind,
    message: string,
    options?: ErrorOptions & { fix?: string; tool?: string },
  ) {
    super(message, options);
    this.kind = kind;
    this.fix = options?.fix;
    this.tool = options?.tool;
  }
}

export function addUsage(total: Usage | undefined, more: Usage): Usage {
  const sum: Usage = { inputTokens: 0, outputTokens: 0, ...total };
  for (const name of ['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens'] as const) {
    if (more[name]) sum[name] = (sum[name] ?? 0) + more[name];
  }
  return sum;
}
