// The stored form of a task: a log of these entries. Changing a field's meaning needs a new format version.
import type { Json, Metadata } from '../../core/content.ts';
import type { Usage } from '../../core/contracts/model.ts';
import type { Caller } from '../../core/contracts/turn.ts';
import type { Wait } from '../../core/errors.ts';
import type { ErrorDetail } from '../../core/operators/replies.ts';
import type { ResultState } from '../../core/task-state.ts';
import type { DownstreamUsage } from '../../core/usage.ts';
import type { WireArtifact, WireMessage, WirePart } from '../../core/wire.ts';
import type { Observation } from '../../telemetry/observations.ts';

/** A part too large to send inline names a file, and is given a fresh URL on every read. */
export type StoredPart = WirePart & { file?: string };

export interface TaskHeader {
  id: string;
  contextId: string;
  contextKey: string;
  owner: string;
  expiresAt: number;
}

/** Starts a turn. */
export interface MessageEntry {
  type: 'message';
  /** On entry 0 only. */
  task?: TaskHeader;
  message: WireMessage;
  /** Of the message as it was sent, to know a retry. */
  digest: string;
  caller: Caller;
  metadata?: Metadata;
  acceptedOutputModes?: string[];
  extensions?: string[];
  traceparent?: string;
  /** The agent's address as the host saw it, where the server has no fixed one. Callbacks need it. */
  ownUrl?: string;
  /** The counter by which the turn is one of its caller's `activeTasks`. */
  slot?: string;
}

/** Of the whole task so far. */
export interface Spending {
  usage?: Usage;
  downstream?: DownstreamUsage;
}

export interface WorkingEntry {
  type: 'working';
  /** Replaces the text streamed so far. */
  answer?: string;
}

/**
 * The turn has stopped to wait, and left its context's list. Of format 2, since 0.1.0 would run it at once. With
 * `approvals`, the caller sees AUTH_REQUIRED.
 */
export interface WaitingEntry extends Wait, Spending {
  type: 'waiting';
  /** Ends an AUTH_REQUIRED. */
  showsWorking?: true;
}

/** Follows a `waiting` entry, in the place of a `working` one. The caller hears of neither, unless its status changes. */
export interface WokenEntry extends Pick<WaitingEntry, 'showsWorking'> {
  type: 'woken';
}

export interface TextEntry {
  type: 'text';
  text: string;
  replace?: true;
}

/** For events, operators and endpoints that show tool calls. No A2A caller hears of it. */
export interface ObservedEntry {
  type: 'observed';
  observation: Observation;
  /** Only with `access.operators`, and of a call that an endpoint shows. */
  content?: { input?: Json; result?: Json; error?: ErrorDetail };
  /** Set on a call that an endpoint shows: how many characters of the turn's answer came before. */
  shownAt?: number;
  /** The last few of those, which tell whether the answer has been replaced since. */
  shownAfter?: string;
}

export interface ProgressEntry {
  type: 'progress';
  parts: WirePart[];
}

export interface ArtifactEntry {
  type: 'artifact';
  artifact: WireArtifact<StoredPart>;
  append: boolean;
  lastChunk: boolean;
  /** See `ArtifactChunk`. */
  once?: string;
}

/** The earlier entries that the task still consists of, so that a reader can skip the rest. */
export interface Contents {
  keep: number[];
  /** A letter for each: `m`essage, `a`rtifact or `s`ettled. */
  kinds?: string;
}

/** Rides on an entry of a running turn, once old drafts, progress and small chunks cost a reader more than this does. */
export interface Recap extends Contents {
  /** The text streamed so far, this entry's included. */
  answer?: string;
}

/** In every record, so that a reader can start from the last. A position of 0 is left out. */
export interface LogIndex {
  /** The latest message. */
  turn?: number;
  /** The entry that gave the status. */
  status?: number;
  /** The running turn's latest `waiting` entry. */
  waited?: number;
  /** The latest entry that has `Contents`. */
  base?: number;
  hasFiles?: true;
  /** Of a large task. */
  bytes?: { messages: number; results: number };
}

/** Ends a turn. */
export interface SettledEntry extends Contents, Spending {
  type: 'settled';
  turn: number;
  state: ResultState;
  message?: WirePart[];
  /** The turn's whole answer. */
  answer?: StoredPart[];
  /** How many characters of it the text entries already gave. */
  streamed: number;
  /** Follows a cancel, only to add what the canceled turn had used. It is no event, and gives no status. */
  amends?: true;
}

export type Change =
  | MessageEntry
  | WorkingEntry
  | WaitingEntry
  | WokenEntry
  | TextEntry
  | ObservedEntry
  | ProgressEntry
  | ArtifactEntry
  | SettledEntry;

export type Entry = Change & { position: number; at: number; bytes: number; recap?: Recap };

export function isAboutWaiting(
  change: { type: string | undefined } | undefined,
): change is WaitingEntry | WokenEntry {
  return change?.type === 'waiting' || change?.type === 'woken';
}
