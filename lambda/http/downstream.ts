import type { AgentOptions } from '../agent/options.ts';
import { type DownstreamAgent, isToolSet, type Tool } from '../core/contracts/tool.ts';
import { log } from '../telemetry/log.ts';

/** The agents that this one calls. A source that fails is left out, so that it cannot hide the others. */
export async function listDownstream(agent: AgentOptions): Promise<DownstreamAgent[]> {
  const tools = (agent.tools ?? []).filter((entry): entry is Tool => !isToolSet(entry));
  const lists = await Promise.all(
    [...tools, agent].map(async (source) => {
      try {
        return (await source.downstream?.()) ?? [];
      } catch (error) {
        log.warn('Could not list downstream agents.', { source: source.name, error });
        return [];
      }
    }),
  );
  const entries = lists.flat().map(({ name, description, url }) => ({ name, description, url }));
  return [...new Map(entries.map((entry) => [`${entry.name} ${entry.url}`, entry])).values()];
}
