// A session as it is stored, in a form that 0.1.0 can continue from. That release keeps the fields that it does not
// know, and acts on none of them.
import type { Call, KeptCalls, SessionData } from './session-data.ts';

interface StoredSession extends SessionData {
  /** Paused calls whose tool has run. 0.1.0 would run them again from `paused`; here it leaves them alone. */
  heldCalls?: KeptCalls[];
}

/** 0.1.0 keeps credentials from the model only if it finds the call that asked for them. */
const isSetApart = ({ held, pause }: Call): boolean => Boolean(held) && pause?.kind !== 'auth';

/** 0.1.0 would run a `new` call, though this one only waits for its hook to go on. */
const startedIfHeld = (call: Call): Call =>
  call.held && call.status === 'new' ? { ...call, status: 'started' } : call;

function withCalls(entries: KeptCalls[], wanted: (call: Call) => boolean): KeptCalls[] {
  return entries
    .map((entry) => ({ ...entry, calls: entry.calls.filter(wanted) }))
    .filter(({ calls }) => calls.length > 0);
}

export function toStored(data: SessionData): StoredSession {
  const turn = data.turn && { ...data.turn, calls: data.turn.calls.map(startedIfHeld) };
  const heldCalls = withCalls(data.paused, isSetApart);
  if (heldCalls.length === 0) return { ...data, turn };
  return { ...data, turn, paused: withCalls(data.paused, (call) => !isSetApart(call)), heldCalls };
}

export function fromStored({ heldCalls = [], ...data }: StoredSession): SessionData {
  // Once 0.1.0 has taken a task's answer, what it left behind belongs to a question that is over.
  const stillWaits = ({ taskId, turnId }: Pick<KeptCalls, 'taskId' | 'turnId'>): boolean =>
    (data.turn?.taskId !== taskId || data.turn.id === turnId) &&
    data.paused.every((entry) => entry.taskId !== taskId || entry.turnId === turnId);

  data.pausedHooks &&= data.pausedHooks.filter(stillWaits);
  for (const held of heldCalls.filter(stillWaits)) {
    const others = data.paused.find(({ taskId }) => taskId === held.taskId);
    if (others) others.calls.push(...held.calls);
    else data.paused.push(held);
  }
  return data;
}
