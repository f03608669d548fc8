import type { Json } from '../content.ts';

export interface TextBlock {
  type: 'text';
  text: string;
}

export interface MediaBlock {
  type: 'image' | 'document';
  /** Such as png, jpeg, pdf, csv or xlsx. */
  format: string;
  /** The file's name as it was given. A provider adapts it to its own rules. */
  name: string;
  bytes: Uint8Array;
}

/** Goes back to the model unchanged. */
export interface ReasoningBlock {
  type: 'reasoning';
  text?: string;
  signature?: string;
  /** Base64. */
  redacted?: string;
  /** The provider's digest of what came before, for a model that refuses its reasoning once that has changed. */
  boundTo?: string;
}

export interface ToolCallBlock {
  type: 'tool-call';
  id: string;
  name: string;
  input: Json;
}

export interface ToolResultBlock<Media = MediaBlock> {
  type: 'tool-result';
  id: string;
  isError: boolean;
  content: (TextBlock | Media)[];
}

export type ReplyBlock = TextBlock | ReasoningBlock | ToolCallBlock;

export interface ModelMessage<Media = MediaBlock> {
  role: 'user' | 'assistant';
  content: (ReplyBlock | Media | ToolResultBlock<Media>)[];
}

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
  /** The caller reads this tool's input, so a provider that filters answers should filter it too. */
  reachesCaller?: boolean;
}

export interface ModelRequest {
  systemPrompt?: string;
  /** Starts and ends with the user, alternates, has no blank text, and answers every tool call. */
  messages: ModelMessage[];
  tools: ToolSpec[];
  signal: AbortSignal;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
}

export type StopReason = 'end' | 'tool-calls' | 'max-tokens' | 'filtered' | 'malformed' | 'context-full';

export interface ModelReply {
  content: ReplyBlock[];
  stopReason: StopReason;
  usage: Usage;
  /** With `malformed`: the output limit cut a tool call off. */
  callCutOff?: boolean;
}

export type ModelEvent = { type: 'text'; text: string } | { type: 'reply'; reply: ModelReply };

/** A model provider. `stream` yields text as it comes, then one reply. A stream with no reply is retried. */
export interface Model {
  readonly id: string;
  /** For traces, such as `aws.bedrock`. */
  readonly provider?: string;
  stream(request: ModelRequest): AsyncIterable<ModelEvent>;
}

/**
 * - `transient`: the same request is sent again, for up to five attempts.
 * - `throttled`: the same request is sent again, for over a minute.
 * - `too-long`: it is sent again with less history.
 * - `invalid-content`: it is sent again without the reasoning or the attachments.
 * - `fatal`: the task fails.
 */
export type ModelErrorKind = 'transient' | 'throttled' | 'too-long' | 'invalid-content' | 'fatal';

/** The message reaches the caller, so it holds no ARN or stack. The fix goes to the operator's log. */
export class ModelError extends Error {
  override readonly name = 'ModelError';
  readonly kind: ModelErrorKind;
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
