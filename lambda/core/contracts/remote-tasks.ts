import type { Content } from '../content.ts';
import type { AgentEvent, Invokable, InvokeOptions } from './invokable.ts';
import { StoreUnavailable, TurnStopped } from '../errors.ts';
import type { DownstreamAgent } from './tool.ts';

/** What a caller that can crash needs from an agent whose tasks live on another server. */
export interface RemoteTasks {
  readonly timeoutSeconds: number;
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

/** Whether another instance will take up a turn that stopped for this reason, and so needs its remote tasks alive. */
export function willResume(reason: unknown): boolean {
  const handedOn =
    reason instanceof TurnStopped && (reason.kind === 'interrupted' || reason.kind === 'handover');
  return handedOn || reason instanceof StoreUnavailable;
}

/** The remote agents that calling this one reaches first. */
export async function downstreamOf(agent: Invokable): Promise<DownstreamAgent[]> {
  const remote = remoteTasksOf(agent);
  if (remote) {
    const { name, description, url } = await remote.describe();
    return url ? [{ name, description, url }] : [];
  }
  type Source = { downstream?(): Promise<DownstreamAgent[]> };
  const { options } = agent as { options?: Source & { tools?: Source[] } };
  const sources = options ? [options, ...(options.tools ?? [])] : [];
  return (await Promise.all(sources.map(async (source) => source.downstream?.() ?? []))).flat();
}
