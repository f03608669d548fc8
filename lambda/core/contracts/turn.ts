import type { Artifact, Content, Json, Metadata, Part } from '../content.ts';
import type { TaskState } from '../task-state.ts';
import type { Workspace } from './workspace.ts';

export interface Caller {
  /** Unique across authentication schemes and issuers. */
  readonly id: string;
  readonly claims: Metadata;
}

/** Small JSON values kept in the session. `set` resolves once the value is stored. */
export interface SavedValues {
  get<Value = Json>(key: string): Value | undefined;
  /** `undefined` removes the key. */
  set(key: string, value: unknown): Promise<void>;
}

export interface ArtifactUpdate extends Omit<Artifact, 'artifactId' | 'parts'> {
  parts: Content;
  /** Publishing an id again replaces that artifact. By default, an id that a resumed turn repeats. */
  artifactId?: string;
  /** Adds the parts to the artifact with this id. */
  append?: boolean;
  /** False when more parts will be appended. */
  lastChunk?: boolean;
}

export interface ReferencedTask {
  readonly id: string;
  readonly state: TaskState;
  /** The text of its artifacts. */
  readonly text: string;
}

/** A message from a caller. */
export interface Incoming {
  readonly messageId: string;
  /** The text parts, joined by newlines. */
  readonly text: string;
  readonly parts: Part[];
  /** The request's metadata, overlaid with the message's. */
  readonly metadata: Metadata;
  readonly contextId: string;
  readonly caller: Caller;
  /** Empty when the caller named none. */
  readonly acceptedOutputModes: string[];
  /** URIs of the card's extensions that the caller activated. */
  readonly extensions: string[];
}

/** One message to a task, as a tool or `execute` sees it. */
export interface Turn extends Incoming {
  readonly taskId: string;
  /** A hash of server, caller and contextId. Key stored state by this: two callers can share a contextId. */
  readonly contextKey: string;
  /** Names this tool call or `execute` run, and survives a crash or a pause. Use it as an idempotency key. */
  readonly callId: string;
  /** True when this call paused the task earlier, and the message is the caller's answer. */
  readonly resumed: boolean;
  /** The caller's own tasks that the message names in `referenceTaskIds`. */
  readonly referencedTasks: ReferencedTask[];
  /** Aborts on a cancel, a time limit or a takeover. Outside a tool call, also when the turn ends. */
  readonly signal: AbortSignal;
  readonly workspace: Workspace;
  /** Lasts as long as the context, and is shared by its tools. */
  readonly state: SavedValues;
  /** Lasts as long as this call, through crashes and pauses. */
  readonly checkpoint: SavedValues;

  /** Sends a WORKING status with a message. */
  progress(content: Content): Promise<void>;
  /** Streams a piece of the answer. For `execute` only: in a tool, the model writes the answer. */
  write(text: string): void;
  /** Resolves to the artifact's id once it is stored. */
  publish(artifact: ArtifactUpdate): Promise<string>;
  /** Adds an image or document to this tool call's result, for the model and not the caller. */
  show(part: Part): void;
  /** Pauses as INPUT_REQUIRED, by throwing. The call runs again, with `resumed` set, on the answer. */
  askForInput(question: Content): never;
  /** Pauses as AUTH_REQUIRED in the same way. The credentials should arrive out of band. */
  askForCredentials(request: Content): never;
  /** Ends the task as REJECTED, by throwing. */
  reject(reason: Content): never;
  /** Ends the task as FAILED with a reason that the caller may read, by throwing. */
  fail(reason: Content): never;
}
