// The operations by which a Linux sandbox, which runs elsewhere, uses a workspace. Paths here are as the sandbox
// knows them: they start with `work/` or `state/`.
import type { Json } from '../core/content.ts';
import type { Program, RunResult } from './protocol.ts';

/** A context's one sandbox. It is recorded before it is started, so that rivals start the same one. */
export interface Machine {
  /** Its random name, and the secret that its guest program wants with each request. */
  ticket: string;
  /** How it is started. */
  plan: { kind: string } & Record<string, Json>;
  /** Set once it has started. */
  address?: { id: string; endpoint: string; endsAt?: number };
}

/** The one call that has begun and has no result yet. Whoever comes next finishes it first. */
export interface OpenCall {
  serial: number;
  callKey: string;
  program: Program;
  openedAt: number;
  /** Set before the code is sent, so it may have run. */
  isStarted: boolean;
}

/** What the sender believes. A change is made only while it is true. */
export interface Standing {
  ledgerId: string;
  ticket: string;
  serial: number;
  isStarted: boolean;
}

/** One without a size is a folder. */
export interface Entry {
  path: string;
  size?: number;
  executable?: boolean;
  version?: string;
  /** It is as the last committed call left it. */
  isKept?: boolean;
}

export interface Range {
  path: string;
  offset: number;
  length: number;
  version?: string;
}

/** A part of the written entry at `index`. */
export interface Piece {
  index: number;
  offset: number;
  base64: string;
}

export interface CallToDrive {
  ledgerId: string;
  machine: Machine;
  /** Without the program, if it is the asker's own. */
  call: Omit<OpenCall, 'program'> & { program?: Program };
  isCanceled: boolean;
  entries: Entry[];
  /** Of the last call whose changes were committed. */
  keptSerial?: number;
  quotaBytes: number;
}

export interface CallChanges {
  removed: string[];
  written: Entry[];
  /** Names the pieces that were staged earlier, if any were. */
  stageId?: string;
  pieces: Piece[];
}

export type Amendment = Pick<Machine, 'address'> | { isStarted: true } | { replacement: Machine };

export interface LinuxOperations {
  /** Gives the call's result if it has one, else the open call, which is this one unless another came first. */
  openCall: [
    { callKey: string; program: Program; spare: Machine; ledgerId?: string },
    { result: RunResult } | CallToDrive | 'busy',
  ];
  amendCall: [{ standing: Standing; amendment: Amendment }, 'amended' | 'stale' | 'busy'];
  /** Gives base64 for each range, unless a file is no longer at its version. */
  readRanges: [{ ranges: Range[] }, string[] | 'stale'];
  stagePieces: [{ stageId: string; isFirst: boolean; pieces: Piece[] }, 'staged' | 'stale'];
  closeCall: [
    { standing: Standing; result: RunResult; changes?: CallChanges; hasNoMachine?: boolean },
    RunResult | 'stale' | 'busy',
  ];
  machine: [object, Machine | null];
}
