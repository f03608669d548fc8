import { randomUUID } from 'node:crypto';
import { readRecord, writeRecord } from '../../core/record-format.ts';
import { keyOf } from '../../core/keys.ts';
import { fromStore } from '../../core/errors.ts';
import type { Core } from '../scheduling/task-engine.ts';
import { deleteAfter } from '../log/task-log.ts';
import type { TaskOutline } from '../log/task-view.ts';
import type { PushConfig } from '../../core/wire.ts';

/** A push config, and how far it has been served. */
export interface Webhook {
  config: PushConfig;
  /** The last log position delivered. */
  cursor: number;
  failures: number;
  /** Until then a worker is delivering, or a retry is waiting. A wake-up due at that time has been sent. */
  notBefore: number;
  gaveUpAt?: number;
  version?: string;
}

export async function listWebhooks({ backend }: Core, task: string): Promise<Webhook[]> {
  const stored = await fromStore('read webhooks', () => backend.pushConfigs.list(task));
  return stored.map(({ version, body }) => ({ ...readRecord<Webhook>('webhook', body), version }));
}

/** Resolves to undefined when the webhook has changed or been deleted since it was read. */
export async function writeWebhook(
  core: Core,
  view: TaskOutline,
  { version: expected, ...webhook }: Webhook,
): Promise<Webhook | undefined> {
  const record = { version: randomUUID(), body: writeRecord(webhook) };
  const key = keyOf(webhook.config.id);
  const written = await fromStore('save a webhook', () =>
    core.backend.pushConfigs.write(view.key, key, record, expected, deleteAfter(view)),
  );
  if (written) return { ...webhook, version: record.version };
  return (await listWebhooks(core, view.key)).find(({ version }) => version === record.version);
}

export function deleteWebhook({ backend }: Core, task: string, id: string): Promise<void> {
  return fromStore('delete a webhook', () => backend.pushConfigs.delete(task, keyOf(id)));
}
