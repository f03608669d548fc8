import type { Behavior } from '../core/contracts/behavior.ts';
import type { Executor } from './executor.ts';
import { beginSingleCall, EXECUTE, runSingleCall } from './single-call.ts';

/** An agent's own way to answer, with no model. */
export type OwnCode = Pick<Behavior, 'execute' | 'onCancel'>;

/** Runs a turn with the agent's `execute`. */
export function executeExecutor(code: OwnCode): Executor {
  return {
    begin: beginSingleCall,
    run: (run) => runSingleCall(run, (turn) => code.execute?.(turn)),
    cancel: (call, context) =>
      call.name === EXECUTE ? code.onCancel?.(call.checkpoint, context) : undefined,
  };
}
