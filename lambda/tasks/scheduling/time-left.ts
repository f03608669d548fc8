// When a turn should leave its invocation for a fresh one, and when a response must end.
import type { TaskEngine } from './task-engine.ts';

/** A step is not begun with less time than this, which is above the default limit of a tool call. */
const STEP_RESERVE_MS = 330_000;
/** For tools to stop and the lease to be released. */
const LEAVE_RESERVE_MS = 8000;
/** With this much of Lambda's 900 seconds left, another invocation would gain little. */
const NEARLY_FRESH_MS = 870_000;

export interface TimeLeft {
  /** From now until the turn is interrupted. */
  readonly workMs: number;
  readonly timeIsShort: () => boolean;
  readonly fitsBetterLater: (ms: number) => boolean;
}

export function timeLeftUntil(deadline: number, { clock, closing }: TaskEngine): TimeLeft {
  const atStart = deadline - clock.now();
  const workMs = atStart - Math.min(LEAVE_RESERVE_MS, atStart / 4);
  const interruptedAt = clock.now() + workMs;
  return {
    workMs,
    timeIsShort: () => closing.aborted || deadline - clock.now() < Math.min(STEP_RESERVE_MS, atStart / 2),
    fitsBetterLater(ms) {
      const left = interruptedAt - clock.now();
      // A turn may have begun late in its invocation, so a call of unusual length is worth a move in any case.
      return ms > left && (ms <= workMs || (ms > STEP_RESERVE_MS && left < NEARLY_FRESH_MS));
    },
  };
}
