import { Agent, Graph, Swarm } from '@strands-agents/sdk';
import { setupError } from '../shared/warn.ts';
import { internalsOf } from './internals.ts';

export const USAGE = 'as in fromStrands(() => new Agent({ model, tools }))';

const used = new WeakSet<Agent>();

/** What keeps an agent's calls from being journaled, as the user has set it. */
export function obstacleIn(agent: Agent): string | undefined {
  const { _backgroundTasks, _checkpointing } = internalsOf(agent);
  if (agent.sessionManager) return 'a sessionManager';
  if (agent.model.stateful) return 'a stateful model';
  if (_backgroundTasks) return 'backgroundTasks';
  return _checkpointing ? 'checkpointing' : undefined;
}

/** Throws, and says what to give instead, unless this is a new agent that can be journaled. */
export function checkedAgent(given: unknown): Agent {
  if (given instanceof Graph || given instanceof Swarm) {
    throw setupError(
      `fromStrands cannot journal a ${given instanceof Graph ? 'Graph' : 'Swarm'}. ` +
        "Give one Agent the others as tools, or join them with the kit's GraphBuilder.",
    );
  }
  if (!(given instanceof Agent)) {
    throw setupError(
      'addMiddleware' in Object(given)
        ? 'fromStrands got an Agent from a second copy of @strands-agents/sdk, which it cannot journal. Run `npm dedupe`, so that there is one copy.'
        : `The function of fromStrands must return a Strands Agent, ${USAGE}.`,
    );
  }
  if (used.has(given)) {
    throw setupError(
      `The function of fromStrands returned the same Agent twice, which would mix callers' conversations. Build a new one each time, ${USAGE}.`,
    );
  }
  const obstacle = obstacleIn(given);
  if (obstacle) {
    throw setupError(
      `fromStrands cannot journal an Agent with ${obstacle}. Remove that: the kit keeps each context's history and appState, and resumes its turns.`,
    );
  }
  used.add(given);
  return given;
}
