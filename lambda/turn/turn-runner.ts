import type { Clock } from '../core/clock.ts';
import type { SessionStore } from '../core/contracts/session-store.ts';
import type { AgentContext } from '../core/contracts/tool.ts';
import type { Workspaces } from '../core/contracts/workspace.ts';
import type { OutboundPolicy } from '../outbound/outbound.ts';
import type { Outcome } from './session/session-data.ts';
import type { JournalHost, WarmContexts } from './steps/journal-host.ts';
import type { TurnChannel, TurnRequest, TurnRun } from './turn-run.ts';

/** Where a turn's state lives. */
export interface TurnEnvironment {
  sessions: SessionStore;
  workspaces: Workspaces | undefined;
  retentionMs: number;
  outbound: OutboundPolicy;
  clock: Clock;
  /** Set only for a server with operators. */
  warm?: WarmContexts;
  /** For an agent inside another's turn: that run, and a key for its own session. */
  nested?: { parent: TurnRun; sessionKey: string };
}

/** A cancel that did not reach another agent, and still may. */
export interface UnheardCancel {
  calls: string[];
  error: unknown;
  /** Every such agent answered, and only has no task listed for the message. */
  isUnlisted: boolean;
}

/** A turn whose session has been read. Nothing is written until `run`. */
export interface OpenTurn {
  /** The text of the steps that an earlier runner finished. */
  readonly savedAnswer: string;
  /** The turn has not begun, and nothing with an effect comes before its first model call. */
  readonly startsWithModel?: boolean;
  /** The turn that paused, if its calls go on from their journals in this one. */
  readonly continues?: string;
  /** Rejects with `TurnWaits` once the turn has been set aside to wait. */
  run(channel: TurnChannel, host: JournalHost): Promise<Outcome>;
  /** What the turn has used so far: as it was saved, and since. */
  spent(): Pick<Outcome, 'usage' | 'downstream'>;
  /** An estimate of the tokens that model calls streamed in this run before they were cut off. */
  unreportedTokens(): number;
  /** Whether the run has saved work that the next need not do again. */
  hasAdvanced(): boolean;
  /** Tells the calls that the task left running or paused that it was canceled. */
  passCancelOn(onlyCalls?: string[]): Promise<UnheardCancel | undefined>;
  /** Call it whether or not the turn ran. A second call does nothing. */
  release(): Promise<void>;
}

/** How the task protocol, and `invoke`, reach an agent. */
export interface TurnRunner {
  /** The start-up check. */
  check(): Promise<void>;
  /** Rejects only with `StoreUnavailable`. Any other failure becomes the turn's outcome. */
  open(request: TurnRequest, environment: TurnEnvironment): Promise<OpenTurn>;
  /** The agent's own session stores that may hold this context. Without one, only what needs no factory. */
  sessionStores(context: AgentContext | undefined): Promise<SessionStore[]>;
  /** Runs the cleanup of every idle context and every tool. */
  close(): Promise<void>;
}
