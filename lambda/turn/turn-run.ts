// What one run of one turn works with.
import type { Clock } from '../core/clock.ts';
import type { Artifact, Part } from '../core/content.ts';
import type { AgentAccess } from '../core/contracts/agent-access.ts';
import type { Behavior, Limits } from '../core/contracts/behavior.ts';
import type { Model } from '../core/contracts/model.ts';
import type { Tool } from '../core/contracts/tool.ts';
import type { CallerMessage, ReferencedTask, Turn } from '../core/contracts/turn.ts';
import type { Workspace } from '../core/contracts/workspace.ts';
import type { OutboundPolicy } from '../outbound/outbound.ts';
import type { Budget } from './budget.ts';
import type { Session } from './session/session.ts';
import type { TurnCheckpoint } from './session/session-data.ts';
import type { DurableCall } from './steps/durable-call.ts';
import type { JournalHost } from './steps/journal-host.ts';

export interface TurnRequest extends CallerMessage {
  /** The same on every run of this turn. */
  readonly id: string;
  readonly taskId: string;
  readonly contextKey: string;
  readonly referencedTasks: ReferencedTask[];
}

export interface ArtifactChunk {
  append: boolean;
  lastChunk: boolean;
  /** Names a chunk that a rerun may give again. It is dropped if its artifact has it already. */
  once?: string;
}

/** Where a turn's output goes. */
export interface TurnChannel {
  readonly signal: AbortSignal;
  /** False only where this turn is known never to have started. */
  readonly isRerun: boolean;
  /** Throws if another runner may have the turn by now. */
  assertOwner?(): void;
  /** Resolves once every other runner of the turn will collide. Nothing but a model call may come before. */
  fence?(): Promise<void> | undefined;
  /** Aborts the signal if the task has just been canceled. It never rejects. */
  lookForCancel?(): Promise<void> | undefined;
  text(text: string): void;
  /** Withdraws the text so far, in favour of this. */
  replaceText(text: string): void;
  progress(parts: Part[]): Promise<void>;
  artifact(artifact: Artifact, chunk: ArtifactChunk): Promise<void>;
  /** True when another step should be left to a fresh invocation. */
  timeIsShort(): boolean;
  /** True when work this long would be cut short here, and a fresh invocation has more room for it. */
  fitsBetterLater(ms: number): boolean;
  /** Tells the turn above, where that one would resume this, of saved work. */
  readonly onAdvance?: () => void;
  /** Whether the outcome should list the turn's tool calls. */
  readonly listsToolCalls?: boolean;
}

/** One context's agent: its behavior, and its own copies of the tools. */
export interface ContextAgent {
  readonly behavior: Behavior;
  readonly limits: Required<Limits>;
  readonly tools: Tool[];
  readonly model: Model;
  /** A set that cannot be loaded is left out of this turn and tried again on the next. */
  loadToolSets(turn: Turn): Promise<void>;
  /** Stops offering a tool that the model refuses, if it came from a set. The agent's own must be mended instead. */
  leaveOut(name: string, error: unknown): boolean;
}

/** One attempt at a turn, on one instance. */
export interface TurnRun {
  readonly request: TurnRequest;
  readonly channel: TurnChannel;
  /** The channel's signal, and also the turn's time limit, a failed save and the run's end. */
  readonly signal: AbortSignal;
  readonly instance: ContextAgent;
  readonly session: Session;
  readonly checkpoint: TurnCheckpoint;
  readonly budget: Budget;
  readonly clock: Clock;
  readonly outbound: OutboundPolicy;
  readonly host: JournalHost;
  readonly isRerun: boolean;
  /** Ends the run with this reason, whatever users' code does. */
  readonly stop: (reason: unknown) => void;
  /** Makes the part of a `turn` that needs the layers above this one. */
  readonly access: (call: DurableCall, turn: () => Turn) => AgentAccess;
  /** How many local agents are above this one. */
  readonly depth: number;
  /** Notes that work has been saved. Such a run costs no try if it is cut short. */
  readonly noteAdvance: () => void;
  /** Counts the characters that a model has streamed, and for which it has not reported its usage. */
  readonly noteUnreported: (characters: number) => void;
  /** Undefined where the server has none. Calling this marks the context as one that has a workspace. */
  readonly workspace: () => Workspace | undefined;
}
