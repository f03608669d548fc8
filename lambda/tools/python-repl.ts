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
  'Runs Python 3.13 and returns what it prints and the value of its last expression.',
  'Variables, functions, classes, imports and files under /work last for the whole conversation; /tmp lasts for one call.',
  'The working directory is /work, and attached files are in attachments/.',
  'Only the standard library is there: no pip, numpy, pandas, sqlite3, time zone data, network, threads or subprocesses.',
  "People's CSV files vary: open one with encoding='utf-8-sig', and before you compute check its separator, header row,",
  'number format, total rows and labels that differ only in case or spaces.',
];

/** What the model passes to `python_repl`. */
export interface PythonInput {
  /** The Python code to run. */
  code: string;
  /** Forgets all variables before the code runs. Files stay. */
  reset?: boolean;
  /** Paths of up to 20 files under `/work` to send to the caller once the call succeeds. */
  publish?: string[];
  /** With `linuxSandbox()`: paths of up to 5 images or PDFs under `/work` to show to the model once the call succeeds. */
  show?: string[];
}

/** CPython in a sandbox. Variables, functions, imports and files last as long as the context. */
export function pythonRepl(options: SandboxToolOptions = {}): Tool<PythonInput> {
  return tool<PythonInput>({
    name: 'python_repl',
    input: miniInput(
      z.object({
        code: sourceField('The Python code to run.'),
        reset: resetField('Forgets all variables before the code runs. Files stay.'),
        ...fileFields(options),
      }),
    ),
    ...sandboxBehavior<PythonInput>('python', ({ code }) => code, options, DESCRIPTION),
  });
}
