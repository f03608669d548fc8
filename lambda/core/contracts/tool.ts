import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { Json } from '../content.ts';
import type { Caller, Turn } from './turn.ts';

/** A Standard Schema that can also give JSON Schema, as zod's do. */
export type Schema<Output = unknown> = StandardSchemaV1<unknown, Output> &
  StandardJSONSchemaV1<unknown, Output>;

/**
 * How a tool keeps the state of different contexts apart.
 * - `shared`: one instance, with no state of its own.
 * - `context-keyed`: one instance, which keys its state by `turn.contextKey`.
 * - `per-context`: one instance for each context, made by `cloneForContext`.
 */
export type ToolScope = 'shared' | 'context-keyed' | 'per-context';

/** The context that an agent instance or a tool's clone is made for, from the first turn that needs it. */
export interface AgentContext {
  /** The conversation's id, as the caller knows it. */
  readonly contextId: string;
  /** Key stored state by this: two callers can share a `contextId`. */
  readonly contextKey: string;
  /** The task of that turn. Later turns of the context may belong to others. */
  readonly taskId: string;
  /** The metadata of that turn. It can differ between instances, so choose behavior by `caller`. */
  readonly metadata: Turn['metadata'];
  /** Who the context belongs to. It is the same for every turn. */
  readonly caller: Caller;
}

/** An agent that this one calls, as `GET /v1/agents` lists it. */
export interface DownstreamAgent {
  /** The other agent's name. */
  name: string;
  /** What the other agent does. */
  description: string;
  /** Its address. Callers can read it, so leave credentials out. */
  url: string;
}

/** A function that a model may call. Make one with `tool()`. */
export interface Tool<Input = unknown> {
  /** 1 to 64 letters, digits, `_` or `-`. */
  readonly name: string;
  /** Tells the model what the tool does and when to call it. */
  readonly description: string;
  /**
   * An object schema, such as `z.object()`. Input that does not fit goes back to the model, and `run` is not called.
   */
  readonly input: Schema<Input>;
  /** A string reaches the model as it is, any other result as JSON, and a thrown error as its message. */
  run(input: Input, turn: Turn): unknown;
  /** How it keeps contexts' state apart. @default 'per-context' with `cloneForContext`, else 'shared' */
  readonly scope?: ToolScope;
  /** Makes one context's own copy. What it leaves out is taken from this tool. */
  cloneForContext?(context: AgentContext): Partial<Tool<Input>> | Promise<Partial<Tool<Input>>>;
  /**
   * Runs when a clone's context leaves the warm pool; for any other tool, when the server closes. Free
   * connections and caches here, but keep stored state.
   */
  cleanup?(context?: AgentContext): void | Promise<void>;
  /** Whether a call that a crash cut short may run again. @default false */
  readonly idempotent?: boolean;
  /** Pauses the task until the call's exact input is approved. @default true with `approvedBy`, else false */
  readonly needsApproval?: boolean | ApprovalRule<Input>;
  /** The group of `access.approvers` that approves. The task waits as AUTH_REQUIRED. @default the caller approves */
  readonly approvedBy?: string;
  /** With `approvedBy`: how long until the call is declined. @default until a minute before the task expires */
  readonly approvalTimeoutSeconds?: number;
  /** Gives a call's business key. The tool runs once for each, whatever the context, caller or instance. */
  onceBy?(input: Input, turn: Turn): string | number | Promise<string | number>;
  /** How long a key of `onceBy` stays used, up to 3,650 days. @default 365 days */
  readonly onceForSeconds?: number;
  /** Replaces `limits.toolSeconds` for this tool. */
  readonly timeoutSeconds?: number;
  /** Whether it can read attached files in the workspace. The model then gets only the start of a long text file. */
  readonly readsAttachments?: boolean;
  /** Runs at least once, on any instance, when a task is canceled while this call is running or paused. */
  onCancel?(checkpoint: Record<string, Json>, context: AgentContext): void | Promise<void>;
  /** The agents that this tool calls, for `GET /v1/agents`. */
  downstream?(): Promise<DownstreamAgent[]>;
}

/** Decides whether one call of a tool needs approval. */
export type ApprovalRule<Input> = {
  // Declared as a method so that tools with different inputs fit in one list.
  rule(input: Input, turn: Turn): boolean | Promise<boolean>;
}['rule'];

/** Tools that are only known at run time, such as an MCP server's. Loaded once for each warm context. */
export interface ToolSet {
  /** Names the set in the log, and as a skill on the agent's card. */
  readonly name: string;
  /** What its tools are for, as the agent's card says it. */
  readonly description: string;
  /** Resolves to the tools. If it rejects, the turn goes on without them. */
  load(turn: Turn): Promise<Tool[]>;
}

export function isToolSet(entry: Tool | ToolSet): entry is ToolSet {
  return 'load' in entry;
}

export function scopeOf(definition: Tool): ToolScope {
  return definition.scope ?? (definition.cloneForContext ? 'per-context' : 'shared');
}
