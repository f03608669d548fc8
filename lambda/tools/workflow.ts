import * as z from 'zod';
import type { Tool } from '../core/contracts/tool.ts';
import { needed } from './common/arguments.ts';
import { identifier, instructions, MAX_STEPS, subAgentFields } from './plans/fields.ts';
import { planTool, type SubAgentToolOptions } from './plans/plan-tool.ts';

/** Lets the model split a job into tasks with dependencies, which sub-agents then do. */
export function workflow(options: SubAgentToolOptions = {}): Tool {
  const task = z.object({
    task_id: identifier(),
    description: instructions().describe('What to do. The sub-agent sees nothing else of this conversation.'),
    system_prompt: instructions().optional(),
    dependencies: z.array(identifier()).max(MAX_STEPS).default([]).describe('Tasks whose results it needs.'),
    priority: z.int().min(1).max(5).default(3).describe('Of the tasks that are ready, 5 starts first.'),
    timeout: z.number().min(1).max(3600).default(300).describe('In seconds.'),
    ...subAgentFields(options),
  });
  const input = z.object({
    action: z.enum(['create', 'start', 'status', 'list', 'delete']),
    workflow_id: identifier().optional().describe('For every action but list.'),
    tasks: z.array(task).max(MAX_STEPS).optional().describe('For create.'),
  });
  return planTool(
    {
      kind: 'workflow',
      description:
        'Create a workflow of tasks with dependencies, then start it. Sub-agents do the tasks, in parallel where they can. start waits and ' +
        'returns every result. Starting a failed or unfinished workflow again keeps its completed tasks and does the rest.',
      input,
      createOrRun(request, id, planner) {
        if (request.action === 'start') return planner.run(id);
        const tasks = needed(request, 'tasks');
        const steps = tasks.map((each) => ({
          id: each.task_id,
          task: each.description,
          systemPrompt: each.system_prompt,
          tools: each.tools,
          model: each.model,
          priority: each.priority,
          timeoutSeconds: each.timeout,
        }));
        const links = tasks.flatMap((each) => each.dependencies.map((from) => ({ from, to: each.task_id })));
        return planner.create(id, steps, links);
      },
    },
    options,
  );
}
