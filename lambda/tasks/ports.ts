// What the task protocol needs from storage. Keys are hexadecimal, bodies are opaque, times are epoch milliseconds.
// Every method throws on failure. Reads see all resolved writes, except where one says otherwise.
import type { SessionStore } from '../core/contracts/session-store.ts';
import type { Workspaces } from '../core/contracts/workspace.ts';
import type { PushConfig, StreamResponse, WireState } from '../core/wire.ts';

export interface LogRecord {
  position: number;
  /** At most 64 KiB. */
  body: string;
}

export interface VersionedRecord {
  /** Chosen by the writer, at random. */
  version: string;
  body: string;
}

export interface TaskSummary {
  task: string;
  owner: string;
  context: string;
  state: WireState;
  updatedAt: number;
  /** The log position that this summary reflects. */
  position: number;
  expiresAt: number;
}

export interface SummaryFilter {
  owner: string;
  context?: string;
  state?: WireState;
  /** Inclusive. */
  updatedSince?: number;
  /** Summaries that expire at or before this time are left out. */
  now: number;
}

export type SummaryCursor = Pick<TaskSummary, 'updatedAt' | 'task'>;

/** Task logs, task summaries and context locks. A record may be deleted any time after its `deleteAfter`. */
export interface TaskStore {
  /** Resolves to false, and changes nothing, when the position is taken. */
  appendEntry(task: string, record: LogRecord, deleteAfter: number): Promise<boolean>;
  lastEntry(task: string): Promise<LogRecord | undefined>;
  /** All entries from this position on, in order. */
  entriesFrom(task: string, position: number): Promise<LogRecord[]>;
  /** Those of the entries that exist, in order. */
  entriesAt(task: string, positions: number[]): Promise<LogRecord[]>;

  /** Does nothing when the stored summary has the same or a later position. */
  putSummary(summary: TaskSummary, deleteAfter: number): Promise<void>;
  /** By `updatedAt` and then `task`, descending. Fewer than `limit` only at the end. May lag behind writes. */
  listSummaries(filter: SummaryFilter, limit: number, after?: SummaryCursor): Promise<TaskSummary[]>;
  countSummaries(filter: SummaryFilter): Promise<number>;

  readLock(context: string): Promise<VersionedRecord | undefined>;
  /** Resolves to false unless the stored version is `expected`, where undefined means that there is none. */
  writeLock(
    context: string,
    record: VersionedRecord,
    expected: string | undefined,
    deleteAfter: number,
  ): Promise<boolean>;
}

/** Each task's webhooks, with how far they have been served. */
export interface PushStore {
  /** In the order of their keys. */
  list(task: string): Promise<VersionedRecord[]>;
  /** Conditional, as `TaskStore.writeLock`. */
  write(
    task: string,
    key: string,
    record: VersionedRecord,
    expected: string | undefined,
    deleteAfter: number,
  ): Promise<boolean>;
  /** A missing record is no error. */
  delete(task: string, key: string): Promise<void>;
}

/** Log entries and files too large for the task store. Keys are two hexadecimal names joined by a slash. */
export interface FileStore {
  put(key: string, body: Uint8Array): Promise<void>;
  get(key: string): Promise<Uint8Array | undefined>;
  /** An expiring URL that downloads the file with no other credential. */
  url(key: string, file: { filename?: string; mediaType?: string }): Promise<string>;
}

/** Hands each message to `TaskService.wake` at least once, in any order, and again later if that rejects. */
export interface WakeUpQueue {
  /** The delay is a whole number from 0 to 900. */
  send(message: string, delaySeconds: number): Promise<void>;
}

export interface PushSender {
  /** Resolves once the webhook has acknowledged the event. Settles within 15 seconds. */
  send(config: PushConfig, event: StreamResponse): Promise<void>;
}

export interface Backend {
  tasks: TaskStore;
  pushConfigs: PushStore;
  files: FileStore;
  sessions: SessionStore;
  queue: WakeUpQueue;
  /** Without it, `turn.workspace` refuses every call. */
  workspaces?: Workspaces;
  /** @default a POST through the outbound guard */
  pushSender?: PushSender;
}
