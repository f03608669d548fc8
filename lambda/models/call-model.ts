import { SpanKind } from '@opentelemetry/api';
import {
  type MediaBlock,
  ModelError,
  type ModelMessage,
  type ModelReply,
  type ModelRequest,
  type ToolSpec,
} from '../core/contracts/model.ts';
import { log } from '../telemetry/log.ts';
import { record } from '../telemetry/metrics.ts';
import { withSpan } from '../telemetry/spans.ts';
import { tellOfLeftOut } from '../turn/notes.ts';
import type { SavedMedia, SavedMessage } from '../turn/session/session-data.ts';
import type { TurnRun } from '../turn/turn-run.ts';
import { type Conversation, plainerForms, shorterForms, withoutUnchecked } from './fallbacks.ts';
import { isMedia, mapBlocks, mediaIn, repair, textBlock } from './history.ts';
import { ModelRetries } from './retries.ts';

const MAX_MEDIA_BYTES = 32 * 1024 * 1024;

/** Reads the newest attachments. Those that have expired or do not fit become a note. */
async function withMedia(run: TurnRun, messages: SavedMessage[]): Promise<ModelMessage[]> {
  let room = MAX_MEDIA_BYTES;
  const wanted = mediaIn(messages)
    .reverse()
    .filter(({ size }) => (room -= size) >= 0);
  const loaded = new Map<SavedMedia, Uint8Array | undefined>();
  await Promise.all(wanted.map(async (media) => loaded.set(media, await run.session.readMedia(media))));
  return mapBlocks<MediaBlock>(messages, (block) => {
    if (!isMedia(block)) return [block];
    const { type, format, name } = block;
    const bytes = loaded.get(block);
    return [
      bytes
        ? { type, format, name, bytes }
        : textBlock(`[The file ${JSON.stringify(name)} is no longer available.]`),
    ];
  });
}

function streamOnce(
  run: TurnRun,
  request: ModelRequest,
  onText: (text: string) => void,
): Promise<ModelReply> {
  const { model } = run.instance;
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': model.provider,
    'gen_ai.request.model': model.id,
    'gen_ai.request.stream': true,
    'gen_ai.conversation.id': run.request.contextId,
  };
  return withSpan(`chat ${model.id}`, { kind: SpanKind.CLIENT, attributes }, async (span) => {
    let reply: ModelReply | undefined;
    let firstChunkMs: number | undefined;
    const startedAt = run.clock.now();
    for await (const event of model.stream(request)) {
      run.signal.throwIfAborted();
      firstChunkMs ??= run.clock.now() - startedAt;
      if (event.type === 'reply') reply = event.reply;
      else if (event.text) onText(event.text);
    }
    if (!reply) throw new ModelError('transient', "The model's reply ended early.");
    const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = reply.usage;
    const allInputTokens = inputTokens + cacheReadTokens + cacheWriteTokens;
    run.budget.spend(reply.usage);
    record('InputTokens', allInputTokens);
    record('OutputTokens', outputTokens);
    span.setAttributes({
      'gen_ai.usage.input_tokens': allInputTokens,
      'gen_ai.usage.output_tokens': outputTokens,
      'gen_ai.usage.cache_read.input_tokens': cacheReadTokens,
      'gen_ai.usage.cache_write.input_tokens': cacheWriteTokens,
      // The conventions' earlier name, which backends still read.
      'gen_ai.usage.cache_creation.input_tokens': cacheWriteTokens,
      'gen_ai.response.time_to_first_chunk': (firstChunkMs ?? 0) / 1000,
      'gen_ai.response.finish_reasons': [reply.stopReason],
    });
    if (reply.stopReason === 'context-full')
      throw new ModelError('too-long', "The conversation fills the model's window.");
    return reply;
  });
}

export interface ModelCallHooks {
  beforeModel(request: ModelRequest): Promise<ModelRequest>;
  afterModel(reply: ModelReply): Promise<void>;
  /** A reply that `afterModel` has yet to let through. It stands in for the call. */
  readonly heldReply: ModelReply | undefined;
}

export interface ModelStep {
  hooks: ModelCallHooks;
  /** Asked before each attempt, since the model may refuse a tool. */
  toolSpecs(): ToolSpec[];
  onText(text: string): void;
  /** The text so far is withdrawn. */
  onRetry(): void;
}

/** One step's model call, with retries. A reduced history is kept only if the model then accepts it. */
export async function callModel(run: TurnRun, step: ModelStep): Promise<ModelReply> {
  const { session, checkpoint, signal } = run;
  const { systemPrompt } = run.instance.behavior;
  const { hooks } = step;
  const { heldReply } = hooks;
  if (heldReply) return hooks.afterModel(heldReply).then(() => heldReply);
  const { messages } = session.data;
  let conversation: Conversation = {
    earlier: messages.slice(0, checkpoint.firstMessage),
    current: messages.slice(checkpoint.firstMessage),
  };
  const fallbacks = { 'too-long': shorterForms(conversation), 'invalid-content': plainerForms(conversation) };
  const refused = new Set<string>();
  const textOf = ({ earlier, current }: Conversation): string => JSON.stringify([earlier, current]);
  const retries = new ModelRetries(run);

  for (;;) {
    run.budget.checkTokens();
    const whole = [...conversation.earlier, ...conversation.current];
    const proposed = {
      systemPrompt,
      messages: await withMedia(run, repair(whole)),
      tools: step.toolSpecs(),
      signal,
    };
    const request = await hooks.beforeModel(proposed);
    signal.throwIfAborted();
    try {
      const reply = await streamOnce(run, request, (text) => step.onText(text));
      const checked = reply.stopReason === 'filtered' && withoutUnchecked(conversation);
      if (checked) {
        step.onRetry();
        conversation = checked;
        continue;
      }
      await hooks.afterModel(reply);
      signal.throwIfAborted();
      session.data.messages = whole;
      checkpoint.firstMessage = conversation.earlier.length;
      delete checkpoint.throttledMs;
      tellOfLeftOut(checkpoint, conversation.leftOut ?? []);
      return reply;
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ModelError)) throw error;
      step.onRetry();
      if (error.tool && run.instance.leaveOut(error.tool, error)) continue;
      if (error.kind === 'fatal') throw error;
      if (error.kind === 'transient' || error.kind === 'throttled') {
        await retries.waitAfter(error);
      } else {
        do {
          refused.add(textOf(conversation));
          const next = fallbacks[error.kind].next();
          if (next.done) throw error;
          conversation = next.value;
        } while (refused.has(textOf(conversation)));
      }
      log.warn('Calling the model again', { reason: error.kind, error });
    }
  }
}
