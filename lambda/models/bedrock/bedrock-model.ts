import { trace } from '@opentelemetry/api';
import {
  type Model,
  ModelError,
  type ModelEvent,
  type ModelReply,
  type ModelRequest,
} from '../../core/contracts/model.ts';
import { devHooks } from '../../telemetry/dev-hooks.ts';
import { bindingOf } from './bound-thinking.ts';
import { classifyError } from './classify-error.ts';
import type { Connection } from './connection.ts';
import { toConverseRequest } from './converse-request.ts';
import { mediaOf } from './fit-media.ts';
import { guardCalls } from './guardrail.ts';
import type { BedrockOptions } from './options.ts';
import { ReplyBuilder } from './reply-builder.ts';
import { type Settings, settingsOf } from './settings.ts';

export type { BedrockCredentials, BedrockGuardrail, BedrockOptions } from './options.ts';

/** Any model that Amazon Bedrock serves through ConverseStream. */
export function bedrock(options: BedrockOptions = {}): Model {
  const settings = settingsOf(options);
  let connecting: Promise<Connection> | undefined;
  // Loaded on first use, so an agent with no model never pays for the client.
  const connection = (): Promise<Connection> =>
    (connecting ??= import('./connection.ts').then(({ connect }) => connect(settings)));
  return (
    devHooks()?.model ?? {
      id: settings.modelId,
      provider: 'aws.bedrock',
      stream: (request) => stream(connection, request, settings),
    }
  );
}

async function* stream(
  connect: () => Promise<Connection>,
  request: ModelRequest,
  settings: Settings,
): AsyncGenerator<ModelEvent> {
  const connection = await connect();
  const binding = bindingOf(request, settings);
  const input = toConverseRequest({ ...request, messages: binding.messages }, settings);
  const { maxTokens, temperature, topP, stopSequences } = input.inferenceConfig ?? {};
  trace.getActiveSpan()?.setAttributes({
    'gen_ai.request.max_tokens': maxTokens,
    'gen_ai.request.temperature': temperature,
    'gen_ai.request.top_p': topP,
    'gen_ai.request.stop_sequences': stopSequences,
    'aws.bedrock.guardrail.id': settings.guardrail?.id,
  });
  const builder = new ReplyBuilder(input);
  const hangUp = new AbortController();
  let reply: ModelReply | undefined;
  let drained = false;
  try {
    const signal = AbortSignal.any([request.signal, hangUp.signal]);
    for await (const event of (await connection.converse(input, signal)) ?? []) {
      builder.add(event);
      const text = event.contentBlockDelta?.delta?.text;
      if (text) yield { type: 'text', text };
    }
    drained = true;
    reply = builder.finish();
    if (reply && settings.guardrail) reply = await guardCalls(reply, request, settings.guardrail, connection);
  } catch (cause) {
    request.signal.throwIfAborted();
    throw classifyError(cause, {
      modelId: settings.modelId,
      region: connection.region,
      hasMedia: !drained && request.messages.some((message) => mediaOf(message).length > 0),
      tools: request.tools,
    });
  } finally {
    // Bedrock goes on writing, and billing, until the socket closes.
    if (!drained) hangUp.abort();
  }
  request.signal.throwIfAborted();
  if (!reply) throw new ModelError('transient', "The model's reply ended early.");
  yield { type: 'reply', reply: binding.bind(reply) };
}
