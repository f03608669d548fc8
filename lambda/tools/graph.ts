import * as z from 'zod';
import type { Tool } from '../core/contracts/tool.ts';
import { needed } from './common/arguments.ts';
import { identifier, instructions, MAX_STEPS, subAgentFields } from './plans/fields.ts';
import { planTool, type SubAgentToolOptions } from './plans/plan-tool.ts';

/** Lets the model build graphs of sub-agents, and run them on one task after another. */
export function graph(options: SubAgentToolOptions = {}): Tool {
  const node = z.object({
    id: identifier(),
    role: instructions().optional().describe('A few words, such as "fact checker".'),
    system_prompt: instructions(),
    ...subAgentFields(options),
  });
  const edge = z.object({ from: identifier(), to: identifier() });
  const input = z.object({
    action: z.enum(['create', 'execute', 'status', 'list', 'delete']),
    graph_id: identifier().optional().describe('For every action but list.'),
    topology: z
      .object({
        nodes: z.array(node).max(MAX_STEPS),
        edges: z
          .array(edge)
          .max(MAX_STEPS * 10)
          .optional(),
      })
      .optional()
      .describe('For create. The edges must form no cycle.'),
    task: instructions()
      .optional()
      .describe('For execute. Sub-agents see nothing else of this conversation.'),
  });
  return planTool(
    {
      kind: 'graph',
      description:
        'Create a graph of sub-agents, then execute it on a task as often as you like. Each node gets the task and the results of the nodes ' +
        'with an edge to it, and independent nodes run in parallel. execute waits and returns every result; status shows the latest run.',
      input,
      createOrRun(request, id, planner) {
        if (request.action === 'execute') return planner.run(id, needed(request, 'task'));
        const { nodes, edges = [] } = needed(request, 'topology');
        const steps = nodes.map(({ role, system_prompt, ...step }) => ({
          ...step,
          systemPrompt: role ? `Your role: ${role}\n\n${system_prompt}` : system_prompt,
        }));
        return planner.create(id, steps, edges);
      },
    },
    options,
  );
}
