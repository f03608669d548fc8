import type { Command } from 'commander';
import { identifier } from '../arguments.ts';
import { withTargetOptions } from '../remote/commands.ts';
import type { DoctorFlags } from './doctor.ts';

export function addDoctorCommand(program: Command): void {
  withTargetOptions(
    program
      .command('doctor')
      .description('check an AWS account before a deploy; with a URL or --stack, test a running agent')
      .argument('[url]', 'the agent to test')
      .option(
        '--model <id>',
        'the Bedrock model to try (default: the one that agents use by default)',
        identifier,
      )
      .option('--no-model', 'make no billed call, and only ask Bedrock about the default model')
      .option(
        '--no-sandbox',
        'with --stack, start no MicroVM to test a Linux sandbox, which costs about 3 cents',
      )
      .option('--qualifier <name>', 'the CDK bootstrap qualifier', identifier, 'hnb659fds')
      .option('--message <text>', 'a request that keeps the agent busy for a few seconds', identifier),
  ).action(async (url: string | undefined, flags: DoctorFlags) => {
    process.exitCode = await (await import('./doctor.ts')).doctor(url, flags);
  });
}
