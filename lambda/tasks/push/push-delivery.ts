// Step 9: the log is the outbox, and each webhook has a cursor in it.
import { SpanKind } from '@opentelemetry/api';
import { allEnded } from '../../core/promises.ts';
import { log } from '../../telemetry/log.ts';
import { record } from '../../telemetry/metrics.ts';
import { withSpan } from '../../telemetry/spans.ts';
import type { Core } from '../scheduling/task-engine.ts';
import type { Entry } from '../log/entries.ts';
import type { StoredEntry } from '../log/log-records.ts';
import type { Invocation } from '../operations.ts';
import { presentEvents } from '../log/present.ts';
import type { TaskOutline } from '../log/task-view.ts';
import type { WakeUp } from '../wake-up-sender.ts';
import { listWebhooks, type Webhook, writeWebhook } from './webhooks.ts';

const MAX_FAILURES = 10;
const FIRST_RETRY_MS = 2000;
/** The most that one entry's two events can take. */
const ENTRY_MS = 30_000;
const CLAIM_MS = 45_000;

/** Hurries a delivery along. Were this lost, the task's pending wake-up would deliver anyway. */
export async function announce(core: Core, task: string): Promise<void> {
  if (core.options.capabilities?.pushNotifications === false) return;
  if ((await listWebhooks(core, task)).some((webhook) => !webhook.gaveUpAt)) await core.wakeUps.send(task);
}

async function undelivered(core: Core, view: TaskOutline, { cursor }: Webhook): Promise<StoredEntry[]> {
  return (await core.log.entriesFrom(view.key, cursor + 1)).filter((entry) => entry.type !== 'text');
}

/** Keeps other workers off the webhook until then. The wake-up goes first, so that a crash strands nothing. */
async function hold(
  core: Core,
  view: TaskOutline,
  webhook: Webhook,
  ms: number,
): Promise<Webhook | undefined> {
  return writeWebhook(core, view, { ...webhook, notBefore: await core.wakeUps.send(view.key, ms) });
}

async function send(core: Core, view: TaskOutline, webhook: Webhook, entry: Entry): Promise<boolean> {
  const events = await presentEvents(core, view, entry, 'whole');
  const taskId = view.header.id;
  const span = {
    kind: SpanKind.CLIENT,
    parent: view.request.traceparent,
    attributes: { 'gen_ai.a2a.task.id': taskId },
  };
  try {
    for (const event of events)
      await withSpan('push', span, () => core.pushSender.send(webhook.config, event));
    return true;
  } catch (error) {
    const fields = { pushConfigId: webhook.config.id, failures: webhook.failures + 1, error };
    if (fields.failures < MAX_FAILURES) {
      log.warn('A push was not acknowledged, and will be sent again', fields);
      await hold(
        core,
        view,
        { ...webhook, failures: fields.failures },
        FIRST_RETRY_MS * 2 ** fields.failures,
      );
    } else if (await writeWebhook(core, view, { ...webhook, gaveUpAt: core.clock.now() })) {
      log.error('Gave up on a webhook. Creating its push config again resumes delivery', fields);
      record('PushesFailed');
    }
    return false;
  }
}

async function deliver(
  core: Core,
  view: TaskOutline,
  start: Webhook,
  { deadline = Infinity }: Invocation,
): Promise<void> {
  const { clock } = core;
  let webhook: Webhook | undefined = { ...start, notBefore: 0 };
  // Looks again after letting go: a wake-up that came meanwhile found the webhook held, and left it.
  for (let entries; (entries = await undelivered(core, view, webhook)).length > 0;) {
    for (const entry of entries) {
      if (webhook.notBefore < clock.now() + ENTRY_MS) webhook = await hold(core, view, webhook, CLAIM_MS);
      if (!webhook || !(await send(core, view, webhook, await entry.whole()))) return;
      const mustStop = core.closing.aborted || deadline - clock.now() < ENTRY_MS;
      const notBefore: number = mustStop || entry === entries.at(-1) ? 0 : webhook.notBefore;
      webhook = await writeWebhook(core, view, {
        ...webhook,
        cursor: entry.position,
        failures: 0,
        notBefore,
      });
      if (!webhook) return;
      if (mustStop) {
        await core.wakeUps.send(view.key);
        return;
      }
    }
  }
}

export async function deliverPushes(
  core: Core,
  view: TaskOutline,
  { dueAt }: WakeUp,
  invocation: Invocation,
): Promise<void> {
  if (core.options.capabilities?.pushNotifications === false) return;
  const due = (await listWebhooks(core, view.key)).filter(
    ({ gaveUpAt, cursor, notBefore }) =>
      !gaveUpAt && cursor < view.position && notBefore <= Math.max(core.clock.now(), dueAt),
  );
  await allEnded(due.map((webhook) => deliver(core, view, webhook, invocation)));
}
