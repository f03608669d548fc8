export const EXIT = {
  ok: 0,
  /** The command, a task or a check failed. */
  failed: 1,
  /** The command line is wrong. */
  usage: 2,
  /** The task waits for input or credentials. */
  paused: 3,
  interrupted: 130,
} as const;

/** A failure that the user can mend. Its message says how, and is shown with no stack. */
export class CliError extends Error {
  override readonly name = 'CliError';
  readonly exitCode: number;

  constructor(message: string, options?: ErrorOptions & { exitCode?: number }) {
    super(message, options);
    this.exitCode = options?.exitCode ?? EXIT.failed;
  }
}

export function usageError(message: string): CliError {
  return new CliError(message, { exitCode: EXIT.usage });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}

/** Another party's message, ending in a full stop, so that a sentence of ours can follow. */
export function asSentence(text: string): string {
  return text.replace(/\.?$/, '.');
}
