import type { Command } from 'commander';
import { identifier } from '../arguments.ts';
import type { InitFlags } from './init.ts';

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description('write a small project: an agent, its stack, a test and a case for eval')
    .argument('[folder]', 'where to write it', identifier, '.')
    .option(
      '--from <source>',
      'the git URL or tarball to install a2a-cdk from (default: a copy of this one)',
      identifier,
    )
    .option('--json', 'print the folder and its new files as JSON')
    .action(async (folder: string, flags: InitFlags) => (await import('./init.ts')).init(folder, flags));
}
