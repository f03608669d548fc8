import type { Content, Json } from '../content.ts';
import type { Model, ModelReply, ModelRequest } from './model.ts';
import type { SessionStore } from './session-store.ts';
import type { AgentContext, Schema, Tool, ToolSet } from './tool.ts';
import type { Turn } from './turn.ts';

export interface Limits {
  /** Model calls in a turn, its sub-agents' included. @default 50 */
  steps?: number;
  /** Input and output tokens in a turn, not counting cache reads. @default 1_000_000 */
  tokens?: number;
  /** The time of one tool call. @default 300 */
  toolSeconds?: number;
  /** The time that a turn may run, at most 43,200. @default 3600 */
  turnSeconds?: number;
  /** The estimated size beyond which a conversation's oldest turns are dropped. @default 150_000 */
  historyTokens?: number;
  /** How long one stream or blocking call stays open. On Lambda, never longer than the invocation. @default 890 */
  streamSeconds?: number;
}

export interface ToolCall {
  readonly name: string;
  readonly input: unknown;
}

/** How a tool call ended. `unknown`: a crash cut it short. `not-run`: declined, invalid or blocked, for instance. */
export type ToolOutcome = 'succeeded' | 'failed' | 'timed-out' | 'unknown' | 'not-run';

/** A hook that throws around a model call fails the task. */
export interface Hooks {
  /** May return fields that replace the request's, for this call alone. */
  beforeModel?(request: ModelRequest, turn: Turn): Awaitable<Partial<ModelRequest> | void>;
  afterModel?(reply: ModelReply, turn: Turn): Awaitable<void>;
  /** Runs just before the tool. If it throws, the tool does not run, and the model gets the message. */
  beforeTool?(call: ToolCall, turn: Turn): Awaitable<void>;
  /**
   * Runs once for each call, whatever its outcome. Where the tool itself returned or threw, it may return a `result`
   * that the model sees instead. If it throws after a success, the model is told of the success but not the result.
   */
  afterTool?(
    call: ToolCall & { outcome?: ToolOutcome; result?: unknown; error?: unknown },
    turn: Turn,
  ): Awaitable<{ result: unknown } | void>;
}

export type Awaitable<Value> = Value | Promise<Value>;

/** How an agent behaves. A factory returns this for each context. */
export interface Behavior {
  systemPrompt?: string;
  /** A Bedrock model id, or any provider. @default A2A_DEFAULT_MODEL, else Claude Sonnet 5.6 */
  model?: string | Model;
  tools?: (Tool | ToolSet)[];
  /** Answers without a model. After a crash it runs again: see `turn.checkpoint`. */
  execute?: (turn: Turn) => Awaitable<Content | void>;
  /** As a tool's `onCancel`, for `execute`. */
  onCancel?(checkpoint: Record<string, Json>, context: AgentContext): Awaitable<void>;
  /** Makes the model's answer a data part that fits this object schema. */
  output?: Schema;
  /** Gives the model an `ask_caller` tool, which pauses the task as INPUT_REQUIRED. @default true */
  askCaller?: boolean;
  hooks?: Hooks;
  limits?: Limits;
  /** @default the server's: S3 on AWS, files under `dev` */
  sessionStore?: SessionStore;
  /** Runs when a context leaves the warm pool. */
  cleanup?(context: AgentContext): Awaitable<void>;
}
