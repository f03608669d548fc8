// A case as it runs: its files read, its patterns compiled and its checks loaded.
import type { Metadata, Part } from '../../../lambda/core/content.ts';
import type { AgentResult } from '../../../lambda/core/contracts/invokable.ts';
import type { ResultState } from '../../../lambda/core/task-state.ts';

export const MAX_REPEAT = 1000;
export const MAX_TIMEOUT_SECONDS = 86_400;

export interface Check {
  /** As the file names it. */
  name: string;
  run: (result: AgentResult) => unknown;
}

export interface ExpectedTool {
  name: string;
  input?: Metadata;
  outcome?: 'succeeded' | 'failed';
}

export interface Expectation {
  state: ResultState;
  text?: string;
  contains?: string[];
  notContains?: string[];
  matches?: RegExp[];
  tools?: ExpectedTool[];
  notTools?: string[];
  check?: Check[];
  judge?: string[];
}

/** It has either `send` or `approve`. */
export interface CaseTurn {
  send?: Part[];
  approve?: boolean | (boolean | null)[];
  newTask?: boolean;
  expect: Expectation;
  /** As `file:line:column`. */
  place: string;
}

export interface Case {
  name: string;
  repeat?: number;
  timeout?: number;
  turns: CaseTurn[];
  /** As `file:line:column`. */
  place: string;
}
