import type { Invokable } from '../core/contracts/invokable.ts';
import { remoteTasksOf } from '../core/contracts/remote-tasks.ts';
import type { DownstreamAgent } from '../core/contracts/tool.ts';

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
