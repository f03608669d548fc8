import { oneLine, type Terminal } from '../../terminal.ts';
import type { Case } from '../cases/case.ts';
import { runCase, type RunReport, type RunSettings } from './run-case.ts';

interface Pace {
  /** For a case that has none of its own. */
  repeat: number;
  concurrency: number;
}

/** Each case's finished runs. After an interrupt, those are all that there are. */
export async function runAll(
  cases: Case[],
  { repeat, concurrency }: Pace,
  settings: RunSettings,
  terminal: Terminal,
): Promise<Map<Case, RunReport[]>> {
  const runs = new Map(cases.map((each): [Case, RunReport[]] => [each, []]));
  const planned = cases.flatMap((each) => Array.from({ length: each.repeat ?? repeat }, () => each));
  const queue = planned.values();
  let done = 0;
  async function work(): Promise<void> {
    for (const each of queue) {
      if (settings.interrupt.aborted) return;
      try {
        const run = await runCase(each, settings);
        runs.get(each)!.push(run);
        terminal.note(`[${++done}/${planned.length}] ${run.outcome.padEnd(6)} ${oneLine(each.name, 100)}`);
      } catch (error) {
        if (!settings.interrupt.aborted) throw error;
      }
    }
  }
  await terminal.waitingFor('Running the cases', () =>
    Promise.all(Array.from({ length: concurrency }, work)),
  );
  return runs;
}
