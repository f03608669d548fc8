// Each call of a chat model is a step, wherever in a node or a tool it is made.
import { isDeepStrictEqual } from 'node:util';
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from '@langchain/core/callbacks/base';
import type { Callbacks } from '@langchain/core/callbacks/manager';
import { BaseChatModel, type BaseChatModelCallOptions } from '@langchain/core/language_models/chat_models';
import {
  AIMessage,
  type AIMessageChunk,
  type BaseMessageLike,
  type ToolCall,
} from '@langchain/core/messages';
import { parsePartialJson } from '@langchain/core/output_parsers';
import type { ChatGeneration, LLMResult } from '@langchain/core/outputs';
import { ensureConfig, mergeConfigs } from '@langchain/core/runnables';
import { currentTurn, type Model, type Usage } from 'a2a-cdk/runtime';
import { warnUnjournaled } from './check-graph.ts';
import { type Frame, frames, newFrame, wrapMethod } from './frame.ts';
import { withShown } from './messages.ts';
import { inputOf } from './model-input.ts';
import { inAcceptedForm } from './refusals.ts';
import { Codec, type Saved } from './saved-values.ts';

type Options = BaseChatModelCallOptions & { response_format?: { type?: string } };
type Generate = (
  prompts: BaseMessageLike[][],
  options?: string[] | Options,
  callbacks?: Callbacks,
) => Promise<LLMResult>;

interface Reply extends LLMResult {
  said: string;
}

const SILENT_TAGS = ['nostream', 'langsmith:nostream'];

/** Makes the model stream, and passes on the text of the first run that it hears of. */
class Listener extends BaseCallbackHandler {
  name = 'a2a-cdk text';
  lc_prefer_streaming = true;
  override awaitHandlers = true;
  said = '';
  #write: ((text: string) => void) | undefined;
  #runId: string | undefined;

  constructor(write: ((text: string) => void) | undefined) {
    super();
    this.#write = write;
  }

