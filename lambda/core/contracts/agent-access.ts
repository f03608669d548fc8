import type { Json } from '../content.ts';
import type { MediaBlock, ModelMessage, TextBlock, ToolSpec } from './model.ts';
import type { Tool } from './tool.ts';

/** How a tool call ended. `unknown`: a crash cut it short. `not-run`: declined, invalid or blocked, for instance. */
export type ToolOutcome = 'succeeded' | 'failed' | 'timed-out' | 'unknown' | 'not-run';

/** The options of `turn.history`. */
export interface HistoryOptions {
  /** Gives only the newest turns that fit this estimate. With 0, not even their summary. @default all that are kept */
  maxTokens?: number;
  /** Puts notes in the place of PDF and Office `documents`, of `images`, or of the calls of `tools`. @default none */
  without?: ('documents' | 'images' | 'tools')[];
  /** In `execute`: stores the history in this form, for good. For one that a model has accepted. @default false */
  keep?: boolean;
}

/** The options of `turn.callTool`. */
export interface CallToolOptions {
  /** Tells calls of one tool apart, whatever their order. Give the model's id for the call. @default their order */
  id?: string;
  /** Asked once the tool has returned, for JSON that is saved with its result, and that no hook or model sees. */
  details?(): unknown;
  /** A rule besides the tool's own: whether the caller must approve the call. If it throws, the call does not run. */
  needsApproval?(): boolean | Promise<boolean>;
}

/** How a `turn.callTool` ended. */
export interface ToolResult {
  /** Check this first: a tool's failure is a result too. */
  outcome: ToolOutcome;
  /** What to tell a model: the result or the reason, in at most 100,000 characters. */
  text: string;
  /** What the tool passed to `turn.show`, as a model takes it. */
  shown: (TextBlock | MediaBlock)[];
  /** What it returned, as JSON. Absent unless it succeeded, or if that and `details` are over 3 MB. */
  value?: Json;
  /** What the option of that name gave. Absent in the same cases, and if `afterTool` replaced the result. */
  details?: Json;
}

/** What code that runs a model of its own needs from the agent. */
export interface AgentAccess {
  /** The context's earlier turns, oldest first. It starts with the user, alternates, and ends with the assistant. */
  history(options?: HistoryOptions): Promise<ModelMessage[]>;
  /** This message as a model takes it. Files are fetched, checked and saved to the workspace. */
  modelContent(): Promise<(TextBlock | MediaBlock)[]>;
  /** The agent's `tools`, with those of its tool sets, as a model is told of them. */
  listTools(): Promise<ToolSpec[]>;
  /**
   * Calls one of the agent's tools by name, or the given one, as a step. Its schema, approval, hooks and time limit
   * apply, and it gets a turn of its own. This rejects only when the turn must stop.
   */
  callTool(tool: string | Tool, input: unknown, options?: CallToolOptions): Promise<ToolResult>;
}
