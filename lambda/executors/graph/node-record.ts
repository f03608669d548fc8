import { decodePart, type EncodedPart, encodePart, type Part } from '../../core/content.ts';
import { asStored, recordFormat, type Stamped } from '../../core/record-format.ts';
import { Journal } from '../../turn/journal.ts';
import type { CallRecord } from '../delegation/delegate.ts';

export type NodeEnd =
  | { status: 'completed'; text: string; parts: EncodedPart[] }
  | { status: 'failed'; text: string }
  | { status: 'skipped' };

/** What is stored about one node in one run. A node that has yet to start has no record. */
export type NodeRecord = { status: 'running'; call?: Stamped<CallRecord> } | NodeEnd;

export const NODE_FORMAT = recordFormat<NodeRecord>('graph node', { readers: { 1: asStored } });

export interface NodeStore {
  get(id: string): Stamped<NodeRecord> | undefined;
  /** Resolves once the record is stored. */
  set(id: string, record: Stamped<NodeRecord>): Promise<void>;
}

export type NodeJournal = Journal<string, Stamped<CallRecord>, NodeEnd>;

export function nodeJournal(store: NodeStore): NodeJournal {
  return new Journal({
    read(id) {
      const stored = store.get(id);
      if (!stored) return undefined;
      const record = NODE_FORMAT.open(stored);
      return record.status === 'running'
        ? { state: 'started', progress: record.call }
        : { state: 'ended', result: record };
    },
    async write(ids, entry) {
      const record: NodeRecord =
        entry.state === 'ended' ? entry.result : { status: 'running', call: entry.progress };
      for (const id of ids) await store.set(id, NODE_FORMAT.stamp(record));
    },
  });
}

/** What a graph's node produced, as the condition of an edge sees it. */
export interface NodeResult {
  /** The node's answer. */
  text: string;
  /** Its data and files. */
  parts: Part[];
}

/** Later nodes may run on another instance, so they get only what is stored. */
export function completedRecord({ text, parts }: NodeResult, fileBytes: number): NodeEnd {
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
  return { status: 'completed', text, parts: stored };
}

export function resultIn(record: NodeRecord | undefined): NodeResult | undefined {
  return record?.status === 'completed'
    ? { text: record.text, parts: record.parts.map(decodePart) }
    : undefined;
}
