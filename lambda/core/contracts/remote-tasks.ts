import type { Content } from '../content.ts';
import type { AgentEvent, AgentResult, Invokable, InvokeOptions } from './invokable.ts';
import type { DownstreamAgent } from './tool.ts';
import type { Turn } from './turn.ts';

/** Whom a request about a task is made for: a running turn's caller, or else the given one. */
export type Asker = Pick<InvokeOptions, 'parent' | 'caller'>;

/** What a caller that can crash needs from an agent whose tasks live on another server. */
export interface RemoteTasks {
  readonly timeoutSeconds: number;
  /** Then `send` finds its own task again, in the parent's journal. */
  readonly isDurable: boolean;
  /** With `repeated`, the message may have been sent before. An answer to a task that moved on is dropped. */
  send(input: Content, options: InvokeOptions & { repeated: boolean }): AsyncIterable<AgentEvent>;
  /** An abort only stops listening. */
  reattach(taskId: string, parent: Turn, signal: AbortSignal): AsyncIterable<AgentEvent>;
  /** Also takes what `unnamedTask` gives. A task that has ended or is gone is no error. */
  cancel(taskId: string, asker: Asker): Promise<void>;
  /** What to tell our caller, if the result asks nothing and yet the call must pause until their next message. */
  holdForResult(result: AgentResult): string | undefined;
  /** The same for an error. `wasHeld` says that the task has not been seen to move since such a pause. */
  holdForError(error: unknown, wasHeld: boolean): string | undefined;
  /** The endpoint, unless the agent was given a name. */
  unnamedAt(): URL | undefined;
  /** Resolves within a few seconds, with what is known, also when the agent is down. */
  describe(): Promise<DownstreamAgent & { skills: string[] }>;
}

const UNNAMED = 'a2a-cdk/message:';

/** Stands in for a task's id until the other agent has named the task, if the message reached it at all. */
export function unnamedTask(messageId: string, contextId = ''): string {
  return UNNAMED + JSON.stringify({ messageId, contextId });
}

export function messageOfUnnamed(taskId: string): { messageId: string; contextId: string } | undefined {
  return taskId.startsWith(UNNAMED) ? JSON.parse(taskId.slice(UNNAMED.length)) : undefined;
}

/** The other agent lists no task with the message, which is not yet proof that it has none. */
export class TaskNotListed extends Error {
  override readonly name = 'TaskNotListed';
}

export const REMOTE_TASKS: unique symbol = Symbol.for('a2a-cdk.remoteTasks');

export function remoteTasksOf(agent: Invokable): RemoteTasks | undefined {
  return (agent as { [REMOTE_TASKS]?: RemoteTasks })[REMOTE_TASKS];
}

/** The `durable` clients of this process, by name or endpoint and `onBehalfOf`. A canceled `execute` has no other way to its client. */
export const durableClients = new Map<string, Pick<RemoteTasks, 'cancel'>>();

const MAX_DURABLE_CLIENTS = 1000;

export function addDurableClient(name: string, client: RemoteTasks): void {
  durableClients.delete(name);
  durableClients.set(name, client);
  // Code may make a client for each call. The oldest goes.
  if (durableClients.size > MAX_DURABLE_CLIENTS) durableClients.delete(durableClients.keys().next().value!);
}
