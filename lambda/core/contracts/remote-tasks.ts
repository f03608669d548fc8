import type { Content } from '../content.ts';
import type { AgentEvent, Invokable, InvokeOptions } from './invokable.ts';
import type { DownstreamAgent } from './tool.ts';

/** What a caller that can crash needs from an agent whose tasks live on another server. */
export interface RemoteTasks {
  readonly timeoutSeconds: number;
  /** Then `send` finds its own task again, in the parent's journal. */
  readonly isDurable: boolean;
  /** With `repeated`, the message may have been sent before. An answer to a task that moved on is dropped. */
  send(input: Content, options: InvokeOptions & { repeated: boolean }): AsyncIterable<AgentEvent>;
  /** An abort only stops listening. */
  reattach(taskId: string, signal: AbortSignal): AsyncIterable<AgentEvent>;
  /** A task that has ended or is gone is no error. */
  cancel(taskId: string): Promise<void>;
  /** The endpoint, unless the agent was given a name. */
  unnamedAt(): URL | undefined;
  /** Resolves within a few seconds, with what is known, also when the agent is down. */
  describe(): Promise<DownstreamAgent & { skills: string[] }>;
}

export const REMOTE_TASKS: unique symbol = Symbol.for('a2a-cdk.remoteTasks');

export function remoteTasksOf(agent: Invokable): RemoteTasks | undefined {
  return (agent as { [REMOTE_TASKS]?: RemoteTasks })[REMOTE_TASKS];
}

/** The `durable` clients of this process, by name or endpoint. A canceled `execute` has no other way to its client. */
export const durableClients = new Map<string, Pick<RemoteTasks, 'cancel'>>();

const MAX_DURABLE_CLIENTS = 1000;

export function addDurableClient(name: string, client: RemoteTasks): void {
  durableClients.delete(name);
  durableClients.set(name, client);
  // Code may make a client for each call. The oldest goes.
  if (durableClients.size > MAX_DURABLE_CLIENTS) durableClients.delete(durableClients.keys().next().value!);
}
