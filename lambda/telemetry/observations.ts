// What a turn does that its caller is not told of. The host logs it for events, operators and endpoints that need it.
import type { ToolOutcome } from '../core/contracts/agent-access.ts';
import type { Usage } from '../core/contracts/model.ts';

interface OfCall {
  callId: string;
  tool: string;
}

interface OfApproval {
  approvalId: string;
  tool: string;
  approvedBy?: string;
}

export type Observation = {
  /** The local sub-agent whose turn it is. */
  agent?: string;
} & (
  | ({ kind: 'tool-started'; journal?: string } & OfCall)
  | ({ kind: 'tool-ended'; outcome: ToolOutcome } & OfCall)
  | ({ kind: 'approval-requested' } & OfApproval)
  | ({ kind: 'approval-decided'; approved: boolean; decidedBy?: string } & OfApproval)
  | { kind: 'model-call'; model: string; milliseconds: number; usage?: Usage; stopReason?: string }
  | { kind: 'error' }
);

/** Content, which only operators may see. `error` is anything that was thrown. */
export interface ObservedContent {
  input?: unknown;
  result?: unknown;
  error?: unknown;
}

/**
 * Resolves once the observation is in the task's log. A rerun may repeat one. It rejects if the turn has been stopped,
 * except for a model call or an error, which are no events.
 */
export type Observe = (observation: Observation, content?: ObservedContent) => Promise<void>;
