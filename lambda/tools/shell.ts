import * as z from 'zod/mini';
import type { Tool } from '../core/contracts/tool.ts';
import { tool } from '../core/tools/define-tool.ts';
import { miniInput } from './common/mini-input.ts';
import {
  fileFields,
  resetField,
  sandboxBehavior,
  type SandboxToolOptions,
  sourceField,
} from './sandbox-tool.ts';

const DESCRIPTION = [
  'Runs a bash command or script and returns its output.',
  'Files under /work, the working directory and plain variables last for the whole conversation; functions, arrays and /tmp last for one call.',
  'It starts in /work, and attached files are in attachments/.',
  'It has the usual file and text tools, such as grep, sed, awk, sort, find, jq, yq, xan (for CSV), tar and sqlite3 (SQL only, no dot commands),',
  'but no network, python, git or other programs.',
];

/** What the model passes to `shell`. */
export interface ShellInput {
  /** The bash command or script to run. */
  command: string;
  /** Forgets variables and returns to `/work` before the command runs. Files stay. */
  reset?: boolean;
  /** Paths of up to 20 files under `/work` to send to the caller once the call succeeds. */
  publish?: string[];
  /** With `linuxSandbox()`: paths of up to 5 images or PDFs under `/work` to show to the model once the call succeeds. */
  show?: string[];
}

/** A bash with text tools, simulated unless it has a `sandbox`. Files, the working directory and variables last as long as the context. */
export function shell(options: SandboxToolOptions = {}): Tool<ShellInput> {
  return tool<ShellInput>({
    name: 'shell',
    input: miniInput(
      z.object({
        command: sourceField('The command or script to run.'),
        reset: resetField('Forgets variables and returns to /work before the command runs. Files stay.'),
        ...fileFields(options),
      }),
    ),
    ...sandboxBehavior<ShellInput>('shell', ({ command }) => command, options, DESCRIPTION),
  });
}
