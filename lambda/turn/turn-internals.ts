import type { OutboundPolicy } from '../outbound/outbound.ts';
import type { Model } from '../core/contracts/model.ts';
import type { Hooks, Limits } from '../agent/options.ts';
import type { Run } from './turn-run.ts';
import type { Tool } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';

export const HOST = Symbol.for('a2a-cdk.host');

/** The running agent, for our own tools that make sub-agents or go out. It is no part of the public `Turn`. */
export interface Host {
  readonly model: Model | undefined;
  readonly tools: Tool[];
  readonly hooks: Hooks | undefined;
  readonly limits: Limits;
  readonly outbound: OutboundPolicy;
  readonly run: Run;
  /** Whether the call runs again after a hand-over, so that a sub-agent may stop between its steps. */
  readonly resumable: boolean;
}

export function hostOf(turn: Turn): Host {
  const host = (turn as Turn & { [HOST]?: Host })[HOST];
  if (!host)
    throw new TypeError('This is not a turn of a running agent. Pass on the turn that the tool was given.');
  return host;
}
