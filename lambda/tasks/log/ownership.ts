import { keyOf } from '../../core/keys.ts';
import type { Caller } from '../../core/contracts/turn.ts';
import type { Core } from '../scheduling/task-engine.ts';
import { Refusal } from '../refusal.ts';
import { type Shown, STATUS_ONLY } from './task-reader.ts';
import type { TaskOutline, TaskView } from './task-view.ts';

export function ownerKeyOf({ serverId }: Core, caller: Caller): string {
  return keyOf('owner', serverId, caller.id);
}

/** The caller is part of the key, so another caller's task cannot even be looked up. */
export function taskKeyOf({ serverId }: Core, caller: Caller, taskId: string): string {
  return keyOf('task', serverId, caller.id, taskId);
}

function found<Task>(task: Task | undefined): Task {
  if (!task) throw new Refusal('TASK_NOT_FOUND', 'There is no such task. It may have expired.');
  return task;
}

export async function findTask(core: Core, caller: Caller, taskId: string): Promise<TaskView> {
  return found(await core.reader.load(taskKeyOf(core, caller, taskId)));
}

export async function readTask(
  core: Core,
  caller: Caller,
  taskId: string,
  shown: Shown = STATUS_ONLY,
): Promise<TaskOutline> {
  return found(await core.reader.read(taskKeyOf(core, caller, taskId), shown));
}
