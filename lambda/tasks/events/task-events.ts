// Which events an entry of the log gives.
import { nameOf } from '../../core/access/end-user.ts';
import type { TaskEvent } from '../../core/contracts/task-event.ts';
import { idOf } from '../../core/keys.ts';
import { plainState, type TaskState } from '../../core/task-state.ts';
import type { Observation } from '../../telemetry/observations.ts';
import type { Entry } from '../log/entries.ts';
import { statusOf } from '../log/events.ts';
import type { StoredEntry } from '../log/log-records.ts';
import { observedIn, type OpenApproval } from '../log/observed.ts';
import type { TaskOutline } from '../log/task-view.ts';

/** An entry gives a state and any approvals, of which a pause shows at most one for each call of a step. */
const SEQUENCE_STEP = 1000;

/** What a listener has been told so far. */
export interface Told {
  state?: TaskState;
  open?: OpenApproval[];
}

type Particulars = Omit<TaskEvent, 'id' | 'time' | 'sequence' | 'taskId' | 'contextId' | 'caller'>;

function particularsOf(observation: Observation): Particulars[] {
  const { kind: type, ...fields } = observation;
  if (type === 'model-call' || type === 'error') return [];
  const { journal: _, ...shown } = fields as { journal?: string };
  return [{ type, ...shown }];
}

export function mayGiveEvents(entry: Entry, { header }: TaskOutline): boolean {
  if (entry.type === 'observed') return particularsOf(entry.observation).length > 0;
  return entry.type !== 'progress' && statusOf(entry, header) !== undefined;
}

export async function eventsIn(
  view: TaskOutline,
  stored: StoredEntry,
  told: Told,
): Promise<{ events: TaskEvent[]; told: Told }> {
  const { key, header } = view;
  const entry = await stored.outline();
  const status = statusOf(entry, header);
  const state = status ? plainState(status.state) : told.state;
  const { observed, open } = await observedIn(stored, told.open ?? []);
  const changed: Particulars[] = state === told.state ? [] : [{ type: 'state-changed', state }];
  const others = observed.flatMap(({ observation }) => particularsOf(observation));
  // An approval is requested before its pause, and decided by the message that ends that.
  const events = [...others, ...changed].map((particulars, index) => {
    // A rerun may log an observation again, which is the same event.
    const subject = particulars.callId ?? particulars.approvalId ?? '';
    const place = entry.type === 'observed' ? '' : entry.position;
    return {
      id: idOf('event', key, header.expiresAt, particulars.type, subject, place),
      ...particulars,
      time: new Date(entry.at).toISOString(),
      sequence: entry.position * SEQUENCE_STEP + index,
      taskId: header.id,
      contextId: header.contextId,
      caller: nameOf(view.request.caller),
    };
  });
  return { events, told: { state, open } };
}
