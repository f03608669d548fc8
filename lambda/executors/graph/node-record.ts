import { decodePart, type EncodedPart, encodePart, type Part } from '../../core/content.ts';
import type { CallRecord } from '../delegation/delegate.ts';

/** What is stored about one node in one run. A node that has yet to start has no record. */
export type NodeRecord = { format: 1 } & (
  | { status: 'running'; call?: CallRecord }
  | { status: 'completed'; text: string; parts: EncodedPart[] }
  | { status: 'failed'; text: string }
  | { status: 'skipped' }
);

export interface NodeStore {
  get(id: string): NodeRecord | undefined;
  /** Resolves once the record is stored. */
  set(id: string, record: NodeRecord): Promise<void>;
}

export interface NodeResult {
  /** The node's answer. */
  text: string;
  /** Its data and files. */
  parts: Part[];
}

/** Later nodes may run on another instance, so they get only what is stored. */
export function completedRecord({ text, parts }: NodeResult, fileBytes: number): NodeRecord {
  let room = fileBytes;
  const stored = parts.map((part): EncodedPart => {
    const size = part.raw?.length ?? 0;
    if (size > room)
      return {
        text: `[The file ${part.filename ?? 'here'} went to the caller, and is too large to pass on.]`,
      };
    room -= size;
    return encodePart(part);
  });
  return { format: 1, status: 'completed', text, parts: stored };
}

export function resultIn(record: NodeRecord | undefined): NodeResult | undefined {
  return record?.status === 'completed'
    ? { text: record.text, parts: record.parts.map(decodePart) }
    : undefined;
}
