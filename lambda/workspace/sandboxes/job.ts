import type { Program, RunResult } from '../protocol.ts';

/** What the child is sent. */
export interface Job extends Program {
  /** The real folder behind the working folder. The child can only read it. */
  folder: string;
  /** What the language saved at the end of its last call. */
  state?: Uint8Array;
}

/** Paths are relative to the working folder. An entry without content is a folder. */
export interface FileChanges {
  removed: string[];
  written: { path: string; content?: Uint8Array; executable?: boolean }[];
}

/** What the child answers. Without `files`, nothing is to be kept. */
export interface Outcome {
  result: RunResult;
  files?: FileChanges;
  state?: Uint8Array;
}

/** A program can exit with a timeout's code by itself, so the clock decides. Timers may fire a little early. */
export function isOverdue({ timeoutSeconds }: Program, startedAt: number): boolean {
  return Date.now() - startedAt > timeoutSeconds * 1000 - 50;
}

export function outOfTime({ timeoutSeconds }: Program): string {
  return `It ran past the time limit of ${timeoutSeconds} s.`;
}
