import { Command, CommanderError } from 'commander';
import { addAdminCommands } from './admin/command.ts';
import { addApprovalCommands } from './approvals/command.ts';
import { addDevCommand } from './dev/command.ts';
import { addDoctorCommand } from './doctor/command.ts';
import { addEvalCommand } from './eval/command.ts';
import { CliError, EXIT, messageOf } from './exit.ts';
import { addInitCommand } from './init/command.ts';
import { ownManifest } from './own-package.ts';
import { addRemoteCommands } from './remote/commands.ts';
import { printable } from './terminal.ts';

/** Runs one command line and sets the exit code. A command's code is loaded only when it runs. */
export async function run(args: string[], defaultEntry?: string): Promise<void> {
  const program = new Command('a2a-cdk')
    .description('Build, run, call and check A2A agents.')
    .version(ownManifest().version)
    .showHelpAfterError('Add --help to see how.')
    .exitOverride();
  addInitCommand(program);
  addDevCommand(program, defaultEntry);
  addEvalCommand(program, defaultEntry);
  addRemoteCommands(program);
  addApprovalCommands(program);
  addAdminCommands(program);
  addDoctorCommand(program);

  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
      return;
    }
    console.error(`error: ${printable(messageOf(error))}`);
    process.exitCode = error instanceof CliError ? error.exitCode : EXIT.failed;
  }
}
