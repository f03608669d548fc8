// What `--json` prints. Scripts read it, so a field may be added, and never changed.
import { addUsage, type Usage } from '../../lambda/core/contracts/model.ts';
import type { Case } from './cases/case.ts';
import type { Outcome, RunReport, Spent } from './run/run-case.ts';

export interface Tally extends Required<Spent> {
  passed: number;
  failed: number;
  errors: number;
  /** From 0 to 1, and 0 if nothing ran. */
  passRate: number;
}

export interface CaseReport extends Tally {
  name: string;
  place: string;
  /** The sum of its runs'. */
  milliseconds: number;
  runs: RunReport[];
}

export interface Report extends Tally {
  /** Whether the exit code is 0. */
  ok: boolean;
  interrupted: boolean;
  minPassRate: number;
  /** By the clock, from the first run to the last. */
  milliseconds: number;
  cases: CaseReport[];
}

export function reportOf(
  runs: Map<Case, RunReport[]>,
  facts: Pick<Report, 'interrupted' | 'minPassRate' | 'milliseconds'>,
): Report {
  const total = tallyOf([...runs.values()].flat());
  const cases = [...runs].map(([{ name, place }, own]) => ({
    name,
    place,
    ...tallyOf(own),
    milliseconds: own.reduce((sum, run) => sum + run.milliseconds, 0),
    runs: own,
  }));
  // An error says nothing of the agent, so no threshold allows for one.
  const ok = !facts.interrupted && total.errors === 0 && total.passRate >= facts.minPassRate;
  return { ok, ...facts, ...total, cases };
}

function tallyOf(runs: RunReport[]): Tally {
  const count = (outcome: Outcome): number => runs.filter((run) => run.outcome === outcome).length;
  const sum = (kind: keyof Spent): Usage =>
    runs.flatMap((run) => run[kind] ?? []).reduce(addUsage, { inputTokens: 0, outputTokens: 0 });
  return {
    passed: count('passed'),
    failed: count('failed'),
    errors: count('error'),
    passRate: count('passed') / Math.max(runs.length, 1),
    usage: sum('usage'),
    downstreamUsage: sum('downstreamUsage'),
    judgeUsage: sum('judgeUsage'),
  };
}
