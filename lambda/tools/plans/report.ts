import { forModel } from '../../executors/delegation/relay-result.ts';
import { NODE_FORMAT, type NodeRecord, resultIn } from '../../executors/graph/node-record.ts';
import { shortened } from '../common/result-text.ts';
import type { Plan } from './plan.ts';

function recordsOf({ run }: Plan): Map<string, NodeRecord> {
  return new Map(run?.records.map(([id, stored]) => [id, NODE_FORMAT.open(stored)]));
}

export function statusOf(plan: Plan): 'created' | 'unfinished' | 'failed' | 'completed' {
  const { steps, run } = plan;
  if (!run) return 'created';
  const statuses = [...recordsOf(plan).values()].map(({ status }) => status);
  if (statuses.length < steps.length || statuses.includes('running')) return 'unfinished';
  return statuses.includes('failed') ? 'failed' : 'completed';
}

/** The plan and its latest run, for the model. */
export function reportOn(id: string, plan: Plan): string {
  const records = recordsOf(plan);
  const sections = plan.steps.map((step) => {
    const record = records.get(step.id);
    const result = resultIn(record);
    const after = plan.links.filter(({ to }) => to === step.id).map(({ from }) => from);
    const status = !record || record.status === 'running' ? 'not finished' : record.status;
    const heading = `## ${step.id}${after.length > 0 ? ` (after ${after.join(', ')})` : ''}: ${status}`;
    const body = result
      ? forModel(result.text, result.parts)
      : record?.status === 'failed'
        ? record.text
        : '';
    return body ? `${heading}\n${body}` : heading;
  });
  return shortened([`# ${id}: ${statusOf(plan)}`, ...sections].join('\n\n'));
}
