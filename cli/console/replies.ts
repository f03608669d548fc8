// What the console's own routes answer. Only `dev` has them.
import type { Json } from '../../lambda/core/content.ts';
import type { InspectedTask } from '../../lambda/core/operators/replies.ts';
import type { ResultState } from '../../lambda/core/task-state.ts';
import type { FinishedSpan } from '../../lambda/telemetry/finished-span.ts';

/** An error as it was thrown. */
export interface Fault {
  name: string;
  message: string;
  fix?: string;
  /** Where in the user's code. */
  frames: string[];
  /** What lay behind it, the nearest first. */
  causes: string[];
}

/** A warning or an error that the runtime logged. */
export interface Problem {
  agent: string;
  isError: boolean;
  message: string;
  fault?: Fault;
  times: number;
  /** When it last came. */
  at: number;
}

export interface LoadStatus {
  /** How often the agent has loaded, and when last. */
  count: number;
  at: number;
  /** Why its latest code is not being served. */
  error?: string;
}

export interface AgentStatus {
  name: string;
  /** Of its URL. */
  path: string;
  hasApprovers: boolean;
  load: LoadStatus;
}

export interface Status {
  caller: string;
  agents: AgentStatus[];
  /** The latest error in a request of this caller that came before any turn. */
  requestProblem?: Problem;
}

export interface TaskLabel {
  id: string;
  askedAt: number;
  title: string;
}

export interface OpenWait {
  agent: string;
  kind: 'sleep' | 'callback' | 'approval';
  /** For an approval, what waits for whom. */
  name: string;
  until: number;
  /** A sleep's key, the path of a callback's address, or an approval's id. */
  target: string;
}

/** Of a task, and of the tasks that it gave the other agents. */
export interface Insights {
  problems: Problem[];
  waits: OpenWait[];
  /** When `dev` started. It knows of no problem or tool call before that. */
  recordedSince: string;
}

export interface SpanDetails {
  input?: Json;
  result?: Json;
  fault?: Fault;
}

export interface ShownSpan extends FinishedSpan {
  isRunning: boolean;
  /** The start of each of its details. */
  preview: { input?: string; result?: string; fault?: string };
}

/** The spans of one request, and of those that it made to the other agents. */
export interface Trace {
  /** Its first span's. */
  id: string;
  traceId: string;
  spans: ShownSpan[];
  /** Spans left out because the trace grew too long. */
  dropped: number;
}

/** As much of what an operator gets as an evaluation needs. */
export interface Inspection
  extends Pick<InspectedTask, 'tries' | 'toolCalls'>, Pick<Insights, 'recordedSince'> {
  /** Where each turn first left its caller. */
  states: ResultState[];
  errors: Fault[];
}
