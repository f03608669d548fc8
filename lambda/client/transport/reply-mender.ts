import { taskStateToJSON } from '@a2a-js/sdk';
import { isObject } from '../../core/json-shape.ts';
import { type Fields, fieldsOf, listOf, textOf } from '../loose-json.ts';

const KINDS = {
  task: 'task',
  message: 'message',
  statusUpdate: 'status-update',
  artifactUpdate: 'artifact-update',
};
type Kind = keyof typeof KINDS;

export type NoteTask = (taskId: string, contextId: string) => void;

/**
 * Rewrites one response as the SDK's decoder for a version wants it. Servers mix the two versions' spellings, and
 * leave out or null what the decoders insist on: the v0.3 one then throws, and the v1.0 one drops the event.
 */
export class ReplyMender {
  readonly #legacy: boolean;
  readonly #note: NoteTask;
  #artifacts = 0;

  constructor(legacy: boolean, note: NoteTask) {
    this.#legacy = legacy;
    this.#note = note;
  }

  /** Undefined for what is no A2A event. */
  event(value: unknown): Fields | undefined {
    const [kind, fields] = classify(value) ?? [];
    if (!kind) return undefined;
    const body =
      kind === 'task'
        ? this.#task(fields)
        : kind === 'message'
          ? this.#message(fields)
          : this.#update(fields, kind);
    return this.#legacy ? { kind: KINDS[kind], ...body } : { [kind]: body };
  }

  /** One task, or a page of them. */
  tasks(value: unknown): unknown {
    const page = fieldsOf(value);
    if (Array.isArray(page.tasks)) return { ...page, tasks: page.tasks.map((task) => this.#task(task)) };
    const [kind, fields] = classify(value) ?? [];
    return kind === 'task' ? this.#task(fields) : value;
  }

  #task(value: unknown): Fields {
    const task = fieldsOf(value);
    const [id, contextId] = [textOf(task.id ?? task.taskId), textOf(task.contextId)];
    this.#note(id, contextId);
    return {
      id,
      contextId,
      status: this.#status(task.status),
      artifacts: listOf(task.artifacts).map((artifact, index) => this.#artifact(artifact, index + 1)),
      // Taken for the agent's, a message with no role could give our own words back as the answer.
      history: listOf(task.history).map((message) => this.#message(message, 'user')),
      metadata: metadataOf(task),
    };
  }

  #update(value: unknown, kind: Kind): Fields {
    const update = fieldsOf(value);
    const [taskId, contextId] = [textOf(update.taskId ?? update.id), textOf(update.contextId)];
    this.#note(taskId, contextId);
    const common = { taskId, contextId, metadata: metadataOf(update) };
    if (kind === 'statusUpdate') return { ...common, status: this.#status(update.status) };
    const append = update.append === true;
    if (!append) this.#artifacts++;
    const artifact = this.#artifact(update.artifact, this.#artifacts || 1);
    return { ...common, artifact, append, lastChunk: update.lastChunk === true };
  }

  #status(value: unknown): Fields {
    const { state, message, timestamp } = isObject(value) ? fieldsOf(value) : ({ state: value } as Fields);
    const name = (typeof state === 'number' ? taskStateToJSON(state) : textOf(state))
      .toUpperCase()
      .replaceAll(/[- ]/g, '_')
      .replace('TASK_STATE_', '')
      .replace('CANCELLED', 'CANCELED');
    return {
      state: this.#legacy ? name.toLowerCase().replace('_', '-') : `TASK_STATE_${name}`,
      message: message ? this.#message(isObject(message) ? message : { parts: [message] }) : undefined,
      timestamp: textOf(timestamp) || undefined,
    };
  }

  #message(value: unknown, usualRole = 'agent'): Fields {
    const message = fieldsOf(value);
    const role = /user|^1$/i.test(textOf(message.role) || usualRole) ? 'user' : 'agent';
    return {
      messageId: textOf(message.messageId) || 'unnamed',
      taskId: textOf(message.taskId),
      contextId: textOf(message.contextId),
      role: this.#legacy ? role : `ROLE_${role.toUpperCase()}`,
      parts: this.#parts(message.parts ?? message.content),
      metadata: metadataOf(message),
    };
  }

  /** Without an id of its own, it is known by its position. */
  #artifact(value: unknown, position: number): Fields {
    const artifact = fieldsOf(value);
    return {
      artifactId: textOf(artifact.artifactId ?? artifact.id) || `artifact-${position}`,
      name: textOf(artifact.name),
      description: textOf(artifact.description),
      parts: this.#parts(artifact.parts),
      metadata: metadataOf(artifact),
      extensions: listOf(artifact.extensions),
    };
  }

