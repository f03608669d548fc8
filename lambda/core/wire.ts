// A2A v1.0 objects as ProtoJSON, the form in which they are stored and sent.
import type { Json, Metadata } from './content.ts';

/** A task's state, as A2A v1.0 spells it in JSON. */
export type WireState = `TASK_STATE_${
  | 'SUBMITTED'
  | 'WORKING'
  | 'COMPLETED'
  | 'FAILED'
  | 'CANCELED'
  | 'REJECTED'
  | 'INPUT_REQUIRED'
  | 'AUTH_REQUIRED'}`;

/** A part as A2A v1.0 JSON. Exactly one of `text`, `raw`, `url` and `data` is set. */
export interface WirePart {
  /** Plain text, or text in the format that `mediaType` names. */
  text?: string;
  /** A file's bytes, in standard, padded base64. */
  raw?: string;
  /** Where a file can be downloaded. */
  url?: string;
  /** Structured data. */
  data?: Json;
  /** The file's name, such as `orders.csv`. */
  filename?: string;
  /** The MIME type, such as `text/csv`. */
  mediaType?: string;
  /** Further facts about this part. */
  metadata?: Metadata;
}

/** A message as A2A v1.0 JSON. */
export interface WireMessage {
  /** Chosen by the message's sender. */
  messageId: string;
  /** Who sent it: the caller or the agent. */
  role: 'ROLE_USER' | 'ROLE_AGENT';
  /** Its content, in order. */
  parts: WirePart[];
  /** The conversation that it belongs to. */
  contextId?: string;
  /** The task that it belongs to, if any. */
  taskId?: string;
  /** Further facts about this message. */
  metadata?: Metadata;
  /** URIs of the A2A extensions that contributed to it. */
  extensions?: string[];
  /** Other tasks that it refers to. */
  referenceTaskIds?: string[];
}

/** An artifact as A2A v1.0 JSON. */
export interface WireArtifact<Part = WirePart> {
  /** Unique within the task. */
  artifactId: string;
  /** Its content, in order. */
  parts: Part[];
  /** A name for people to read. */
  name?: string;
  /** What it holds, for people to read. */
  description?: string;
  /** Further facts about this artifact. */
  metadata?: Metadata;
  /** URIs of the A2A extensions that contributed to it. */
  extensions?: string[];
}

/** A task's status as A2A v1.0 JSON. */
export interface WireStatus {
  /** Where the task stands. */
  state: WireState;
  /** When this status was set, in RFC 3339. */
  timestamp: string;
  /** The agent's progress report, question or reason. */
  message?: WireMessage;
}

/** A task as A2A v1.0 JSON. */
export interface WireTask {
  /** Chosen by the server. */
  id: string;
  /** The conversation that it belongs to. */
  contextId: string;
  /** Its latest status. */
  status: WireStatus;
  /** Its outputs so far. */
  artifacts?: WireArtifact[];
  /** Its messages, oldest first. */
  history?: WireMessage[];
  /** Holds the token counts, under `usage`. */
  metadata?: Metadata;
}

/** The event of a task's new status, as A2A v1.0 JSON. */
export interface WireStatusUpdate {
  /** The task whose status changed. */
  taskId: string;
  /** The conversation that the task belongs to. */
  contextId: string;
  /** The new status. */
  status: WireStatus;
  /** At the end of a turn that called a model, holds the token counts under `usage`. */
  metadata?: Metadata;
}

/** The event of a new artifact, or of more parts for one, as A2A v1.0 JSON. */
export interface WireArtifactUpdate {
  /** The task that made the artifact. */
  taskId: string;
  /** The conversation that the task belongs to. */
  contextId: string;
  /** The artifact or, with `append`, its new parts. */
  artifact: WireArtifact;
  /** Adds the parts to the artifact with this id, instead of replacing it. */
  append?: boolean;
  /** True when no more parts follow. */
  lastChunk?: boolean;
}

/** What `SendMessage` returns, as A2A v1.0 JSON: a task, or a direct message with no task. */
export type SendResponse = { task: WireTask } | { message: WireMessage };
/** One event of a stream or a push notification, as A2A v1.0 JSON. */
export type StreamResponse =
  | SendResponse
  | { statusUpdate: WireStatusUpdate }
  | { artifactUpdate: WireArtifactUpdate };

/** A webhook that a caller registered for one task. */
export interface PushConfig {
  /** Unique among the task's webhooks. */
  id: string;
  /** The task whose events it receives. */
  taskId: string;
  /** Where events are posted. A caller chose it, so a sender must keep it off private networks. */
  url: string;
  /** To be sent in the `X-A2A-Notification-Token` header. */
  token?: string;
  /** To be sent as `Authorization: <scheme> <credentials>`. */
  authentication?: { scheme: string; credentials?: string };
  /** Set when a v0.3 client made the config, as its webhook expects v0.3. Callers never see it. */
  protocolVersion?: '0.3';
}

export type NewPushConfig = Omit<PushConfig, 'id' | 'taskId'> & { id?: string };

// Requests arrive validated, in camelCase, with empty strings and unspecified enums left out.

export interface SendRequest {
  message: WireMessage;
  configuration?: {
    acceptedOutputModes?: string[];
    taskPushNotificationConfig?: NewPushConfig;
    historyLength?: number;
    returnImmediately?: boolean;
  };
  metadata?: Metadata;
}

export interface ListTasksRequest {
  contextId?: string;
  status?: WireState;
  /** RFC 3339, inclusive. */
  statusTimestampAfter?: string;
  pageSize?: number;
  pageToken?: string;
  historyLength?: number;
  includeArtifacts?: boolean;
}

export interface ListTasksResponse {
  tasks: WireTask[];
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}
