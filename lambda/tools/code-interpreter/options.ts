import type { AgentCoreOptions } from '../agentcore/client.ts';

/** The options of `codeInterpreter`. */
export interface CodeInterpreterOptions extends AgentCoreOptions {
  /** How long one call's code may run before it is interrupted, at most 600. @default 240 */
  timeoutSeconds?: number;
  /** Pauses the task until the caller approves each call. @default false */
  needsApproval?: boolean;
}

export const DEFAULT_RUN_SECONDS = 240;