  #parts(value: unknown): Fields[] {
    const parts = [value]
      .flat()
      .map(partOf)
      .filter((part) => part !== undefined);
    if (!this.#legacy) return parts;
    return parts.map(({ text, raw, url, data, filename: name, mediaType: mimeType, metadata }) => {
      if (text !== undefined) return { kind: 'text', text, metadata };
      if (data !== undefined) return { kind: 'data', data, metadata };
      return { kind: 'file', file: { name, mimeType, ...(url ? { uri: url } : { bytes: raw }) }, metadata };
    });
  }
}

const metadataOf = ({ metadata }: Fields): Fields | undefined => (isObject(metadata) ? metadata : undefined);

/** v1.0 wraps an event in its kind, v0.3 has the kind as a field, and some servers do neither. */
function classify(value: unknown): [Kind, Fields] | undefined {
  const fields = fieldsOf(value);
  const kinds = Object.keys(KINDS) as Kind[];
  const named = kinds.find((kind) => KINDS[kind] === fields.kind);
  if (named) return [named, fields];
  const wrapped = kinds.find((kind) => isObject(fields[kind]));
  if (wrapped) return [wrapped, fields[wrapped] as Fields];
  if (fields.kind !== undefined) return undefined;
  if (isObject(fields.artifact)) return ['artifactUpdate', fields];
  if (Array.isArray(fields.parts)) return ['message', fields];
  if (fields.id !== undefined && fields.status) return ['task', fields];
  return isObject(fields.status) ? [fields.artifacts ? 'task' : 'statusUpdate', fields] : undefined;
}

/** A part in v1.0's form. One of a kind that A2A does not have becomes data, so that it is not lost. */
function partOf(value: unknown): Fields | undefined {
  if (typeof value === 'string') return { text: value };
  const { kind, type, metadata: _, ...part } = fieldsOf(value);
  const file = fieldsOf(part.file);
  const described = {
    filename: textOf(part.filename ?? file.name),
    mediaType: textOf(part.mediaType ?? file.mimeType ?? file.mediaType),
    metadata: metadataOf(fieldsOf(value)),
  };
  if (/^(reasoning|thinking|thought)$/.test(textOf(kind ?? type)) || part.thought === true) {
    const text = textOf(part.text ?? part[textOf(kind ?? type)]);
    return { text, metadata: { ...described.metadata, thought: true } };
  }
  const raw = part.raw ?? file.bytes ?? file.fileWithBytes;
  const url = textOf(part.url ?? file.uri ?? file.fileWithUri);
  // Some encoders write every alternative, the unused ones empty.
  if (part.text && !isObject(part.text)) return { text: textOf(part.text), ...described };
  if (raw && typeof raw === 'string') return { raw, ...described };
  if (url) return { url, ...described };
  if (part.data !== undefined) return { data: part.data, ...described };
  if (part.text === '') return { text: '', ...described };
  if (raw === '') return { raw, ...described };
  const { filename: _name, mediaType: _type, ...rest } = part;
  return Object.keys(rest).length > 0 ? { data: value, metadata: described.metadata } : undefined;
}
