import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { Model, ModelError, ModelMessage, ModelReply, ModelRequest } from 'a2a-cdk/runtime';
import { onTestFinished } from 'vitest';
import { aiSdkModel, type AiSdkModelOptions } from '../../../lambda/adapters/ai-sdk/ai-sdk-model.ts';
import { ANTHROPIC_KEY, type AnthropicServer, anthropicServer } from '../support/anthropic-server.ts';
import { type ChatScript, openAiServer } from '../support/openai-server.ts';

/** Claude over HTTP, until the test ends. */
export async function claude(script: AnthropicServer['script'], options?: AiSdkModelOptions) {
  const server = await anthropicServer(script);
  onTestFinished(() => server.close());
  const provider = createAnthropic({ baseURL: server.url, apiKey: ANTHROPIC_KEY });
  return { server, model: aiSdkModel(provider('claude-sonnet-4-5'), options) };
}

/** A Chat Completions model over HTTP, until the test ends. */
export async function chat(script: ChatScript, options?: AiSdkModelOptions, modelId = 'small') {
  const server = await openAiServer(script);
  onTestFinished(() => server.close());
  const provider = createOpenAICompatible({ name: 'local', baseURL: server.url, includeUsage: true });
  return { server, provider, model: aiSdkModel(provider(modelId), options) };
}

/** A script that gives these replies in turn, and then repeats the last. */
export const inTurn =
  <Reply>(...replies: Reply[]) =>
  () =>
    replies.length > 1 ? replies.shift()! : replies[0]!;

export const said = (text: string): ModelMessage => ({ role: 'user', content: [{ type: 'text', text }] });

/** One call, without the loop and its delays. */
export async function replyOf(model: Model, request: Partial<ModelRequest> = {}): Promise<ModelReply> {
  const whole = { messages: [said('Hi')], tools: [], signal: new AbortController().signal, ...request };
  for await (const event of model.stream(whole)) if (event.type === 'reply') return event.reply;
  throw new Error('The stream had no reply.');
}

export const errorOf = (model: Model, request?: Partial<ModelRequest>): Promise<ModelError> =>
  replyOf(model, request).then(
    () => Promise.reject(new Error('The call did not fail.')),
    (error) => error,
  );

export const TOKENS = { inputTokens: { total: 10 }, outputTokens: { total: 5 } };
export const finish = (unified = 'stop', raw = unified) => ({
  type: 'finish',
  finishReason: { unified, raw },
  usage: TOKENS,
});

/** A provider's model that gives these events, for what the two real providers never send. */
export function eventModel(script: () => object[] | ReadableStream, specificationVersion = 'v4') {
  const calls: any[] = [];
  const doStream = async (call: unknown) => {
    calls.push(call);
    const events = script();
    return { stream: Array.isArray(events) ? ReadableStream.from(events) : events };
  };
  return {
    specificationVersion,
    provider: 'other.chat',
    modelId: 'm',
    doStream,
    doGenerate: doStream,
    calls,
  } as any;
}
