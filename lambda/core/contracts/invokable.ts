import type { Artifact, Content, Metadata, Part } from '../content.ts';
import { type OptionNames, refuseUnknownOptions } from '../known-options.ts';
import type { SettledState, TaskState } from '../task-state.ts';
import type { Usage } from './model.ts';
import type { Caller, Turn } from './turn.ts';

export interface InvokeOptions {
  /** Continues a conversation. */
  contextId?: string;
  /** Answers a paused task. */
  taskId?: string;
  /** A call repeated with the same id, context and content meets its own task. */
  messageId?: string;
  metadata?: Metadata;
  /** Cancels the task, and rejects the call. */
  signal?: AbortSignal;
  /** Who a local agent is told is calling. A remote one decides for itself. */
  caller?: Caller;
  /** The turn that makes this call. A local agent then shares its caller, storage, workspace and budget. */
  parent?: Turn;
}

export interface AgentResult {
  state: SettledState;
  /** The answer; or the question or reason when the task did not complete. */
  text: string;
  /** The parts of this turn's answer; or of the question or reason. */
  parts: Part[];
  artifacts: Artifact[];
  /** Absent after a direct message, which has no task. */
  taskId?: string;
  contextId: string;
  usage?: Usage;
  /** What a completed answer lacks: that it was cut off, or that the model was not shown a file. */
  note?: string;
}

export type AgentEvent =
  | { type: 'status'; state: TaskState; text: string; taskId: string; contextId: string }
  /** With `replace`, the text stands for the whole answer so far: a retry or a resume withdrew what came before. */
  | { type: 'text'; text: string; replace: boolean }
  | { type: 'artifact'; artifact: Artifact; append: boolean }
  | { type: 'result'; result: AgentResult };

/** What a local agent, a remote agent and a graph have in common. */
export interface Invokable {
  readonly name: string;
  readonly description: string;
  /** Resolves for every settled state, `failed` included. */
  invoke(input: Content, options?: InvokeOptions): Promise<AgentResult>;
  /** Yields events, and last the result. */
  stream(input: Content, options?: InvokeOptions): AsyncIterable<AgentEvent>;
}

const INVOKE_OPTIONS: OptionNames<InvokeOptions> = {
  contextId: true,
  taskId: true,
  messageId: true,
  metadata: true,
  signal: true,
  caller: true,
  parent: true,
};

export function checkInvokeOptions(options: InvokeOptions): void {
  // A result or an event may be passed on whole, for its ids.
  if (!('state' in options)) refuseUnknownOptions('invoke', options, INVOKE_OPTIONS);
}

export async function resultOf(events: AsyncIterable<AgentEvent>): Promise<AgentResult> {
  for await (const event of events) if (event.type === 'result') return event.result;
  throw new Error('The stream ended without a result.');
}
