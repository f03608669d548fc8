import { StoreUnavailable } from '../../core/errors.ts';
import { idOf, keyOf } from '../../core/keys.ts';
import type { NewPushConfig, PushConfig } from '../../core/wire.ts';
import { MAX_WEBHOOKS } from '../limits.ts';
import type { TaskOutline } from '../log/task-view.ts';
import { Refusal } from '../refusal.ts';
import type { PushDependencies } from './push-dependencies.ts';
import { listWebhooks, writeWebhook } from './webhooks.ts';

export function checkWebhookUrl(push: PushDependencies, url: string, field: string, anyHost = false): void {
  try {
    push.checkUrl(url, { anyHost });
  } catch (error) {
    throw new Refusal('INVALID_PARAMS', (error as Error).message, field);
  }
}

/** Creates or replaces a webhook. A new one gets the entries after `cursor`; a replaced one keeps its place. */
export async function saveWebhook(
  push: PushDependencies,
  view: TaskOutline,
  given: NewPushConfig,
  cursor: number,
): Promise<PushConfig> {
  // Derived, so that a retry does not add a second one.
  const config = {
    ...given,
    id: given.id ?? idOf(view.key, given.url, given.token ?? ''),
    taskId: view.header.id,
  };
  for (let attempt = 0; attempt < 5; attempt++) {
    const webhooks = await listWebhooks(push, view.key);
    const existing = webhooks.find((webhook) => webhook.config.id === config.id);
    if (existing && !existing.gaveUpAt && JSON.stringify(existing.config) === JSON.stringify(config))
      return config;
    if (!existing && webhooks.length >= MAX_WEBHOOKS) {
      throw new Refusal(
        'INVALID_PARAMS',
        `A task has at most ${MAX_WEBHOOKS} push configs. Delete one first.`,
        'url',
      );
    }
    const webhook = {
      config,
      cursor: existing?.cursor ?? cursor,
      failures: 0,
      notBefore: 0,
      version: existing?.version,
    };
    if (await writeWebhook(push, view, webhook)) return config;
  }
  throw new StoreUnavailable('Too many requests are changing this push config at once.');
}

export async function getPushConfig(
  push: PushDependencies,
  view: TaskOutline,
  id: string,
): Promise<PushConfig> {
  const found = (await listWebhooks(push, view.key)).find(({ config }) => config.id === id);
  if (!found) throw new Refusal('TASK_NOT_FOUND', 'The task has no such push config.');
  return found.config;
}

export async function listPushConfigs(
  push: PushDependencies,
  view: TaskOutline,
  { pageSize, pageToken = '' }: { pageSize?: number; pageToken?: string },
): Promise<{ configs: PushConfig[]; nextPageToken: string }> {
  if (!/^([\da-f]{64})?$/.test(pageToken))
    throw new Refusal('INVALID_PARAMS', 'This page token was not issued here.', 'pageToken');
  const rest = (await listWebhooks(push, view.key))
    .map(({ config }) => config)
    .filter(({ id }) => keyOf(id) > pageToken);
  const configs = rest.slice(0, pageSize || MAX_WEBHOOKS);
  const last = configs.length < rest.length ? configs.at(-1) : undefined;
  return { configs, nextPageToken: last ? keyOf(last.id) : '' };
}
