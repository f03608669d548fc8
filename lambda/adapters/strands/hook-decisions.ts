// Hooks run again on a rerun, and may then decide otherwise. A call that one had blocked would run behind the model's
// back, and the success of a retry would be forgotten. So both decisions are saved, and hold.
import {
  AfterToolCallEvent,
  AfterToolsEvent,
  type Agent,
  BeforeToolCallEvent,
  BeforeToolsEvent,
} from '@strands-agents/sdk';
import { currentTurn, type Turn } from 'a2a-cdk/runtime';
import { currentRun } from './run.ts';

type Decision = boolean | string | undefined;

const LAST = { order: Infinity };

export function keepHookDecisions(agent: Agent): void {
  /** How often each has ended in this run. A call can be retried, and some servers repeat their ids. */
  const counts = new WeakMap<Turn, Map<string, number>>();
  const isOwn = (event: { agent: unknown }): boolean =>
    event.agent === agent && currentRun() !== undefined && !currentTurn().signal.aborted;
  const countOf = (id: string): number => counts.get(currentTurn())?.get(id) ?? 0;
  const end = (id: string): void => {
    const turn = currentTurn();
    counts.set(turn, (counts.get(turn) ?? new Map<string, number>()).set(id, countOf(id) + 1));
  };
  const kept = async (what: string, id: string, decision: Decision): Promise<boolean | string> => {
    const { checkpoint } = currentTurn();
    const key = `strands:${what} ${id} ${countOf(id)}`;
    const earlier = checkpoint.get<Decision>(key);
    if (decision && !earlier) await checkpoint.set(key, decision);
    return earlier ?? decision ?? false;
  };

  agent.addHook(
    BeforeToolsEvent,
    async (event) => {
      const ids = event.message.content.flatMap((block) =>
        block.type === 'toolUseBlock' ? block.toolUseId : [],
      );
      if (isOwn(event)) event.cancel = await kept(`cancel all ${ids[0]}`, '', event.cancel);
    },
    LAST,
  );
  agent.addHook(AfterToolsEvent, (event) => (isOwn(event) ? end('') : undefined), LAST);
  agent.addHook(
    BeforeToolCallEvent,
    async (event) => {
      if (isOwn(event)) event.cancel = await kept('cancel', event.toolUse.toolUseId, event.cancel);
    },
    LAST,
  );
  agent.addHook(
    AfterToolCallEvent,
    async (event) => {
      if (!isOwn(event)) return;
      event.retry = Boolean(await kept('retry', event.toolUse.toolUseId, event.retry));
      end(event.toolUse.toolUseId);
    },
    LAST,
  );
}
