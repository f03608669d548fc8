// A2A v1.0 objects as ProtoJSON, the form in which they are stored and sent.
import type { Json, Metadata } from './content.ts';

export type WireState = `TASK_STATE_${
  | 'SUBMITTED'
  | 'WORKING'
  | 'COMPLETED'
  | 'FAILED'
  | 'CANCELED'
  | 'REJECTED'
  | 'INPUT_REQUIRED'
  | 'AUTH_REQUIRED'}`;

export interface WirePart {
  text?: string;
  /** Standard, padded base64. */
  raw?: string;
  url?: string;
  data?: Json;
  filename?: string;
  mediaType?: string;
  metadata?: Metadata;
}

export interface WireMessage {
  messageId: string;
  role: 'ROLE_USER' | 'ROLE_AGENT';
  parts: WirePart[];
  contextId?: string;
  taskId?: string;
  metadata?: Metadata;
  extensions?: string[];
  referenceTaskIds?: string[];
}

export interface WireArtifact<Part = WirePart> {
  artifactId: string;
  parts: Part[];
  name?: string;
  description?: string;
  metadata?: Metadata;
  extensions?: string[];
}

export interface WireStatus {
  state: WireState;
  timestamp: string;
  message?: WireMessage;
}

export interface WireTask {
  id: string;
  contextId: string;
  status: WireStatus;
  artifacts?: WireArtifact[];
  history?: WireMessage[];
  metadata?: Metadata;
}

export interface WireStatusUpdate {
  taskId: string;
  contextId: string;
  status: WireStatus;
  metadata?: Metadata;
}

export interface WireArtifactUpdate {
  taskId: string;
  contextId: string;
  artifact: WireArtifact;
  append?: boolean;
  lastChunk?: boolean;
}

export type SendResponse = { task: WireTask } | { message: WireMessage };
export type StreamResponse =
  | SendResponse
  | { statusUpdate: WireStatusUpdate }
  | { artifactUpdate: WireArtifactUpdate };

export interface PushConfig {
  id: string;
  taskId: string;
  url: string;
  token?: string;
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
