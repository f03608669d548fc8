import type { Command } from 'commander';
import { repeated, wholeNumber } from '../arguments.ts';
import { addAgentOptions } from './agent-options.ts';
import type { DevFlags } from './flags.ts';

export function addDevCommand(program: Command, defaultEntry?: string): void {
  const command = program
    .command('dev')
    .description('serve agents on this machine, and reload each when it changes')
    .argument(
      '[entries...]',
      'the files that export the agents; the first is served at the root (default: agent.ts, or the one file in agents/)',
    )
    .option('--port <port>', 'the port; 0 takes any free one', wholeNumber(0, 65_535), 9000)
    .option(
      '--host <address>',
      'the address to listen on; any but loopback needs --api-key or --jwt-issuer',
      '127.0.0.1',
    )
    .option('--data-dir <folder>', 'where tasks, sessions and workspaces are kept', '.a2a')
    .option('--public-url <url>', 'the address on the card; its path becomes the mount path')
    .option('--api-key <NAME=KEY>', 'let the caller NAME in with KEY in x-api-key (repeatable)', repeated)
    .option(
      '--claims <NAME=JSON>',
      'give that caller claims, such as {"role":"manager"} (repeatable)',
      repeated,
    )
    .option('--jwt-issuer <url>', 'let callers in with a bearer token whose iss claim is exactly this')
    .option('--jwt-audience <aud>', "an audience that a token's aud claim may hold (repeatable)", repeated)
    .option('--jwt-client-id <id>', 'a client that a token may have been given to (repeatable)', repeated)
    .option('--jwt-scope <scope>', 'a scope that a token needs (repeatable)', repeated)
    .option('--jwks-url <url>', "the issuer's signing keys (default: from its OpenID configuration)")
    .option('--cors <origin>', 'let pages of this origin call the agent (repeatable)', repeated)
    .option('--aws-endpoint <url>', "use an emulator's DynamoDB, S3 and SQS, so that processes share tasks");
  addAgentOptions(command)
    .option('--no-watch', 'do not reload')
    .option('--json', 'print the names and addresses as one line of JSON')
    .action(async (entries: string[], flags: DevFlags) =>
      (await import('./dev.ts')).dev(entries.length === 0 && defaultEntry ? [defaultEntry] : entries, flags),
    );
}
