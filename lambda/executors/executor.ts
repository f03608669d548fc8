import type { AgentContext } from '../core/contracts/tool.ts';
import type { Call, Outcome } from '../turn/session/session-data.ts';
import type { TurnRun } from '../turn/turn-run.ts';

/** What the task was waiting for, which the turn's message answers. */
export interface PausedWork {
  /** The calls that paused. Undefined if none did. */
  calls: Call[] | undefined;
  /** They asked for credentials, so no model may see the message. */
  isSecret: boolean;
}

/** What can run a turn: the model loop, an agent's `execute`, or a graph. */
export interface Executor {
  /** A new task's first step is a model call, after which the executor awaits its channel's `fence`. */
  readonly callsModelFirst?: boolean;
  /** Takes the caller's message into the session. A turn that resumes from its checkpoint skips this. */
  begin(run: TurnRun, paused: PausedWork): Promise<void> | void;
  /** For a turn that has waited while others used the session. */
  rejoin?(run: TurnRun): void;
  /** Works on from the checkpoint. After a crash or a hand-over it is called again, on any instance. */
  run(run: TurnRun): Promise<Outcome>;
  /** Called, at least once, for each call that was running or paused when its task was canceled. */
  cancel(call: Call, context: AgentContext): Promise<void> | void;
}
