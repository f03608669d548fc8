import type { Json, ModelReply, ReplyBlock, TextBlock, ToolCallBlock, Usage } from 'a2a-cdk/runtime';
import type { ProviderMetadata } from 'ai';
import type { ProviderFinish, ProviderPart } from './model-spec.ts';
import { toUsage } from './model-usage.ts';

type Prose = Omit<TextBlock, 'type'> & { type: 'text' | 'reasoning' };
type ProsePart = Extract<ProviderPart, { type: `${Prose['type']}-${'start' | 'delta' | 'end'}` }>;

/** Gemini and Bedrock report a call that they could not read as a reason to stop. */
const MALFORMED = /malformed|unexpected_tool_call/i;

/** A provider's filter gives no message for the caller, and the text before it is no reason. */
export function filteredReply(usage: Usage): ModelReply {
  const text = "The model's own content filter stopped the answer.";
  return { content: [{ type: 'text', text }], stopReason: 'filtered', usage };
}

/** `other` with no reason of the provider's is what most providers make of a stream that just stops. */
export function endedEarly({ unified, raw = '' }: { unified: string; raw?: string }): boolean {
  return (
    unified === 'error' ||
    unified === 'interrupted' ||
    (unified === 'other' && /^(error|abort|malformed.*|insufficient.*)?$/i.test(raw))
  );
}

/** Folds the events of one `doStream` call into a reply. */
export class ReplyBuilder {
  readonly #writtenBy: string;
  readonly #blocks: (Prose | ToolCallBlock)[] = [];
  readonly #open = new Map<string, Prose>();
  /** The calls that have begun, and have not come whole and readable. */
  readonly #unread = new Set<string>();
  #hasBrokenCall = false;
  #finish: ProviderFinish | undefined;

  constructor(writtenBy: string) {
    this.#writtenBy = writtenBy;
  }

  /** Takes the next event. Sources, generated files and tools that the provider ran itself are left out. */
  add(part: ProviderPart): void {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return this.#extend('text', part);
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.#extend('reasoning', part);
      case 'tool-input-start':
        if (!part.providerExecuted) this.#unread.add(part.id);
        return;
      case 'tool-call':
        return this.#addCall(part);
      case 'finish':
        this.#finish = part;
        return;
      default:
    }
  }

  /** Undefined when the stream ended before the reply did. */
  finish(): ModelReply | undefined {
    if (!this.#finish) return undefined;
    const { unified, raw = '' } = this.#finish.finishReason;
    const usage = toUsage(this.#finish.usage);
    if (unified === 'content-filter') return filteredReply(usage);

    const writtenBy = this.#writtenBy;
    const content = this.#blocks
      .filter((block) => block.type === 'tool-call' || block.text || block.providerMetadata)
      .map((block): ReplyBlock => (block.type === 'text' ? block : { ...block, writtenBy }));
    // No call of a broken reply may run: its input could be incomplete.
    const safe = content.filter((block) => block.type !== 'tool-call');
    const hasCalls = safe.length < content.length;
    const isBroken = this.#hasBrokenCall || this.#unread.size > 0;

    if (raw === 'model_context_window_exceeded') return { content: safe, stopReason: 'context-full', usage };
    if (unified === 'length') {
      return hasCalls || isBroken
        ? { content: safe, stopReason: 'malformed', usage, callCutOff: true }
        : { content, stopReason: 'max-tokens', usage };
    }
    if (MALFORMED.test(raw)) return { content: safe, stopReason: 'malformed', usage };
    if (endedEarly(this.#finish.finishReason)) return undefined;
    if (isBroken || (unified === 'tool-calls' && !hasCalls))
      return { content: safe, stopReason: 'malformed', usage };
    return { content, stopReason: hasCalls ? 'tool-calls' : 'end', usage };
  }

  #extend(type: Prose['type'], part: ProsePart): void {
    // Some providers use one id for every block, and some for reasoning and text alike.
    const key = `${type} ${part.id}`;
    let block = this.#open.get(key);
    if (!block || part.type.endsWith('-start')) {
      block = { type, text: '' };
      this.#open.set(key, block);
      this.#blocks.push(block);
    }
    if ('delta' in part) block.text += part.delta;
    attach(block, part.providerMetadata);
  }

  #addCall(part: Extract<ProviderPart, { type: 'tool-call' }>): void {
    this.#unread.delete(part.toolCallId);
    if (part.providerExecuted) return;
    let input: Json;
    try {
      input = JSON.parse(part.input.trim() || '{}') as Json;
    } catch {
      this.#hasBrokenCall = true;
      return;
    }
    const block: ToolCallBlock = { type: 'tool-call', id: part.toolCallId, name: part.toolName, input };
    attach(block, part.providerMetadata);
    this.#blocks.push(block);
  }
}

/** A block's metadata can come in pieces, such as an id at its start and a signature at its end. */
function attach(block: Prose | ToolCallBlock, metadata: ProviderMetadata | undefined): void {
  if (!metadata) return;
  // As it will be once stored, so that a field that is undefined here replaces no earlier value.
  const stored = JSON.parse(JSON.stringify(metadata)) as NonNullable<TextBlock['providerMetadata']>;
  for (const [provider, fields] of Object.entries(stored)) {
    const earlier = block.providerMetadata;
    block.providerMetadata = { ...earlier, [provider]: { ...earlier?.[provider], ...fields } };
  }
}
