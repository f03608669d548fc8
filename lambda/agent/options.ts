import type { OutboundPolicy } from '../outbound/outbound.ts';
import type { Content, Json, Metadata } from '../core/content.ts';
import type { Model, ModelReply, ModelRequest } from '../core/contracts/model.ts';
import type { SessionStore } from '../core/contracts/session-store.ts';
import type { AgentContext, DownstreamAgent, Schema, Tool, ToolSet } from '../core/contracts/tool.ts';
import type { Caller, Incoming, Turn } from '../core/contracts/turn.ts';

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

type Awaitable<Value> = Value | Promise<Value>;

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

export interface Skill {
  id: string;
  name: string;
  description: string;
  tags?: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
}

export interface Extension {
  uri: string;
  description?: string;
  required?: boolean;
  params?: Metadata;
}

export interface CardOptions {
  name: string;
  description: string;
  /** @default '1.0.0' */
  version?: string;
  provider?: { organization: string; url: string };
  documentationUrl?: string;
  iconUrl?: string;
  /** When given, a part of any other media type is refused. @default any */
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  /** @default one for each tool */
  skills?: Skill[];
}

export interface AgentOptions extends CardOptions, Behavior {
  /** Builds each context's behavior, over the fields given here. */
  factory?: (context: AgentContext) => Awaitable<Behavior>;
  /** Answers with a message and no task, or returns nothing to start one. Not called for a task's later messages. */
  directReply?(message: Incoming): Awaitable<Content | void>;
  /** Each is on by default. */
  capabilities?: { streaming?: boolean; pushNotifications?: boolean };
  extensions?: Extension[];
  /** Fields that replace the public card's for an authenticated caller. */
  extendedCard?: Partial<CardOptions> | ((caller: Caller) => Awaitable<Partial<CardOptions>>);
  /** Also gives `extendedCard` to callers who have not authenticated, which A2A does not allow. @default false */
  publicExtendedCard?: boolean;
  /** The card's interfaces, the preferred one first. @default ['JSONRPC', 'HTTP+JSON'] */
  bindings?: ('JSONRPC' | 'HTTP+JSON')[];
  /** A routing value for the card's interfaces. It never identifies a caller. */
  tenant?: string;
  /** Also serves A2A v0.3 JSON-RPC clients. @default false */
  enableV03Compat?: boolean;
  /** Whether a repeated message meets its own task. @default true */
  deduplicateMessages?: boolean;
  /** `status` suits clients that ignore artifact updates. @default 'artifact' */
  streamTextAs?: 'artifact' | 'status';
  /** Where webhooks and URL parts may point. @default any public HTTPS address */
  outbound?: OutboundPolicy;
  /**
   * `true` refuses a shared tool with the name of a stateful built-in one. `'explicit'` also refuses any tool that
   * does not state its scope. @default false
   */
  strictToolPolicy?: boolean | 'explicit';
  /** How many contexts stay warm in one process; `Infinity` for no limit. @default 100 */
  maxActiveContexts?: number;
  /** Agents to list at `GET /v1/agents`, besides those that the tools call. */
  downstream?(): Promise<DownstreamAgent[]>;
  /** Where `invoke` and `stream` keep workspaces. @default A2A_SESSION_DIR, else a temporary folder */
  workspaceDir?: string;
}
