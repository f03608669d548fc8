// The record of an erasure, which is also the mark that keeps new data out. It holds only hashes, times and counts.
import { keyOf } from '../../core/keys.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import type { TaskHeader } from '../log/entries.ts';
import type { TaskRecords } from '../log/task-records.ts';
import { readVersioned, type Versioned } from '../log/versioned.ts';
import type { SummaryCursor } from '../ports.ts';
import type { Scope } from './work-in-progress.ts';

export interface Erasure extends Versioned {
  requestedAt: number;
  completedAt?: number;
  /** How many it has deleted. */
  tasks: number;
  /** Until then a worker has it, or it waits. A wake-up due at that time has been sent. */
  notBefore: number;
  /** By then, whatever could write back what has been deleted has ended. */
  sweepAt?: number;
  /** Set when a pass finds something for the first time, and until `sweepAt` has been put off for that. */
  hasNews?: true;
  /** The pass over the summaries that is under way, and how far it has come. */
  pass?: {
    stage: 'cancel' | 'delete';
    isSweep: boolean;
    after?: SummaryCursor;
    /** A cancel has yet to reach another agent, so the pass deletes nothing, and begins again later. */
    isHeldUp?: true;
  };
}

export const ERASURE_FORMAT = recordFormat<Erasure>('erasure', { readers: { 1: asStored } });

export const erasureKey = ({ owner, context = owner }: Scope): string => keyOf('erasure', context);

export function readErasure(records: TaskRecords, scope: Scope): Promise<Erasure | undefined> {
  return readVersioned(records, ERASURE_FORMAT, erasureKey(scope));
}

/** Which of the two is being erased, if either is. */
export async function beingErased(
  records: TaskRecords,
  { owner, contextKey }: TaskHeader,
): Promise<'caller' | 'context' | undefined> {
  const [caller, context] = await Promise.all([
    readErasure(records, { owner }),
    readErasure(records, { owner, context: contextKey }),
  ]);
  if (caller && !caller.completedAt) return 'caller';
  return context && !context.completedAt ? 'context' : undefined;
}
