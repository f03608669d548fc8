// What a task waits for. Its sleeps and callbacks are read from its journals.
import { randomUUID } from 'node:crypto';
import { asStored, recordFormat } from '../../lambda/core/record-format.ts';
import { readTask } from '../../lambda/tasks/log/ownership.ts';
import type { TaskOutline } from '../../lambda/tasks/log/task-view.ts';
import type { TaskEngine } from '../../lambda/tasks/scheduling/task-engine.ts';
import { callbackInbox } from '../../lambda/tasks/scheduling/waiting.ts';
import { CALLBACK_PATH, callbackKey, closeCallback, isOver } from '../../lambda/turn/steps/callbacks.ts';
import { engineOf, type TaskPlace } from './console-agent.ts';
import { entriesOf, type JournalEntry } from './journals.ts';
import { skipKeyOf } from './record/dev-scope.ts';
import type { OpenWait } from './replies.ts';

const MAX_SHOWN_WAITS = 50;

/** Opens the callback that ends a sleep. */
const SKIP_FORMAT = recordFormat<{ writeId: string }>('skipped sleep', { readers: { 1: asStored } });

type Found = Omit<OpenWait, 'agent'> & { key: string };

function waitIn(entry: JournalEntry, agentPath: string): Found[] {
  const { kind, name = '' } = entry;
  if (entry.state !== 'started') return [];
  if (kind === 'sleep') {
    const key = skipKeyOf(entry.journal, entry.key);
    return [{ kind, name, until: entry.progress as number, key, target: key }];
  }
  if (kind !== 'callback') return [];
  const { secret, until } = entry.progress as { secret: string; until: number };
  return [{ kind, name, until, key: callbackKey(secret), target: agentPath + CALLBACK_PATH + secret }];
}

async function waitsIn(engine: TaskEngine, view: TaskOutline, agentPath: string): Promise<Found[]> {
  const { journals, clock } = engine;
  const open: Found[] = [];
  const entries = view.terminal ? [] : await entriesOf(engine, view.key);
  for (const found of entries.flatMap((entry) => waitIn(entry, agentPath))) {
    // A sleep that has lost a race stays in its journal.
    const isLeftOver = found.kind === 'sleep' && view.wait && !view.wait.callbacks.includes(found.key);
    if (isLeftOver || (await isOver(journals, { ...found, callbacks: [found.key] }, clock.now()))) continue;
    if (open.push(found) === MAX_SHOWN_WAITS) break;
  }
  return open;
}

export async function openWaits({ agent, caller, taskId }: TaskPlace): Promise<OpenWait[]> {
  const engine = await engineOf(agent, caller);
  const view = await readTask(engine, caller, taskId);
  const approvals = (view.wait?.approvals ?? []).map(({ id, tool, approvedBy, expiresAt }): Found => ({
    kind: 'approval',
    name: `${approvedBy} to approve ${tool}`,
    until: Date.parse(expiresAt),
    key: id,
    target: id,
  }));
  const found = [...approvals, ...(await waitsIn(engine, view, new URL(agent.url).pathname))];
  return found.map(({ key: _, ...wait }) => ({ agent: agent.name, ...wait }));
}

/** Resolves to false unless the task has this sleep open. */
export async function skipSleep(place: TaskPlace, key: string): Promise<boolean> {
  const { agent, caller, taskId } = place;
  if (!(await openWaits(place)).some(({ kind, target }) => kind === 'sleep' && target === key)) return false;
  const engine = await engineOf(agent, caller);
  const view = await readTask(engine, caller, taskId);
  const { journals } = engine;
  const { expiresAt } = view.header;
  await journals.append(key, 0, SKIP_FORMAT.write({ writeId: randomUUID() }), expiresAt);
  return callbackInbox(engine).deliver(view.key, () =>
    closeCallback(journals, key, expiresAt, { at: engine.clock.now() }),
  );
}
