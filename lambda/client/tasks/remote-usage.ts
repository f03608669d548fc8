import type { AgentResult } from '../../core/contracts/invokable.ts';
import type { Usage } from '../../core/contracts/model.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { isObject } from '../../core/json-shape.ts';
import { USAGE_FIELDS } from '../../core/usage.ts';
import { noteDownstreamUsage } from '../../turn/downstream-usage.ts';
import { INTERNALS } from '../../turn/turn-internals.ts';

/** The known fields of another server's report that hold a count. Undefined if one of the two main ones does not. */
export function usageIn(report: unknown): Usage | undefined {
  if (!isObject(report)) return undefined;
  const counts = USAGE_FIELDS.map((field) => [field, report[field]] as const).filter(
    ([, count]) => Number.isSafeInteger(count) && (count as number) >= 0,
  );
  const usage = Object.fromEntries(counts) as Partial<Usage>;
  return 'inputTokens' in usage && 'outputTokens' in usage ? (usage as Usage) : undefined;
}

/** Counts a remote task in the turn that called it. A test's own object in place of a turn counts nothing. */
export function countUsage(
  parent: Turn | undefined,
  { taskId, usage, downstreamUsage }: Pick<AgentResult, 'taskId' | 'usage' | 'downstreamUsage'>,
  client: string,
): void {
  if (parent && INTERNALS in parent)
    noteDownstreamUsage(parent, { taskId, usage: usageIn(usage), downstreamUsage }, client);
}
