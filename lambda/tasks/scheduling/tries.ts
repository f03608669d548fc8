// A try is counted before the run, since a crash can record nothing. A runner that lives to know better gives it back.
import { sleep } from '../../core/clock.ts';
import { fromStore } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import { MAX_LATER_OUTAGES, MAX_OUTAGES, MAX_TRIES, MAX_TURN_AGE_MS } from '../limits.ts';
import type { Invocation } from '../operations.ts';
import { findTurn, type WaitingTurn } from './context-locks.ts';
import type { TaskEngine } from './task-engine.ts';

/** Why a run was not the turn's fault. */
export interface Excuse {
  /** The count that it adds to instead, if an outage cut it short. */
  counts?: 'outages' | 'laterOutages';
}

const EXCUSE_FORMAT = recordFormat<Excuse>('excuse', { readers: { 1: asStored } });

/** Who holds, or held, a context's lease. */
export interface Holder {
  context: string;
  owner: string;
}

const excuseKey = ({ context, owner }: Holder): string => `${context}/${keyOf('excuse', owner)}`;

export function countTry(turn: WaitingTurn, owner: string): void {
  turn.tries++;
  turn.triedBy = [...(turn.triedBy ?? []), owner];
}

export function giveTryBack(turn: WaitingTurn, owner: string, { counts }: Excuse): void {
  if (!turn.triedBy?.includes(owner)) return;
  turn.triedBy = turn.triedBy.filter((other) => other !== owner);
  turn.tries--;
  if (counts) turn[counts] = (turn[counts] ?? 0) + 1;
}

/** For a runner that cannot reach the lock. If the file store is down too, it keeps at it until it has to stop. */
export async function fileExcuse(
  { backend, clock, closing, leaseMs }: TaskEngine,
  holder: Holder,
  excuse: Excuse,
  { deadline = Infinity }: Invocation,
): Promise<void> {
  const pauseMs = leaseMs / 10;
  for (;;) {
    try {
      return await backend.files.put(excuseKey(holder), Buffer.from(EXCUSE_FORMAT.write(excuse)));
    } catch (error) {
      if (closing.aborted || deadline - clock.now() < 2 * pauseMs) throw error;
      await sleep(clock, pauseMs, closing);
    }
  }
}

async function withFiledExcuses(
  engine: TaskEngine,
  context: string,
  turn: WaitingTurn,
): Promise<WaitingTurn> {
  const excuses = new Map<string, Excuse>();
  for (const owner of turn.triedBy ?? []) {
    const filed = await fromStore('read an excuse', () =>
      engine.backend.files.get(excuseKey({ context, owner })),
    );
    if (filed) excuses.set(owner, EXCUSE_FORMAT.read(filed));
  }
  const lock = await engine.locks.change(context, await engine.locks.read(context), (draft) => {
    const listed = findTurn(draft, turn);
    for (const [owner, excuse] of excuses) if (listed) giveTryBack(listed, owner, excuse);
  });
  return findTurn(lock, turn) ?? turn;
}

/** Why the turn must fail instead of running, if it must. */
export async function reasonToGiveUp(
  engine: TaskEngine,
  context: string,
  turn: WaitingTurn,
  readyAt: number,
  { deadline = Infinity }: Invocation,
): Promise<string | undefined> {
  const { clock, leaseMs } = engine;
  if (clock.now() - readyAt > MAX_TURN_AGE_MS)
    return 'The turn did not finish within 24 hours of its message or its last wait.';
  if (turn.tries > MAX_TRIES) turn = await withFiledExcuses(engine, context, turn);
  if (turn.tries > MAX_TRIES) {
    // The stores may have come back just now, with the last runner still about to file its excuse.
    await sleep(clock, Math.min(leaseMs / 6, (deadline - clock.now()) / 4), engine.closed);
    turn = await withFiledExcuses(engine, context, turn);
  }
  if (turn.tries > MAX_TRIES)
    return `The turn was cut short ${MAX_TRIES} times, by a crash or by a step longer than the server's time limit.`;
  if ((turn.outages ?? 0) >= MAX_OUTAGES || (turn.laterOutages ?? 0) >= MAX_LATER_OUTAGES)
    return "The agent's storage kept failing while the turn ran.";
  return undefined;
}
