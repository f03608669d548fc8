import type { AgentOptions } from 'a2a-cdk/runtime';

/** A tool that a test wants written in the framework's own way. Its input is `{ order: string }`. */
export interface PlainTool {
  name: string;
  run: (input: { order: string }, signal: AbortSignal | undefined) => unknown;
  /** By the framework's own approval or interrupt, before `run`. The caller answers yes or no. */
  needsApproval?: boolean;
}

export interface Blueprint {
  /** Of an OpenAI-compatible server. */
  url: string;
  tools?: PlainTool[];
  idempotent?: string[];
}

export const INSTRUCTIONS = 'You handle orders.';
export const MODEL = 'test-model';

/** Builds an agent as the framework's users do, with `INSTRUCTIONS` and `MODEL`, and the agent's own tools on offer. */
export type Framework = (blueprint: Blueprint) => NonNullable<AgentOptions['execute']>;
