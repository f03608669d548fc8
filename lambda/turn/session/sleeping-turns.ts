// A turn that waits leaves its place as the session's latest turn, and takes it again when it wakes.
import { TurnEnded, type Wait } from '../../core/errors.ts';
import type { TurnRun } from '../turn-run.ts';
import type { SessionData, SleepingTurn, TurnCheckpoint } from './session-data.ts';

/** The session holds their checkpoints, and every turn of the context reads it. */
const MAX_SLEEPING_TURNS = 1000;

/** Throws if the context has no room for it. */
export function setAside(
  { session: { data }, checkpoint, clock, host }: TurnRun,
  { until }: Wait,
  parentTaskId?: string,
): void {
  const now = clock.now();
  const others = data.sleeping ?? [];
  // That of a canceled task stays for its `onCancel`, and counts until its time has come.
  if (others.filter((turn) => turn.until > now).length >= MAX_SLEEPING_TURNS) {
    const text = `This context already has ${MAX_SLEEPING_TURNS} turns that sleep or wait. Use another context.`;
    throw new TurnEnded('failed', [{ text }]);
  }
  data.sleeping = [
    ...others,
    { ...checkpoint, savedAt: now, until, expiresAt: host.expiresAt, parentTaskId },
  ];
  delete data.turn;
}

export function sleepingTurn({ sleeping }: SessionData, id: string): SleepingTurn | undefined {
  return sleeping?.find((turn) => turn.id === id);
}

/** Removes the turn, if it is there, and those that have expired. `isLatest` says that no other has run since. */
export function takeUp(
  data: SessionData,
  id: string,
  now: number,
): { checkpoint: TurnCheckpoint; isLatest: boolean } | undefined {
  const found = sleepingTurn(data, id);
  const isLatest = !data.turn && data.sleeping?.at(-1) === found;
  data.sleeping = data.sleeping?.filter((turn) => turn !== found && turn.expiresAt > now);
  if (!data.sleeping?.length) delete data.sleeping;
  if (!found) return undefined;
  const { until: _until, expiresAt: _expiresAt, parentTaskId: _parent, ...checkpoint } = found;
  return { checkpoint, isLatest };
}
