import * as z from 'zod/mini';
import type { Tool } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import type { Runner, SandboxWorkspace } from '../workspace/client.ts';
import { MAX_RUN_SECONDS, MAX_SOURCE_CHARACTERS } from '../workspace/limits.ts';
import { type Program, WORK_MOUNT } from '../workspace/protocol.ts';
import { publishFile, showFile } from './common/sandbox-files.ts';

/** Made by `linuxSandbox()`. */
export interface LinuxSandbox {
  /** The kind of sandbox. */
  readonly kind: 'linux';
}

export interface SandboxParts {
  runner: Runner;
  /** The tool's description. */
  describe(language: Program['language']): string;
}

/** Keeps a sandbox's code out of the bundle of an agent that has none, and its workings out of the public type. */
export const sandboxParts = new WeakMap<LinuxSandbox, SandboxParts>();

/** The options of `pythonRepl` and `shell`. */
export interface SandboxToolOptions {
  /** How long one call's code may run, at most 600. @default 60 */
  timeoutSeconds?: number;
  /** Pauses the task until the caller approves each call. @default false */
  needsApproval?: boolean;
  /** Where the code runs. @default interpreters of our own, with no packages and no native programs */
  sandbox?: LinuxSandbox;
}

interface CommonInput {
  reset?: boolean;
  publish?: string[];
  show?: string[];
}

const OPTIONS: OptionNames<SandboxToolOptions> = { timeoutSeconds: true, needsApproval: true, sandbox: true };
const MAX_PUBLISHED_FILES = 20;
const MAX_SHOWN_FILES = 5;
/** Time for the calls ahead of this one, which share its workspace, and for a cold start. */
const WAITING_SECONDS = 240;

export function sourceField(description: string): z.ZodMiniType<string> {
  return z.string().check(z.maxLength(MAX_SOURCE_CHARACTERS), z.describe(description));
}

export function resetField(description: string): z.ZodMiniOptional<z.ZodMiniBoolean> {
  return z.optional(z.boolean()).check(z.describe(description));
}

function pathsField(most: number, description: string): z.ZodMiniOptional<z.ZodMiniType<string[]>> {
  return z.optional(z.array(z.string()).check(z.maxLength(most))).check(z.describe(description));
}

/** Only a Linux sandbox has what it takes to draw a picture. */
export function fileFields({ sandbox }: SandboxToolOptions): Record<string, ReturnType<typeof pathsField>> {
  const publish = `Paths of files under ${WORK_MOUNT} to send to the caller once the call succeeds. The caller sees no other files.`;
  const show = `Paths of images or PDFs under ${WORK_MOUNT} for you to look at once the call succeeds.`;
  return {
    publish: pathsField(MAX_PUBLISHED_FILES, publish),
    ...(sandbox && { show: pathsField(MAX_SHOWN_FILES, show) }),
  };
}

/** What the two tools share: all but their name and input. `description` is that of the default sandbox. */
export function sandboxBehavior<Input extends CommonInput>(
  language: Program['language'],
  sourceOf: (input: Input) => string,
  options: SandboxToolOptions,
  description: string[],
): Omit<Tool<Input>, 'name' | 'input'> {
  refuseUnknownOptions(`The ${language} tool`, options, OPTIONS);
  const parts = options.sandbox && sandboxParts.get(options.sandbox);
  if (options.sandbox && !parts)
    throw new TypeError(`The ${language} tool: sandbox must be the result of linuxSandbox().`);
  const { timeoutSeconds = 60, needsApproval } = options;
  if (!(timeoutSeconds >= 1 && timeoutSeconds <= MAX_RUN_SECONDS)) {
    throw new RangeError(`timeoutSeconds is ${timeoutSeconds}, but must be from 1 to ${MAX_RUN_SECONDS}.`);
  }
  return {
    description: parts?.describe(language) ?? description.join(' '),
    // The state is in the context's workspace, so a copy needs nothing of its own.
    cloneForContext: () => ({}),
    // The workspace answers a repeated call from its record.
    idempotent: true,
    readsAttachments: true,
    needsApproval,
    timeoutSeconds: timeoutSeconds > 60 ? timeoutSeconds + WAITING_SECONDS : undefined,
    run: (input, turn) =>
      runProgram(
        { language, source: sourceOf(input), reset: input.reset ?? false, timeoutSeconds },
        input,
        turn,
        parts?.runner,
      ),
  };
}

/** Code that calls these tools itself can make several calls under one `callId`. */
const callsMade = new WeakMap<Turn, number>();

async function runProgram(
  program: Program,
  { publish = [], show = [] }: CommonInput,
  turn: Turn,
  runner?: Runner,
): Promise<string> {
  const { run } = turn.workspace as Partial<SandboxWorkspace>;
  if (!run) throw new Error('This server has no workspace to run code in.');
  const position = callsMade.get(turn) ?? 0;
  callsMade.set(turn, position + 1);
  const { output, exitCode, stopped, cwd } = await run(
    `${turn.callId}#${position}`,
    program,
    turn.signal,
    runner,
  );

  const report = (...notes: string[]): string => [output.trimEnd(), ...notes].filter(Boolean).join('\n');
  if (stopped)
    throw new Error(report(`[Stopped. ${stopped} Files and variables are as they were before this call.]`));
  const unpublished = publish.length > 0 ? ['[Nothing was published.]'] : [];
  if (exitCode !== 0 && program.language === 'python') throw new Error(report(...unpublished));
  // In a shell, a code such as grep's 1 is an answer and not a failure.
  if (exitCode !== 0) return report(`[Exit code ${exitCode}.]`, ...unpublished);

  const notes: string[] = [];
  for (const file of new Set(show)) notes.push(await showFile(file, cwd, turn));
  for (const file of new Set(publish)) notes.push(await publishFile(file, cwd, turn));
  return report(...notes) || '[No output.]';
}
