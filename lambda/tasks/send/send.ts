import { randomUUID } from 'node:crypto';
import { checkParts, encodePart } from '../../core/content.ts';
import { accept } from './accept.ts';
import type { Core } from '../scheduling/task-engine.ts';
import { follow } from '../read/follow.ts';
import { MAX_EVENT_BYTES } from '../limits.ts';
import { incomingOf } from '../open-turn.ts';
import type { Call } from '../operations.ts';
import { presentEvents, presentTask } from '../log/present.ts';
import { checkWebhookUrl } from '../push/push-configs.ts';
import { splitEvent } from '../read/split-events.ts';
import type { TaskView } from '../log/task-view.ts';
import type { SendRequest, SendResponse, StreamResponse, WireMessage } from '../../core/wire.ts';

/** Checks what can be checked before any write, and lets the agent answer with no task. */
async function replyDirectly(
  core: Core,
  { message, metadata, configuration }: SendRequest,
  { caller, extensions }: Call,
): Promise<WireMessage | undefined> {
  const webhook = configuration?.taskPushNotificationConfig;
  if (webhook) checkWebhookUrl(core, webhook.url, 'configuration.taskPushNotificationConfig.url');
  if (message.taskId || !core.options.directReply) return undefined;
  const { contextId = randomUUID() } = message;
  const acceptedOutputModes = configuration?.acceptedOutputModes;
  const content = await core.options.directReply(
    incomingOf({ message, metadata, caller, extensions, acceptedOutputModes }, contextId),
  );
  if (content === undefined) return undefined;
  const parts = checkParts(content).map(encodePart);
  if (Buffer.byteLength(JSON.stringify(parts)) > MAX_EVENT_BYTES)
    throw new RangeError(`A direct reply holds at most ${MAX_EVENT_BYTES} bytes.`);
  return { messageId: randomUUID(), role: 'ROLE_AGENT', contextId, parts };
}

/** A snapshot, then every later event. */
export async function* streamTask(
  core: Core,
  view: TaskView,
  call: Call,
  isDone: () => boolean,
  historyLength?: number,
): AsyncGenerator<StreamResponse> {
  yield* splitEvent({ task: await presentTask(core, view, { historyLength }) });
  for await (const entry of follow(core, view, call, isDone)) {
    yield* (await presentEvents(core, view, entry, core.options.streamTextAs)).flatMap(splitEvent);
  }
}

export async function sendMessage(core: Core, request: SendRequest, call: Call): Promise<SendResponse> {
  const message = await replyDirectly(core, request, call);
  if (message) return { message };
  const { returnImmediately = false, historyLength } = request.configuration ?? {};
  const view = await accept(core, request, call, !returnImmediately);
  for await (const _ of follow(core, view, call, () => returnImmediately || view.settled));
  return { task: await presentTask(core, view, { historyLength }) };
}

export async function streamMessage(
  core: Core,
  request: SendRequest,
  call: Call,
): Promise<AsyncIterable<StreamResponse>> {
  const message = await replyDirectly(core, request, call);
  if (message) {
    return (async function* () {
      yield { message };
    })();
  }
  const view = await accept(core, request, call, true);
  return streamTask(core, view, call, () => view.settled, request.configuration?.historyLength);
}
