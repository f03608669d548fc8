import type { WorkspaceEntry } from '../core/contracts/workspace.ts';
import type { LinuxOperations } from './linux-protocol.ts';

export interface Program {
  language: 'python' | 'shell';
  source: string;
  /** Starts without the state that earlier calls left. Files stay. */
  reset: boolean;
  timeoutSeconds: number;
}

export interface RunResult {
  output: string;
  /** Absent when a limit stopped the program, which then changed nothing. */
  exitCode?: number;
  /** Why it was stopped. */
  stopped?: string;
  /** The working directory at the end, as the program saw it. */
  cwd: string;
}

/** Each operation's input and result. All are safe to repeat, since a lost reply causes a retry. */
export interface Operations extends LinuxOperations {
  read: [{ path: string; offset: number }, { base64: string; size: number; version: string } | null];
  /** Stores one chunk. The last one puts the file in place. `lost` asks for the whole upload again. */
  write: [
    { path: string; uploadId: string; offset: number; size: number; base64: string },
    'stored' | 'lost',
  ];
  list: [{ path: string }, WorkspaceEntry[]];
  remove: [{ path: string }, null];
  keepAlive: [object, null];
  erase: [object, null];
  run: [{ callKey: string; program: Program }, RunResult | 'busy'];
  cancel: [{ callKey: string }, null];
}

export type OperationName = keyof Operations;
export type InputOf<Name extends OperationName> = Operations[Name][0];
export type ResultOf<Name extends OperationName> = Operations[Name][1];

/** Asks one context's workspace. It throws a `WorkspaceError` for a refusal. */
export type Ask = <Name extends OperationName>(
  operation: Name,
  input: InputOf<Name>,
  signal?: AbortSignal,
) => Promise<ResultOf<Name>>;

export interface WorkspaceRequest<Name extends OperationName = OperationName> {
  format: number;
  contextKey: string;
  operation: Name;
  input: InputOf<Name>;
  /** It does not count as use of the workspace. */
  isPassive?: true;
}

export type WorkspaceReply = { result: ResultOf<OperationName> } | { refusal: string };

export type Transport = (request: WorkspaceRequest, signal?: AbortSignal) => Promise<WorkspaceReply>;

export const SWEEP_EVENT = { operation: 'sweep' } as const;

/** The workspace folder that the shell and Python work in, and the name that they know it by. */
export const SHELL_FOLDER = 'shell';
export const WORK_MOUNT = '/work';
