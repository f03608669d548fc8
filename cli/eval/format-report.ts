// A report for a terminal or a CI log. An agent's words never start a line, where CI would take them for a command.
import { addUsage, type Usage } from '../../lambda/core/contracts/model.ts';
import { clip } from '../clip.ts';
import { columns, oneLine, printable } from '../terminal.ts';
import type { CaseReport, Report, Tally } from './report.ts';
import { quoted } from './run/expectations.ts';
import type { RunReport } from './run/run-case.ts';

const NAME_WIDTH = 60;
const PROBLEM_CHARACTERS = 2000;
const SHOWN_FOR_A_CASE = 3;

export function formatReport(report: Report): string {
  const rows = report.cases.map(rowOf);
  const table = columns([['Result', 'Passed', 'Tokens/run', 'Time/run', 'Case'], ...rows]);
  return [...report.cases.flatMap(problemsOf), table, summaryOf(report)].join('\n\n');
}

function rowOf(each: CaseReport): string[] {
  const { passed, failed, errors, runs, milliseconds } = each;
  const name = oneLine(each.name, NAME_WIDTH);
  if (runs.length === 0) return ['-', '-', '-', '-', name];
  const usage = addUsage(each.usage, each.downstreamUsage);
  return [
    errors > 0 ? 'ERROR' : failed > 0 ? 'FAIL' : 'pass',
    `${passed}/${runs.length}`,
    count((inputOf(usage) + usage.outputTokens) / runs.length),
    seconds(milliseconds / runs.length),
    name,
  ];
}

/** A block for each way in which the case went wrong, with one run as its example. */
function problemsOf({ name, runs }: CaseReport): string[] {
  const wrong = runs.filter(({ outcome }) => outcome !== 'passed');
  const groups = [
    ...Map.groupBy(wrong, ({ turns }) => JSON.stringify([turns.length, turns.at(-1)?.problems])).values(),
  ];
  const blocks = groups.slice(0, SHOWN_FOR_A_CASE).map((alike) => {
    const often = runs.length > 1 ? `, in ${alike.length} of ${runs.length} runs` : '';
    return blockOf(oneLine(name, 200), often, alike[0]!);
  });
  const more = groups.length - blocks.length;
  return more > 0 ? [...blocks, `  --json has ${more} more for this case.`] : blocks;
}

function blockOf(name: string, often: string, { outcome, turns }: RunReport): string {
  const { place, problems, text, cause, taskId } = turns.at(-1)!;
  const lines = [
    ...problems,
    ...(text === undefined ? [] : [`Text: ${quoted(text)}`]),
    ...(cause === undefined ? [] : [`Cause: ${cause}`]),
    `At ${place}${taskId ? `, in the task ${taskId}` : ''}`,
  ];
  const head = `${outcome === 'error' ? 'ERROR' : 'FAIL'} ${name}: turn ${turns.length}${often}`;
  return [head, ...lines.map(indented)].join('\n');
}

function indented(text: string): string {
  return `  ${printable(clip(text, PROBLEM_CHARACTERS)).replaceAll('\n', '\n  | ')}`;
}

function summaryOf(report: Report): string {
  const { passed, failed, errors, passRate, minPassRate, milliseconds } = report;
  const total = passed + failed + errors;
  const needed = minPassRate < 1 ? `, and ${Number((minPassRate * 100).toFixed(4))}% must` : '';
  // Rounded down, so that one failure in thousands does not show as 100%.
  const percent = Math.floor(passRate * 1000 + 1e-9) / 10;
  return [
    `${passed} of ${total} ${total === 1 ? 'run' : 'runs'} passed (${percent}%)${needed}. Time: ${seconds(milliseconds)}.`,
    ...(errors > 0 ? [`${errors} ended in an error, which fails the command at any pass rate.`] : []),
    tokensOf(report),
  ].join('\n');
}

function tokensOf({ usage, downstreamUsage, judgeUsage }: Tally): string {
  const said = (each: Usage): string => `${count(inputOf(each))} in, ${count(each.outputTokens)} out`;
  const ifAny = (label: string, each: Usage): string =>
    inputOf(each) + each.outputTokens > 0 ? ` ${label}: ${said(each)}.` : '';
  return `Tokens: ${said(usage)}.${ifAny('Agents that it called', downstreamUsage)}${ifAny('Judge', judgeUsage)}`;
}

const inputOf = ({ inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }: Usage): number =>
  inputTokens + cacheReadTokens + cacheWriteTokens;
const count = (value: number): string => Math.round(value).toLocaleString('en-US');
const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(2)} s`;
