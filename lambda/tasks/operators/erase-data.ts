// Where a caller's data is, and how each part is deleted. All of it is safe to repeat.
import { fromStore } from '../../core/errors.ts';
import { allEnded } from '../../core/promises.ts';
import type { SandboxWorkspace } from '../../workspace/client.ts';
import { meterKey } from '../access/caller-meter.ts';
import { callerKey } from '../callers/caller-list.ts';
import { cancelRetryKey } from '../cancel/cancel-retries.ts';
import { placeKey } from '../events/deliver-events.ts';
import { attachedLogs } from '../log/attached-logs.ts';
import type { TaskStore } from '../ports.ts';
import { LISTENER_NAMES } from '../push/push-dependencies.ts';
import { deleteWebhook, listWebhooks } from '../push/webhooks.ts';
import type { TaskEngine } from '../scheduling/task-engine.ts';
import { alarmKey } from '../scheduling/waiting.ts';
import { inBatches } from './batches.ts';
import { sessionStoresOf } from './context-stores.ts';

type Kind = Parameters<Required<TaskStore>['deleteRecord']>[0];

// The server has checked at start-up that its stores have these methods.
export function deleteRecord({ backend }: TaskEngine, kind: Kind, key: string): Promise<void> {
  return fromStore('delete a record', () => backend.tasks.deleteRecord!(kind, key));
}

function deleteFiles({ backend }: TaskEngine, folder: string): Promise<void> {
  return fromStore('delete files', () => backend.files.deleteFolder!(folder));
}

async function deleteLog(engine: TaskEngine, key: string): Promise<void> {
  await deleteRecord(engine, 'log', key);
  await deleteFiles(engine, key);
}

/** What lists its attached logs stays until the sweep, since a stale runner may write to one again. */
export async function eraseTask(engine: TaskEngine, task: string, isSweep: boolean): Promise<void> {
  await deleteLog(engine, task);
  const [webhooks, attached] = await Promise.all([listWebhooks(engine, task), attachedLogs(engine, task)]);
  const locks = [
    alarmKey({ key: task }),
    cancelRetryKey(task),
    ...LISTENER_NAMES.map((name) => placeKey(task, name)),
  ];
  await allEnded([
    ...locks.map((key) => deleteRecord(engine, 'lock', key)),
    ...webhooks.map(({ config }) => deleteWebhook(engine, task, config.id)),
    inBatches(attached, async ({ kind, key, listing }) => {
      await deleteLog(engine, key);
      if (kind === 'approval') await deleteRecord(engine, 'summary', key);
      if (isSweep) await deleteRecord(engine, 'summary', listing);
    }),
  ]);
}

async function eraseWorkspace({ backend }: TaskEngine, context: string): Promise<void> {
  const workspace = backend.workspaces?.(context);
  if (!workspace) return;
  if ('erase' in workspace) return (workspace as SandboxWorkspace).erase();
  // A workspace of the user's own has only the public methods.
  const names = new Set((await workspace.list()).map(({ path }) => path.split('/')[0]!));
  for (const name of names) await workspace.remove(name);
}

/** Before its tasks, since a factory needs one of those to say where the session is. */
export async function eraseContext(engine: TaskEngine, context: string, tasks: string[]): Promise<void> {
  // First, since a tool's cleanup may still write.
  await engine.operated?.warm.evict(context);
  const stores = await sessionStoresOf(engine, tasks);
  await allEnded([
    ...stores.map((store) => fromStore('delete a session', () => store.deleteFolder!(context))),
    fromStore('delete a workspace', () => eraseWorkspace(engine, context)),
    deleteFiles(engine, context),
    deleteRecord(engine, 'lock', context),
  ]);
}

/** What belongs to none of its contexts. */
export function eraseCaller(engine: TaskEngine, owner: string): Promise<void> {
  return allEnded([
    deleteRecord(engine, 'lock', callerKey(owner)),
    deleteRecord(engine, 'summary', callerKey(owner)),
    deleteRecord(engine, engine.backend.tasks.changeCounters ? 'counters' : 'lock', meterKey(owner)),
  ]);
}
