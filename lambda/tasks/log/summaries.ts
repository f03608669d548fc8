import { fromStore } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { deleteAfter } from './task-log.ts';
import type { TaskRecords } from './task-records.ts';
import type { TaskOutline } from './task-view.ts';

export function saveSummary({ backend }: TaskRecords, view: TaskOutline): Promise<void> {
  const { key: task, header, status, position } = view;
  const { owner, contextKey: context, expiresAt } = header;
  const summary = {
    task,
    owner,
    context,
    state: status.state,
    updatedAt: Date.parse(status.timestamp),
    position,
    expiresAt,
  };
  return fromStore('save the task summary', () => backend.tasks.putSummary(summary, deleteAfter(view)));
}

/** For steps that must not fail over a summary. The task's next wake-up writes it again. */
export function trySaveSummary(records: TaskRecords, view: TaskOutline): Promise<void> {
  return saveSummary(records, view).catch((error: unknown) =>
    log.warn('A task summary is stale for now', { error }),
  );
}
