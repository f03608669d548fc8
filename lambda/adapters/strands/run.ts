// Models, and agents that serve as tools, can be shared by turns. What is added to them finds its turn here.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Agent } from '@strands-agents/sdk';
import type { Bridge } from '../shared/bridge.ts';
import type { AppState } from './app-state.ts';

/** One run of the user's agent. */
export interface Run {
  bridge: Bridge;
  agent: Agent;
  state: AppState;
  /** The text of each of the agent's replies that has streamed to the caller. */
  written: string[];
  /** Strands can go on in the background, as when it extracts memories. */
  hasEnded: boolean;
}

const runs = new AsyncLocalStorage<Run | undefined>();

export function withRun<Result>(run: Run | undefined, work: () => Result): Result {
  return runs.run(run, work);
}

/** Undefined where Strands is used outside `fromStrands`. */
export function currentRun(): Run | undefined {
  const run = runs.getStore();
  return run?.hasEnded ? undefined : run;
}
