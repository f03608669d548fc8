import type { InspectedTask, InspectedToolCall } from '../lambda/core/operators/replies.ts';

/** The calls that began to run in a task's turn, the first turn being 1. One that was declined or refused never began. */
export function toolCallsOfTurn(
  { tries, toolCalls }: Pick<InspectedTask, 'tries' | 'toolCalls'>,
  turn: number,
): InspectedToolCall[] {
  const turnAt = (time: string): number | undefined =>
    tries.findLast(({ startedAt }) => startedAt <= time)?.turn;
  return toolCalls.filter(({ startedAt }) => startedAt !== undefined && turnAt(startedAt) === turn);
}

/** Whether they are all known. `dev` forgets tool calls when it stops, and says since when it has run. */
export function isTurnRecorded(
  { tries, recordedSince = '' }: Pick<InspectedTask, 'tries'> & { recordedSince?: string },
  turn: number,
): boolean {
  return tries.every((each) => each.turn !== turn || each.startedAt >= recordedSince);
}
