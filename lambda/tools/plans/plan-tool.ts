import type { Model } from '../../core/contracts/model.ts';
import type { Schema, Tool } from '../../core/contracts/tool.ts';
import { inOrder } from '../../core/in-order.ts';
import { type OptionNames, refuseUnknownOptions } from '../../core/known-options.ts';
import { tool } from '../../core/tools/define-tool.ts';
import { checkRange, needed } from '../common/arguments.ts';
import type { PlanKind } from './plan.ts';
import { Planner } from './planner.ts';
import { cancelSubAgents } from './sub-agent.ts';

/** The options of `graph` and `workflow`. */
export interface SubAgentToolOptions {
  /** Models that a sub-agent may be given, by the names that the model sees. @default only its parent's */
  models?: Record<string, string | Model>;
  /** How many sub-agents run at once, from 1 to 16. @default 4 */
  concurrency?: number;
  /** The time of one run, within `limits.turnSeconds`. @default 3600 */
  timeoutSeconds?: number;
}

const OPTIONS: OptionNames<SubAgentToolOptions> = { models: true, concurrency: true, timeoutSeconds: true };

interface PlanTool<Input> {
  kind: PlanKind;
  description: string;
  input: Schema<Input>;
  /** The two actions in which a graph and a workflow differ. */
  createOrRun(input: Input, id: string, planner: Planner): Promise<string>;
}

export function planTool<Input extends { action: string; graph_id?: string; workflow_id?: string }>(
  definition: PlanTool<Input>,
  options: SubAgentToolOptions,
): Tool<Input> {
  const { kind, description, input } = definition;
  refuseUnknownOptions(kind, options, OPTIONS);
  const { models = {}, concurrency = 4, timeoutSeconds = 3600 } = options;
  checkRange(kind, 'concurrency', concurrency, 1, 16);
  checkRange(kind, 'timeoutSeconds', timeoutSeconds, 1, 43_200);
  return tool({
    name: kind,
    description,
    input,
    timeoutSeconds,
    idempotent: true,
    onCancel: cancelSubAgents,
    // A clone holds nothing: each call reads the workspace, which another instance may have changed.
    cloneForContext: () => ({}),
    run: (request, turn) =>
      inOrder(`${turn.contextKey} ${turn.contextId} ${kind}`, turn.signal, () => {
        const planner = new Planner(kind, turn, { models, concurrency });
        if (request.action === 'list') return planner.list();
        const id = needed(request, `${kind}_id`);
        if (request.action === 'status') return planner.status(id);
        return request.action === 'delete'
          ? planner.delete(id)
          : definition.createOrRun(request, id, planner);
      }),
  });
}
