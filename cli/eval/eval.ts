import { unlessAborted } from '../../lambda/client/transport/retry.ts';
import { bedrock } from '../../lambda/models/bedrock/bedrock-model.ts';
import { useAwsFlags } from '../aws.ts';
import { environmentWith } from '../dev/environment.ts';
import { standInOf } from '../dev/flags.ts';
import { EXIT, usageError } from '../exit.ts';
import { notingLimits } from '../remote/limits.ts';
import { untilInterrupted } from '../remote/session.ts';
import { Terminal } from '../terminal.ts';
import { visibleJson } from '../visible.ts';
import type { Case } from './cases/case.ts';
import { loadCases } from './cases/load-cases.ts';
import { type EvalFlags, type Target, targetOf } from './flags.ts';
import { formatReport } from './format-report.ts';
import { type Report, reportOf } from './report.ts';
import { runAll } from './run/run-all.ts';
import { withTarget } from './target.ts';
import { exitOnceWritten, hostingUserCode } from './user-code.ts';

export async function evaluate(path: string, given: string[], flags: EvalFlags): Promise<number> {
  const target = targetOf(given, flags);
  const terminal = new Terminal();
  // CI cancels a job with one of these.
  const interruptToo = (): boolean => process.emit('SIGINT', 'SIGINT');
  process.on('SIGTERM', interruptToo).on('SIGHUP', interruptToo);
  try {
    const report = await hostingUserCode(() =>
      untilInterrupted('Interrupted.', (interrupt) => run(path, target, flags, terminal, interrupt)),
    );
    terminal.line(flags.json ? visibleJson(report) : formatReport(report));
    if (!report.interrupted) return report.ok ? EXIT.ok : EXIT.failed;
    terminal.note(
      'Interrupted. The agent was asked to cancel its tasks, and only finished runs are counted.',
    );
    return EXIT.interrupted;
  } finally {
    process.off('SIGTERM', interruptToo).off('SIGHUP', interruptToo);
    exitOnceWritten();
  }
}

async function run(
  path: string,
  target: Target,
  flags: EvalFlags,
  terminal: Terminal,
  interrupt: AbortSignal,
): Promise<Report> {
  useAwsFlags(flags);
  // The checks and the judge see the entry's .env too.
  if (target.kind === 'entry') environmentWith({})();
  const standIn = await standInOf(flags);
  const judgeModel = flags.judgeModel ? bedrock({ modelId: flags.judgeModel }) : (standIn ?? bedrock());
  const all = await terminal.waitingFor('Reading the cases', () => unlessAborted(loadCases(path), interrupt));
  const cases = filtered(all, flags.filter);

  return withTarget(target, flags, terminal, interrupt, async (reached) => {
    const settings = { ...reached, judgeModel, timeout: flags.timeout, interrupt };
    const startedAt = performance.now();
    const runs = await notingLimits(terminal, () => runAll(cases, flags, settings, terminal));
    return reportOf(runs, {
      interrupted: interrupt.aborted,
      minPassRate: flags.minPassRate ?? 1,
      milliseconds: Math.round(performance.now() - startedAt),
    });
  });
}

/** A filter that finds nothing is refused even beside others, since a renamed case would drop out of CI unseen. */
function filtered(cases: Case[], filters: string[] | undefined): Case[] {
  if (!filters) return cases;
  const folded = (text: string): string => text.normalize().toLowerCase();
  const finds = (filter: string, { name }: Case): boolean => folded(name).includes(folded(filter));
  const idle = filters.find((filter) => !cases.some((each) => finds(filter, each)));
  if (idle !== undefined)
    throw usageError(
      `No case has ${visibleJson(idle)} in its name. --filter takes plain text, and not a pattern.`,
    );
  return cases.filter((each) => filters.some((filter) => finds(filter, each)));
}
