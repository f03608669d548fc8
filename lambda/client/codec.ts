import { type Artifact as SdkArtifact, type Part as SdkPart, TaskState as SdkState } from '@a2a-js/sdk';
import type { Artifact, Part } from '../core/content.ts';
import type { TaskState } from '../core/task-state.ts';

export const SDK_STATES: Record<TaskState, SdkState> = {
  submitted: SdkState.TASK_STATE_SUBMITTED,
  working: SdkState.TASK_STATE_WORKING,
  completed: SdkState.TASK_STATE_COMPLETED,
  failed: SdkState.TASK_STATE_FAILED,
  canceled: SdkState.TASK_STATE_CANCELED,
  rejected: SdkState.TASK_STATE_REJECTED,
  'input-required': SdkState.TASK_STATE_INPUT_REQUIRED,
  'auth-required': SdkState.TASK_STATE_AUTH_REQUIRED,
};

/** A state that we do not know is not an ending that we know, so it counts as working. */
export function stateFrom(state: SdkState | undefined): TaskState {
  return (Object.keys(SDK_STATES) as TaskState[]).find((name) => SDK_STATES[name] === state) ?? 'working';
}

export function partsFrom(parts: SdkPart[] = []): Part[] {
  return parts.flatMap(({ content, filename, mediaType, metadata }) =>
    content
      ? { [content.$case]: content.value as unknown, ...present({ filename, mediaType, metadata }) }
      : [],
  );
}

export function artifactFrom({
  artifactId,
  parts,
  name,
  description,
  metadata,
  extensions,
}: SdkArtifact): Artifact {
  return { artifactId, parts: partsFrom(parts), ...present({ name, description, metadata, extensions }) };
}

/** Takes a part that has passed `checkParts`. */
export function sdkPart({ text, raw, url, data, filename = '', mediaType = '', metadata }: Part): SdkPart {
  const described = { filename, mediaType, metadata };
  if (text !== undefined) return { content: { $case: 'text', value: text }, ...described };
  if (raw) return { content: { $case: 'raw', value: Buffer.from(raw) }, ...described };
  if (url !== undefined) return { content: { $case: 'url', value: url }, ...described };
  return { content: { $case: 'data', value: data }, ...described };
}

/** The SDK fills absent fields with empty strings and lists. */
function present<Fields extends object>(fields: Fields): Partial<Fields> {
  const set = Object.entries(fields).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return Object.fromEntries(set) as Partial<Fields>;
}
