import { type Command, InvalidArgumentError } from 'commander';
import { parseJson } from '../../lambda/client/loose-json.ts';
import { isObject } from '../../lambda/core/json-shape.ts';
import { identifier, repeated, wholeNumber } from '../arguments.ts';
import { addAgentOptions } from '../dev/agent-options.ts';
import { withTargetOptions } from '../remote/commands.ts';
import { MAX_REPEAT } from './cases/case.ts';
import type { EvalFlags } from './flags.ts';

const TURN_SECONDS = 120;
const MAX_CONCURRENCY = 64;

export function addEvalCommand(program: Command, defaultEntry?: string): void {
  const command = program
    .command('eval')
    .description('run a file of conversations against an agent, and check each answer')
    .argument('<cases>', 'a YAML or JSON file of cases, or a folder of them', identifier)
    .argument(
      '[entry-or-url...]',
      "the agent's file and those that it calls, or its URL (default: as for dev)",
    )
    .option(
      '--filter <text>',
      'only the cases whose name contains this (repeatable)',
      (text, earlier?: string[]) => repeated(identifier(text), earlier),
    )
    .option(
      '--repeat <count>',
      'runs of each case that has no repeat of its own',
      wholeNumber(1, MAX_REPEAT),
      1,
    )
    .option(
      '--min-pass-rate <percent>',
      'the share of all runs that must pass, such as 90% (default: 100%)',
      share,
    )
    .option('--concurrency <count>', 'the most runs at a time', wholeNumber(1, MAX_CONCURRENCY), 4)
    .option(
      '--judge-model <id>',
      "the Bedrock model that judges (default: that of --model-url, else Bedrock's default)",
      identifier,
    )
    .option('--on-behalf-of <id>', "act for this end user, as one of the agent's delegates", identifier);
  withTargetOptions(command).optionsGroup('Serving an entry:');
  addAgentOptions(command)
    .option('--caller <id>', 'the caller that the agent sees (default: anonymous)', identifier)
    .option('--claims <json>', 'that caller\'s claims, such as {"role":"manager"}', claims);

  // Other commands wait an hour for their one result.
  const timeout = command.options.find(({ long }) => long === '--timeout')!.default(TURN_SECONDS);
  timeout.description = 'how long each turn may take';
  command.setOptionValueWithSource('timeout', TURN_SECONDS, 'default');

  command.action(async (cases: string, targets: string[], flags: EvalFlags) => {
    const given =
      targets.length === 0 && flags.stack === undefined && defaultEntry ? [defaultEntry] : targets;
    process.exitCode = await (await import('./eval.ts')).evaluate(cases, given, flags);
  });
}

/** From 0 to 1. */
function share(text: string): number {
  const [, digits, sign] = /^\s*(\d*\.?\d+)\s*(%?)\s*$/.exec(text) ?? [];
  const percent = Number(digits);
  if (!(percent <= 100)) throw new InvalidArgumentError('Give a percentage from 0 to 100, such as 90%.');
  // Taken for 0.9%, a threshold of 0.9 would let almost anything pass.
  if (!sign && percent > 0 && percent <= 1)
    throw new InvalidArgumentError(`Give a percentage: ${Number(`${digits}e2`)}% or ${digits}%.`);
  return Number(`${digits}e-2`);
}

function claims(text: string): object {
  const given = parseJson(text);
  if (isObject(given)) return given;
  throw new InvalidArgumentError('Give a JSON object, in quotes: \'{"role":"manager"}\'');
}
