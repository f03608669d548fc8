// Observations as the log holds them, and those that its other entries imply.
import { inspect } from 'node:util';
import { decodePart, type Json, textOf } from '../../core/content.ts';
import type { ErrorDetail } from '../../core/operators/replies.ts';
import { shorten } from '../../core/text.ts';
import type { ObservedContent } from '../../telemetry/observations.ts';
import { approvalIn } from '../../turn/pauses.ts';
import type { Entry, ObservedEntry } from './entries.ts';
import type { StoredEntry } from './log-records.ts';

const MAX_EXCERPT_CHARACTERS = 16_000;
const MAX_ERROR_CHARACTERS = 4000;
const MAX_CAUSES = 3;

/** The value itself, or the start of its text. */
export function excerptOf(value: unknown): Json | undefined {
  if (typeof value === 'string') return shorten(value, MAX_EXCERPT_CHARACTERS);
  const text = JSON.stringify(value) as string | undefined;
  if (text === undefined) return undefined;
  return text.length > MAX_EXCERPT_CHARACTERS ? excerptOf(text) : (JSON.parse(text) as Json);
}

/** Reading an error can run its owner's getters, and what they throw must not change how a task ends. */
function detailOf(thrown: unknown, depth = 0): ErrorDetail {
  try {
    return readError(thrown, depth);
  } catch {
    return { name: typeof thrown, message: 'What was thrown cannot be read.' };
  }
}

function readError(thrown: unknown, depth: number): ErrorDetail {
  const cut = (text: unknown): string => shorten(String(text), MAX_ERROR_CHARACTERS);
  if (!(thrown instanceof Error))
    return { name: typeof thrown, message: cut(typeof thrown === 'string' ? thrown : inspect(thrown)) };
  const { name, message, stack, code, errors } = thrown as Error & { code?: unknown; errors?: unknown[] };
  const cause = thrown.cause ?? errors?.[0];
  return {
    name: cut(name),
    message: cut(message),
    code: typeof code === 'string' || typeof code === 'number' ? cut(code) : undefined,
    stack: stack && cut(stack),
    cause: cause !== undefined && depth < MAX_CAUSES ? detailOf(cause, depth + 1) : undefined,
  };
}

export function storedContent({ input, result, error }: ObservedContent): ObservedEntry['content'] {
  return {
    input: excerptOf(input),
    result: excerptOf(result),
    error: error === undefined ? undefined : detailOf(error),
  };
}

/** An approval that has been requested, and not decided. */
export interface OpenApproval {
  approvalId: string;
  /** Only where the caller decides. A group's decision is observed, and names its tool itself. */
  tool?: string;
}

export type Observed = Pick<ObservedEntry, 'observation' | 'content'>;

function askedOfCaller(entry: Entry): Observed[] {
  if (entry.type !== 'settled' || !entry.state.endsWith('-required')) return [];
  return (entry.message ?? [])
    .flatMap(({ data }) => (data as { approvals?: Json } | null | undefined)?.approvals ?? [])
    .flatMap((asked) => {
      const { id, tool, input } = Object(asked) as Record<string, Json>;
      if (typeof id !== 'string' || typeof tool !== 'string') return [];
      return { observation: { kind: 'approval-requested', approvalId: id, tool }, content: { input } };
    });
}

async function decidedByCaller(stored: StoredEntry, open: OpenApproval[]): Promise<Observed[]> {
  const entry = open.some(({ tool }) => tool) ? await stored.whole() : undefined;
  if (entry?.type !== 'message') return [];
  const { parts } = entry.message;
  const answer = { parts: parts.map(decodePart), text: textOf(parts) };
  return open.flatMap(({ approvalId, tool }) => {
    const approved = approvalIn(answer, { id: approvalId });
    if (!tool || approved === undefined) return [];
    return { observation: { kind: 'approval-decided', approvalId, tool, approved } };
  });
}

/** What one entry tells, and the approvals that are open after it. A request that is open is not told again. */
export async function observedIn(
  stored: StoredEntry,
  open: OpenApproval[],
): Promise<{ observed: Observed[]; open: OpenApproval[] }> {
  const entry = await (stored.type === 'observed' ? stored.whole() : stored.outline());
  const told =
    entry.type === 'observed'
      ? [entry]
      : entry.type === 'message'
        ? await decidedByCaller(stored, open)
        : askedOfCaller(entry);
  const after = new Map(open.map((approval) => [approval.approvalId, approval]));
  const observed = told.filter(({ observation }) => {
    if (observation.kind === 'approval-decided') after.delete(observation.approvalId);
    if (observation.kind !== 'approval-requested') return true;
    const { approvalId, approvedBy, tool } = observation;
    return !after.has(approvalId) && after.set(approvalId, { approvalId, ...(!approvedBy && { tool }) });
  });
  return { observed, open: [...after.values()] };
}
