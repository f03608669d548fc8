import { AsyncLocalStorage } from 'node:async_hooks';
import type { Turn } from '../core/contracts/turn.ts';
import { misuse } from '../core/errors.ts';

const turns = new AsyncLocalStorage<Turn>();

export function withTurn<Result>(turn: Turn, work: () => Result): Result {
  return turns.run(turn, work);
}

/** The turn of the running tool, hook or `execute`, for code that is not handed it, such as a framework's tool. */
export function currentTurn(): Turn {
  const turn = turns.getStore();
  if (turn) return turn;
  throw misuse(
    new Error('currentTurn() was called outside a turn. Call it inside a tool, a hook or execute.'),
  );
}
