import type { Command } from 'commander';
import { repeated } from '../arguments.ts';

/** The flags of any command that loads agents from their files. */
export interface AgentFlags {
  connect?: string[];
  connectKey?: string[];
  external?: string[];
  inline?: string[];
  loader?: string[];
  modelUrl?: string;
  model?: string;
}

export function addAgentOptions(command: Command): Command {
  return command
    .option('--model-url <url>', "an OpenAI-compatible server, such as Ollama, to answer in Bedrock's place")
    .option('--model <name>', 'the model of that server')
    .option(
      '--connect <NAME=URL>',
      "what A2AAgent.connected('NAME') calls: a URL, or the name of another entry's agent (repeatable)",
      repeated,
    )
    .option('--connect-key <NAME=KEY>', 'the API key for that connection (repeatable)', repeated)
    .option('--external <package>', 'leave a package unbundled (repeatable)', repeated)
    .option('--inline <package>', 'bundle a package that seems to need its folder (repeatable)', repeated)
    .option(
      '--loader <.EXT=LOADER>',
      'the esbuild loader for an extension, such as .md=text (repeatable)',
      repeated,
    );
}