  say(text: string): void {
    if (!this.#write) return;
    this.said += text;
    this.#write(text);
  }

  override handleChatModelStart(
    ...[, , runId, , , tags]: Parameters<NonNullable<BaseCallbackHandler['handleChatModelStart']>>
  ): void {
    if (this.#runId) return;
    this.#runId = runId;
    if (tags?.some((tag) => SILENT_TAGS.includes(tag))) this.#write = undefined;
  }

  override handleLLMNewToken(token: string, _: unknown, runId: string, ...rest: unknown[]): void {
    const { chunk } = (rest[2] ?? {}) as HandleLLMNewTokenCallbackFields;
    // Some providers give reasoning, or a tool's input, as the token.
    if (runId === this.#runId) this.say(chunk && 'message' in chunk ? chunk.message.text : token);
  }
}

const messageOf = (generation: unknown): AIMessage => (generation as ChatGeneration).message as AIMessage;

/** LangChain completes the JSON of a streamed call that was cut off, and would then run a refund of 10 for one of 100. */
function withWholeCalls(message: AIMessage): AIMessage {
  const { tool_call_chunks: chunks = [], tool_calls: calls = [] } = message as AIMessageChunk;
  const sentFor = (call: ToolCall): string => chunks.find(({ id }) => id === call.id)?.args?.trim() || '{}';
  const cut = calls.filter((call) => {
    try {
      JSON.parse(sentFor(call));
      return false;
    } catch {
      // Some tools take free text, which is passed on as it is.
      return isDeepStrictEqual(parsePartialJson(sentFor(call)), call.args);
    }
  });
  if (cut.length === 0) return message;
  const { id, name, content, response_metadata, usage_metadata, invalid_tool_calls = [] } = message;
  const { tool_calls: _, ...additional_kwargs } = message.additional_kwargs;
  const invalid = cut.map((call) => ({
    ...call,
    type: 'invalid_tool_call' as const,
    args: sentFor(call),
    error: 'Malformed args.',
  }));
  return new AIMessage({
    id,
    name,
    content,
    additional_kwargs,
    response_metadata,
    usage_metadata,
    tool_calls: calls.filter((call) => !cut.includes(call)),
    invalid_tool_calls: [...invalid_tool_calls, ...invalid],
  });
}

function usageOf({ generations }: LLMResult): Usage | undefined {
  const counts = generations.flatMap(([first]) => messageOf(first)?.usage_metadata ?? []);
  if (counts.length === 0) return undefined;
  const sum = (read: (count: (typeof counts)[number]) => number | undefined): number =>
    counts.reduce((total, count) => total + (read(count) || 0), 0);
  const cacheReadTokens = sum((count) => count.input_token_details?.cache_read);
  const cacheWriteTokens = sum((count) => count.input_token_details?.cache_creation);
  // LangChain counts the cache's tokens as input too.
  const inputTokens = Math.max(0, sum((count) => count.input_tokens) - cacheReadTokens - cacheWriteTokens);
  return {
    inputTokens,
    outputTokens: sum((count) => count.output_tokens),
    cacheReadTokens,
    cacheWriteTokens,
  };
}

async function callModel(
  frame: Frame,
  model: Pick<Model, 'id' | 'provider'>,
  generate: Generate,
  prompts: BaseMessageLike[][],
  options: Options,
): Promise<LLMResult> {
  const { bridge, streams } = frame.run;
  const turn = currentTurn();
  const isStructured =
    options.ls_structured_output_format ?? options.response_format?.type?.startsWith('json');
  const isAnswer = streams && !isStructured && turn === bridge.turn;
  const saved = await bridge.callModel<Saved>({
    model,
    input: () => inputOf(prompts.map(withShown), options),
    async run(write) {
      const listener = new Listener(isAnswer ? write : undefined);
      const { callbacks } = mergeConfigs({ callbacks: options.callbacks }, { callbacks: [listener] });
      const signal = AbortSignal.any([turn.signal, options.signal ?? turn.signal]);
      const result = await frames.run(newFrame('model', frame), () =>
        generate(prompts.map(withShown), { ...options, callbacks, signal }),
      );
      if (!listener.said) listener.say(messageOf(result.generations[0]?.[0] ?? {})?.text ?? '');
      const generations = result.generations.map((choices) =>
        choices.map((each) => ({
          text: each.text,
          generationInfo: each.generationInfo,
          message: withWholeCalls(messageOf(each)),
        })),
      );
      const reply: Reply = { generations, llmOutput: result.llmOutput, said: listener.said };
      return { reply: new Codec().save(reply, `A reply of ${model.id}`), usage: usageOf(result) };
    },
  });
  const { said, ...result } = new Codec().restore<Reply>(saved);
  if (said) frame.said.push(said);
  for (const generation of result.generations.flat())
    for (const call of messageOf(generation).tool_calls ?? []) frame.callIds.add(call.id);
  return result;
}

async function journaledGenerate(
  frame: Frame,
  model: BaseChatModel,
  generate: Generate,
  ...[prompts, given, callbacks]: Parameters<Generate>
): Promise<LLMResult> {
  const options: Options = ensureConfig(Array.isArray(given) ? ({ stop: given } as Options) : given);
  options.callbacks ??= callbacks;
  const { ls_model_name: id = model.getName(), ls_provider: provider } = model.getLsParams(options);
  return inAcceptedForm(frame.run.earlier, id, prompts, (formed) =>
    callModel(frame, { id, provider }, generate, formed, options),
  );
}

/** The caller gets the text as it comes. The node gets one chunk, since it must not act on a reply that is not saved. */
async function* streamWhole(
  _frame: Frame,
  model: BaseChatModel,
  _original: unknown,
  ...given: Parameters<BaseChatModel['invoke']>
): AsyncGenerator<unknown> {
  yield await BaseChatModel.prototype.invoke.apply(model, given);
}

export function journalModels(): void {
  const { prototype } = BaseChatModel;
  wrapMethod(prototype, 'generate', journaledGenerate);
  wrapMethod(prototype, '_streamIterator', streamWhole);
  // Without a version of the event protocol, it goes straight to the provider and fires no callback.
  wrapMethod(prototype, 'streamEvents', (_frame, model: BaseChatModel, original, ...given: unknown[]) => {
    const { version } = Object(given[1]) as { version?: string };
    if (version !== 'v1' && version !== 'v2') warnUnjournaled(`streamEvents of the model ${model.getName()}`);
    return original(...given);
  });
}
