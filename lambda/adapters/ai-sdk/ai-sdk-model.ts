import { type Model, ModelError, type ModelEvent, type ModelRequest, type ToolSpec } from 'a2a-cdk/runtime';
import type { LanguageModel } from 'ai';
import { warnOnce } from '../shared/warn.ts';
import { classifyError, isFiltered } from './model-errors.ts';
import { type AiSdkModelOptions, checkOptions } from './model-options.ts';
import { toPrompt } from './model-prompt.ts';
import { filteredReply, ReplyBuilder } from './model-reply.ts';
import type { ProviderCall, ProviderMessage, ProviderModel, ProviderPart } from './model-spec.ts';
import { currentModel } from './model-versions.ts';

export type { AiSdkModelOptions } from './model-options.ts';

/** A language model of any AI SDK provider, as an agent's `model`. The kit's own loop calls it. */
export function aiSdkModel(model: Exclude<LanguageModel, string>, options: AiSdkModelOptions = {}): Model {
  checkOptions(options);
  const current = currentModel(model, options);
  return {
    id: current.modelId,
    // What follows the dot names an API, as in `openai.responses`.
    provider: current.provider.split('.')[0],
    stream: (request) => stream(current, request, options),
  };
}

async function* stream(
  model: ProviderModel,
  { systemPrompt, messages, tools, signal }: ModelRequest,
  { headers, ...settings }: AiSdkModelOptions,
): AsyncGenerator<ModelEvent> {
  const label = `${model.modelId} (${model.provider})`;
  const writtenBy = `${model.provider}:${model.modelId}`;
  const prompt: ProviderMessage[] = toPrompt(messages, writtenBy);
  if (systemPrompt?.trim()) prompt.unshift({ role: 'system', content: systemPrompt.toWellFormed() });
  const builder = new ReplyBuilder(writtenBy);
  const hangUp = new AbortController();
  try {
    const abortSignal = AbortSignal.any([signal, hangUp.signal]);
    const result = await model.doStream({
      ...settings,
      ...toolSettings(tools),
      prompt,
      headers: typeof headers === 'function' ? await headers() : headers,
      abortSignal,
    });
    // The pipe ends the wait on a cancel, even if the provider ignores the signal.
    const parts = result.stream.pipeThrough(new TransformStream<ProviderPart, ProviderPart>(), {
      signal: abortSignal,
    });
    for await (const part of parts) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'stream-start') warnOfIgnored(label, part);
      builder.add(part);
      if (part.type === 'text-delta' && part.delta) yield { type: 'text', text: part.delta };
    }
  } catch (cause) {
    signal.throwIfAborted();
    if (!isFiltered(cause)) throw classifyError(cause, { label, hasFiles: prompt.some(hasFiles), tools });
    yield { type: 'reply', reply: filteredReply({ inputTokens: 0, outputTokens: 0 }) };
    return;
  } finally {
    // A provider goes on writing, and billing, until the socket closes.
    hangUp.abort();
  }
  signal.throwIfAborted();
  const reply = builder.finish();
  if (!reply) throw new ModelError('transient', "The model's reply ended early.");
  if (reply.stopReason !== 'filtered' && !Object.values(reply.usage).some(Boolean)) {
    warnOnce(
      `${label} reports no token usage, so limits.tokens does not hold and the token metrics read zero. ` +
        'Bound the turn with limits.steps. If your code calls createOpenAICompatible, set includeUsage: true there.',
    );
  }
  yield { type: 'reply', reply };
}

/** Providers refuse an empty list, and some refuse `$schema`. */
function toolSettings(specs: ToolSpec[]): Pick<ProviderCall, 'tools' | 'toolChoice'> {
  if (specs.length === 0) return {};
  const tools = specs.map(({ name, description, inputSchema: { $schema: _, ...inputSchema } }) => ({
    type: 'function' as const,
    name,
    description: description.trim().toWellFormed() || undefined,
    inputSchema,
  }));
  return { tools, toolChoice: { type: 'auto' } };
}

function hasFiles(message: ProviderMessage): boolean {
  return message.role === 'user' && message.content.some(({ type }) => type === 'file');
}

/** Names only the feature: a warning's other words can quote the conversation. */
function warnOfIgnored(label: string, { warnings }: Extract<ProviderPart, { type: 'stream-start' }>): void {
  for (const warning of warnings) {
    if (warning.type === 'unsupported')
      warnOnce(
        `${label} does not support ${warning.feature} as given, so its provider ignores or changes it.`,
      );
  }
}
