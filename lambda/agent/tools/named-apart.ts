import type { Tool, ToolSet } from '../../core/contracts/tool.ts';
import { deriveTool } from './derive-tool.ts';

/** On the tool of a remote agent that nobody named: gives the same tool under a name that holds the agent's path. */
export const NAMED_BY_PATH: unique symbol = Symbol.for('a2a-cdk.namedByPath');

type Renamable = Tool & { [NAMED_BY_PATH]?(): Tool };

/**
 * A default name is stored with conversations, so it changes only where it clashes. Then every such tool changes,
 * so that the order of `tools` never decides which agent a stored call means.
 */
export function namedApart(tools: (Tool | ToolSet)[] = []): (Tool | ToolSet)[] {
  return tools.map((entry) => {
    const byPath = (entry as Renamable | undefined)?.[NAMED_BY_PATH];
    if (!byPath || !tools.some((other) => other !== entry && other?.name === entry.name)) return entry;
    const renamed = byPath();
    return deriveTool(entry as Tool, { name: renamed.name, run: (input, turn) => renamed.run(input, turn) });
  });
}
