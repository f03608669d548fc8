// Puts an agent under the journal, and with it each agent that it uses as a tool.
import { Agent, BeforeInvocationEvent, type Tool } from '@strands-agents/sdk';
import { warnOnce } from '../shared/warn.ts';
import { keepDecisions } from './decisions.ts';
import { internalsOf } from './internals.ts';
import { askAboutInterrupts } from './interrupts.ts';
import { journalModelCalls } from './journaled-model.ts';
import { journalToolCalls } from './journaled-tools.ts';
import { obstacleIn } from './refusals.ts';
import { currentRun, type Run } from './run.ts';

/** The run that first used each agent as a tool. */
const firstRuns = new WeakMap<Agent, Run | undefined>();

/** Undefined unless the tool is what `asTool` gives, whose class Strands does not export. */
function agentIn(tool: Tool): Agent | undefined {
  const { agent } = tool as { agent?: unknown };
  if (!(agent instanceof Agent)) return undefined;
  return tool.constructor === agent.asTool({ preserveContext: true }).constructor ? agent : undefined;
}

/** Whether the tool is an agent whose own calls are now journaled. */
function journalAgentIn(tool: Tool): boolean {
  const agent = agentIn(tool);
  if (!agent) return false;
  const obstacle = obstacleIn(agent);
  if (obstacle) {
    internalsOf(agent)._printer = undefined;
    warnOnce(
      `The agent in the tool ${tool.name} has ${obstacle}, so fromStrands protects it only as one call.`,
    );
    return false;
  }
  if (!firstRuns.has(agent)) {
    firstRuns.set(agent, currentRun());
    journalAgent(agent);
  } else if (firstRuns.get(agent) !== currentRun()) {
    warnOnce(
      `Turns share the agent in the tool ${tool.name}. It serves one at a time, and with preserveContext it mixes ` +
        "callers' conversations. Build it inside the function of fromStrands.",
    );
  }
  return true;
}

export function journalAgent(agent: Agent): void {
  // By default Strands prints every reply, which would put callers' words in the log.
  internalsOf(agent)._printer = undefined;
  keepDecisions(agent);
  askAboutInterrupts(agent);
  // Middleware that is added last is nearest to the call. Plugins and hooks have added theirs by now.
  const remove = agent.addHook(
    BeforeInvocationEvent,
    () => {
      remove();
      journalModelCalls(agent);
      journalToolCalls(agent, journalAgentIn);
    },
    { order: Infinity },
  );
}

/** With those of the agents that it uses as tools. */
export function toolNamesOf(agent: Agent): string[] {
  const agents = new Set([agent]);
  for (const { tools } of agents) for (const tool of tools) agents.add(agentIn(tool) ?? agent);
  return [...agents].flatMap(({ tools }) => tools.map(({ name }) => name));
}
