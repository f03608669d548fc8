import type { AwaitedApproval } from './access/awaited-approvals.ts';
import type { Part } from './content.ts';
import type { ResultState } from './task-state.ts';

/**
 * - `canceled`: the caller canceled the task.
 * - `timeout`: a budget ran out.
 * - `interrupted`: this runner must stop, and another will resume the turn.
 * - `handover`: the same, between two steps, so that no work was cut short.
 * - `waiting`: the turn sleeps or waits for a callback, and runs again once that is over.
 */
type StopKind = 'canceled' | 'timeout' | 'interrupted' | 'handover' | 'waiting';

/** The reason of an aborted `turn.signal`. */
export class TurnStopped extends Error {
  override readonly name = 'TurnStopped';
  readonly kind: StopKind;

  constructor(kind: StopKind, message = `The turn was stopped (${kind}).`) {
    super(message);
    this.kind = kind;
  }
}

/** The process must stop in the middle of a step. */
export class ProcessEnding extends TurnStopped {
  constructor() {
    super('interrupted', 'This process is about to stop.');
  }
}

/** It must because of the invocation's time limit, and not a shutdown. */
export class OutOfTime extends ProcessEnding {}

/** A wait is over at its time, or once any of its callbacks has been posted to. */
export interface Wait {
  until: number;
  /** Their keys, which are not their secrets. */
  callbacks: string[];
  /** Those of them that are approvals, which the task's caller is told of. */
  approvals?: AwaitedApproval[];
}

export function firstOf(waits: Wait[]): Wait {
  const approvals = new Map(waits.flatMap((wait) => wait.approvals ?? []).map((each) => [each.id, each]));
  return {
    until: Math.min(...waits.map(({ until }) => until)),
    callbacks: [...new Set(waits.flatMap(({ callbacks }) => callbacks))],
    ...(approvals.size > 0 && { approvals: [...approvals.values()] }),
  };
}

export class TurnWaits extends TurnStopped {
  readonly wait: Wait;

  constructor(wait: Wait) {
    super('waiting', 'The turn now waits, and will run again. Let this error pass.');
    this.wait = wait;
  }
}

/** Thrown to pause or end a task on purpose. Its parts are shown to the caller. */
export class TurnEnded extends Error {
  override readonly name = 'TurnEnded';
  readonly state: Exclude<ResultState, 'completed' | 'canceled'>;
  readonly parts: Part[];

  constructor(state: TurnEnded['state'], parts: Part[]) {
    super(`The task is now ${state}. Let this error pass: it is how a turn ends early.`);
    this.state = state;
    this.parts = parts;
  }
}

/** A store was throttled, unreachable or refused us. Nothing is known about the data, and a retry may help. */
export class StoreUnavailable extends Error {
  override readonly name = 'StoreUnavailable';
}

/** Keeps an outage from looking like anything else, whoever wrote the store. */
export async function fromStore<Result>(action: string, call: () => Promise<Result>): Promise<Result> {
  try {
    return await call();
  } catch (cause) {
    throw new StoreUnavailable(`Could not ${action}.`, { cause });
  }
}

/** Code that catches a tool's or a node's failures must rethrow these. */
export function isControlFlow(error: unknown): boolean {
  return error instanceof TurnEnded || error instanceof TurnStopped || error instanceof StoreUnavailable;
}

export function isHandover(error: unknown): boolean {
  return error instanceof TurnStopped && error.kind === 'handover';
}

/** Whether another instance will take up a turn that stopped for this reason, and so needs its remote tasks alive. */
export function willResume(reason: unknown): boolean {
  const handedOn = reason instanceof TurnStopped && reason.kind !== 'canceled' && reason.kind !== 'timeout';
  return handedOn || reason instanceof StoreUnavailable;
}

export function isPause(error: unknown): error is TurnEnded {
  return error instanceof TurnEnded && (error.state === 'input-required' || error.state === 'auth-required');
}

/**
 * Whether this was thrown to stop code that will run again: for a pause, a wait or a move to another instance. It
 * is no failure, so rethrow it, and undo nothing.
 */
export function isSuspension(error: unknown): boolean {
  return isPause(error) || willResume(error);
}

/** For an error about users' code or setup. The log drops a message, which could quote a caller, and keeps a `fix`. */
export function misuse<Thrown extends Error>(error: Thrown): Thrown {
  return Object.assign(error, { fix: error.message });
}
