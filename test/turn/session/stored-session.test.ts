import { expect, it } from 'vitest';
import type { Call, SessionData } from '../../../lambda/turn/session/session-data.ts';
import { fromStored, toStored } from '../../../lambda/turn/session/stored-session.ts';

const call = (id: string, fields: Partial<Call> = {}): Call => ({
  id,
  blockId: id,
  name: 'act',
  input: {},
  status: 'paused',
  checkpoint: {},
  pause: { kind: 'input', parts: [] },
  ...fields,
});
const [asking, held] = [call('asking'), call('held', { held: { shown: [] } })];
const pause = { taskId: 'task', turnId: 'first', expiresAt: 1 };
const turn = (id: string, calls: Call[] = []): any => ({ id, taskId: 'task', calls });
const session = (...calls: Call[]): SessionData => ({
  messages: [],
  state: {},
  turn: turn('first'),
  paused: [{ ...pause, calls }],
  pausedHooks: [{ ...pause, checkpoint: {} }],
});

it.each([[[held]], [[asking, held]]])('keeps a call that has run from 0.1.0, and reads it back', (calls) => {
  const stored = toStored(session(...calls));
  expect(stored.paused.flatMap((entry) => entry.calls)).toEqual(calls.slice(0, -1));
  expect(fromStored(stored)).toEqual(session(...calls));
});

it('lets 0.1.0 see a request for credentials, so that it keeps the answer from the model', () => {
  const data = session({ ...held, pause: { kind: 'auth', parts: [] } });
  expect(toStored(data)).toEqual(data);
});

it('stores a resumed call that has run as started', () => {
  const calls = [asking, held].map((each): Call => ({ ...each, status: 'new' }));
  const stored = toStored({ ...session(), turn: turn('second', calls) });
  expect(stored.turn!.calls.map(({ status }) => status)).toEqual(['new', 'started']);
});

it.each([
  ['runs a later turn of the task', { turn: turn('second'), paused: [] }],
  [
    'has paused the task again',
    { turn: undefined, paused: [{ taskId: 'task', expiresAt: 1, calls: [asking] }] },
  ],
])('forgets held calls and hooks when 0.1.0 %s', (_, changes) => {
  const read = fromStored({ ...toStored(session(held)), ...structuredClone(changes) });
  expect([read.paused, read.pausedHooks]).toEqual([changes.paused, []]);
});
