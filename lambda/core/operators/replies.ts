// What the operators' routes answer. Times are in RFC 3339.
import type { Json } from '../content.ts';
import type { ToolOutcome } from '../contracts/agent-access.ts';
import type { Usage } from '../contracts/model.ts';
import type { CallerName } from '../contracts/task-event.ts';
import type { WireState, WireTask } from '../wire.ts';

export interface CallerList {
  /** The latest to send a message first. `lastSeenAt` may be up to an hour behind. */
  callers: (CallerName & { lastSeenAt: string })[];
  /** Empty on the last page. A page before it may be short, or empty. */
  nextPageToken: string;
}

export interface TaskList {
  /** The latest to change its state first. */
  tasks: { id: string; contextId: string; state: WireState; createdAt: string; updatedAt: string }[];
  nextPageToken: string;
}

/** An error as it was thrown. */
export interface ErrorDetail {
  name: string;
  message: string;
  code?: string;
  stack?: string;
  cause?: ErrorDetail;
}

/** `agent` names the local sub-agent, and is absent for the served one. */
interface ByAgent {
  agent?: string;
}

interface InspectedModelCall extends ByAgent {
  endedAt: string;
  model: string;
  milliseconds: number;
  usage?: Usage;
  stopReason?: string;
  reply?: Json;
  error?: ErrorDetail;
}

export interface InspectedToolCall extends ByAgent {
  id: string;
  tool: string;
  input?: Json;
  /** Absent for a call that never ran. */
  startedAt?: string;
  endedAt?: string;
  outcome?: ToolOutcome;
  /** What the model was told. */
  result?: Json;
  error?: ErrorDetail;
}

export interface InspectedStep {
  name: string;
  kind: 'step' | 'ask' | 'sleep' | 'callback';
  /** The tool whose code made it. Absent for `execute`. */
  tool?: string;
  /** The name of the step that it is inside. */
  parent?: string;
  state: 'started' | 'succeeded' | 'failed';
  result?: Json;
  error?: Json;
}

export interface InspectedApproval extends ByAgent {
  id: string;
  tool: string;
  input?: Json;
  /** Absent where the caller decides. */
  approvedBy?: string;
  state: 'pending' | 'approved' | 'denied' | 'expired' | 'withdrawn';
  requestedAt: string;
  decidedAt?: string;
  decidedBy?: string;
  reason?: string;
}

export interface InspectedTry {
  /** The first message's turn is 1. */
  turn: number;
  startedAt: string;
  /** `interruption`: the run before it crashed, met an outage or moved to a fresh invocation. */
  after: 'message' | 'wait' | 'interruption';
}

/** The task as its caller sees it, and how it came to be so. Each list has the oldest first. */
export interface InspectedTask extends WireTask {
  caller: CallerName;
  createdAt: string;
  expiresAt: string;
  /** Set while it sleeps or waits: when that ends at the latest. */
  waitsUntil?: string;
  tries: InspectedTry[];
  modelCalls: InspectedModelCall[];
  toolCalls: InspectedToolCall[];
  steps: InspectedStep[];
  approvals: InspectedApproval[];
  /** What failed a turn, or a node of a graph. */
  errors: (ErrorDetail & ByAgent & { at: string })[];
  /** Why some of its steps or approvals are missing. */
  unreadable?: string;
}

export interface ErasureStatus {
  state: 'erasing' | 'complete';
  requestedAt: string;
  /** While erasing: when the sweep that ends it is due. Absent until everything has been deleted once. */
  sweepAt?: string;
  completedAt?: string;
  /** How many tasks it has deleted so far. */
  tasks: number;
}

export interface Redrive {
  /** About how many dead letters are on their way back. */
  messages: number;
}
