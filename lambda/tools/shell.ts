import * as z from 'zod/mini';
import { type Tool, tool } from '../core/contracts/tool.ts';
import { miniInput } from './common/mini-input.ts';
import {
  publishField,
  resetField,
  sandboxBehavior,
  type SandboxToolOptions,
  sourceField,
} from './sandbox-tool.ts';

/** What the model passes to `shell`. */
export interface ShellInput {
  /** The bash command or script to run. */
  command: string;
  /** Forgets variables and returns to `/work` before the command runs. Files stay. */
  reset?: boolean;
  /** Paths of up to 20 files under `/work` to send to the caller once the call succeeds. */
  publish?: string[];
}

/** A simulated bash with text tools. Files, the working directory and variables last as long as the context. */
export function shell(options: SandboxToolOptions = {}): Tool<ShellInput> {
  return tool<ShellInput>({
    name: 'shell',
    description: [
      'Runs a bash command or script and returns its output.',
      'Files under /work, the working directory and plain variables last for the whole conversation; functions, arrays and /tmp last for one call.',
      'It starts in /work, and attached files are in attachments/.',
      'It has the usual file and text tools, such as grep, sed, awk, sort, find, jq, yq, xan (for CSV), tar and sqlite3 (SQL only, no dot commands),',
      'but no network, python, git or other programs.',
    ].join(' '),
    input: miniInput(
      z.object({
        command: sourceField('The command or script to run.'),
        reset: resetField('Forgets variables and returns to /work before the command runs. Files stay.'),
        publish: publishField(),
      }),
    ),
    ...sandboxBehavior<ShellInput>('shell', ({ command }) => command, options),
  });
}
