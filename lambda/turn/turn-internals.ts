import type { Hooks, Limits } from '../core/contracts/behavior.ts';
import type { Model } from '../core/contracts/model.ts';
import type { Tool } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';
import type { OutboundPolicy } from '../outbound/outbound.ts';
import type { DurableCall } from './steps/durable-call.ts';
import type { TurnRun } from './turn-run.ts';

export const INTERNALS = Symbol.for('a2a-cdk.host');

/** The running agent, for our own tools that make sub-agents or go out. It is no part of the public `Turn`. */
export interface TurnInternals {
  readonly model: Model | undefined;
  readonly tools: Tool[];
  readonly hooks: Hooks | undefined;
  readonly limits: Limits;
  readonly outbound: OutboundPolicy;
  readonly run: TurnRun;
  readonly call: DurableCall;
}

export function internalsOf(turn: Turn): TurnInternals {
  const internals = (turn as Turn & { [INTERNALS]?: TurnInternals })[INTERNALS];
  if (!internals)
    throw new TypeError('This is not a turn of a running agent. Pass on the turn that the tool was given.');
  return internals;
}
