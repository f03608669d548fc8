import { posix } from 'node:path';
import * as z from 'zod/mini';
import type { Tool } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import type { SandboxWorkspace } from '../workspace/client.ts';
import { MAX_RUN_SECONDS, MAX_SOURCE_CHARACTERS, WorkspaceError } from '../workspace/limits.ts';
import { type Program, SHELL_FOLDER, WORK_MOUNT } from '../workspace/protocol.ts';

/** The options of `pythonRepl` and `shell`. */
export interface SandboxToolOptions {
  /** How long one call's code may run, at most 600. @default 60 */
  timeoutSeconds?: number;
  /** Pauses the task until the caller approves each call. @default false */
  needsApproval?: boolean;
}

interface CommonInput {
  reset?: boolean;
  publish?: string[];
}

const OPTIONS: OptionNames<SandboxToolOptions> = { timeoutSeconds: true, needsApproval: true };
const MAX_PUBLISHED_FILES = 20;
/** Time for the calls ahead of this one, which share its workspace, and for a cold start. */
const WAITING_SECONDS = 240;

export function sourceField(description: string): z.ZodMiniType<string> {
  return z.string().check(z.maxLength(MAX_SOURCE_CHARACTERS), z.describe(description));
}

export function resetField(description: string): z.ZodMiniOptional<z.ZodMiniBoolean> {
  return z.optional(z.boolean()).check(z.describe(description));
}

export function publishField(): z.ZodMiniOptional<z.ZodMiniType<string[]>> {
  const description = `Paths of files under ${WORK_MOUNT} to send to the caller once the call succeeds. The caller sees no other files.`;
  return z
    .optional(z.array(z.string()).check(z.maxLength(MAX_PUBLISHED_FILES)))
    .check(z.describe(description));
}

/** What the two tools share: all but their name, description and input. */
export function sandboxBehavior<Input extends CommonInput>(
  language: Program['language'],
  sourceOf: (input: Input) => string,
  options: SandboxToolOptions,
): Omit<Tool<Input>, 'name' | 'description' | 'input'> {
  refuseUnknownOptions(`The ${language} tool`, options, OPTIONS);
  const { timeoutSeconds = 60, needsApproval } = options;
  if (!(timeoutSeconds >= 1 && timeoutSeconds <= MAX_RUN_SECONDS)) {
    throw new RangeError(`timeoutSeconds is ${timeoutSeconds}, but must be from 1 to ${MAX_RUN_SECONDS}.`);
  }
  return {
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
        input.publish ?? [],
        turn,
      ),
  };
}

/** Code that calls these tools itself can make several calls under one `callId`. */
const callsMade = new WeakMap<Turn, number>();

async function runProgram(program: Program, files: string[], turn: Turn): Promise<string> {
  const { run } = turn.workspace as Partial<SandboxWorkspace>;
  if (!run) throw new Error('This server has no workspace to run code in.');
  const position = callsMade.get(turn) ?? 0;
  callsMade.set(turn, position + 1);
  const { output, exitCode, stopped, cwd } = await run(`${turn.callId}#${position}`, program, turn.signal);

  const report = (...notes: string[]): string => [output.trimEnd(), ...notes].filter(Boolean).join('\n');
  if (stopped)
    throw new Error(report(`[Stopped. ${stopped} Files and variables are as they were before this call.]`));
  const unpublished = files.length > 0 ? ['[Nothing was published.]'] : [];
  if (exitCode !== 0 && program.language === 'python') throw new Error(report(...unpublished));
  // In a shell, a code such as grep's 1 is an answer and not a failure.
  if (exitCode !== 0) return report(`[Exit code ${exitCode}.]`, ...unpublished);

  const notes: string[] = [];
  for (const file of new Set(files)) notes.push(await publishFile(file, cwd, turn));
  return report(...notes) || '[No output.]';
}

async function publishFile(file: string, cwd: string, turn: Turn): Promise<string> {
  // Python also knows the working folder under /host, and `resolve()` gives that name.
  const path = posix.resolve(cwd, file).replace(/^\/host(?=\/)/, '');
  if (!path.startsWith(`${WORK_MOUNT}/`)) return `[Not published: ${file} is outside ${WORK_MOUNT}.]`;
  let raw: Uint8Array | undefined;
  try {
    raw = await turn.workspace.read(`${SHELL_FOLDER}${path.slice(WORK_MOUNT.length)}`);
  } catch (error) {
    if (!(error instanceof WorkspaceError)) throw error;
    return `[Not published: ${error.message}]`;
  }
  if (!raw) return `[Not published: there is no file ${path}.]`;

  const { mediaTypeOf } = await import('./common/media-type.ts');
  const filename = posix.basename(path);
  const mediaType = mediaTypeOf(filename);
  await turn.publish({ name: filename, parts: [{ raw, filename, mediaType }] });
  return `[Published ${filename} to the caller: ${mediaType}, ${raw.length} bytes.]`;
}
