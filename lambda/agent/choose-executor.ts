import type { Behavior } from '../core/contracts/behavior.ts';
import type { Tool } from '../core/contracts/tool.ts';
import { executeExecutor, type OwnCode } from '../executors/own-code/execute.ts';
import type { Executor } from '../executors/executor.ts';
import { modelLoopExecutor } from '../executors/model-loop/model-loop.ts';

const executorsByCode = new WeakMap<object, Executor & OwnCode>();

/** Lets an executor travel in an agent's options, which users may copy, wrap or return from a factory. */
export function asOwnCode(executor: Executor & Required<OwnCode>): OwnCode {
  const { execute, onCancel } = executor;
  executorsByCode.set(execute, executor);
  return { execute, onCancel };
}

export function chooseExecutor(behavior: Behavior, tools: Tool[]): Executor {
  if (!behavior.execute) return modelLoopExecutor(tools);
  const carried = executorsByCode.get(behavior.execute);
  return carried && carried.onCancel === behavior.onCancel ? carried : executeExecutor(behavior, tools);
}
