import { type Clock, systemClock } from '../core/clock.ts';
import type { OutboundPolicy } from '../outbound/outbound.ts';
import type { TaskService } from '../tasks/operations.ts';
import { createTaskService, type TaskServiceOptions } from '../tasks/task-service.ts';
import { AgentRunner } from './agent-runner.ts';
import type { AgentOptions } from './options.ts';
import { type ContextPool, createContextPool } from './pool.ts';

export interface AgentTasksOptions extends Omit<
  TaskServiceOptions,
  'options' | 'runner' | 'outbound' | 'clock'
> {
  agent: { readonly options: AgentOptions };
  /** @default a new one, of the agent's `maxActiveContexts` */
  pool?: ContextPool;
  /** @default the agent's */
  outbound?: OutboundPolicy;
  clock?: Clock;
}

export interface AgentTasks extends TaskService {
  readonly pool: ContextPool;
}

/** The task protocol, with this agent running the turns. */
export function createAgentTasks({ agent: { options }, ...settings }: AgentTasksOptions): AgentTasks {
  const {
    pool = createContextPool(options),
    outbound = options.outbound ?? {},
    clock = systemClock,
  } = settings;
  const runner = new AgentRunner(options, pool, clock);
  return { ...createTaskService({ ...settings, options, runner, outbound, clock }), pool };
}
