import type {
  ContentBlockDelta,
  ConverseStreamOutput,
  ConverseStreamRequest,
  GuardrailTraceAssessment,
  TokenUsage,
} from '@aws-sdk/client-bedrock-runtime';
import type { Json } from '../../core/content.ts';
import type {
  ModelReply,
  ReasoningBlock,
  ReplyBlock,
  StopReason,
  TextBlock,
  Usage,
} from '../../core/contracts/model.ts';
import { log } from '../../telemetry/log.ts';
import { onlyMasked } from './guardrail.ts';
import { claim } from './request-names.ts';

interface CallDraft {
  type: 'tool-call';
  id: string;
  name: string;
  json: string;
}

type Draft = TextBlock | ReasoningBlock | CallDraft;

const CUT_SHORT: Record<string, StopReason> = {
  max_tokens: 'max-tokens',
  guardrail_intervened: 'filtered',
  malformed_model_output: 'malformed',
  malformed_tool_use: 'malformed',
  model_context_window_exceeded: 'context-full',
};

const FINISHED = new Set(['end_turn', 'tool_use', 'stop_sequence']);
/** The model's own filters give no message, and the text before them is no reason. */
const DECLINED = new Set(['content_filtered', 'refusal']);
const DECLINED_REASON = "The model's own content filter stopped the answer.";

/** Folds the events of one ConverseStream call into a reply. */
export class ReplyBuilder {
  readonly #drafts: Draft[] = [];
  /** The latest block at each index. Some models use one index for reasoning and then for text. */
  readonly #open = new Map<number | undefined, Draft>();
  readonly #callIds = new Set<string>();
  #stopReason: string | undefined;
  #usage: TokenUsage | undefined;
  #guardrail: GuardrailTraceAssessment | undefined;
  readonly #request: ConverseStreamRequest;

  constructor(request: ConverseStreamRequest) {
    this.#request = request;
  }

  add({ contentBlockDelta, contentBlockStart, messageStop, metadata }: ConverseStreamOutput): void {
    if (contentBlockDelta?.delta) {
      this.#extend(contentBlockDelta.contentBlockIndex, contentBlockDelta.delta);
    } else if (contentBlockStart?.start?.toolUse) {
      const { toolUseId, name = '' } = contentBlockStart.start.toolUse;
      const id = claim(this.#callIds, toolUseId || 'call');
      this.#start(contentBlockStart.contentBlockIndex, { type: 'tool-call', id, name, json: '' });
    } else if (messageStop) {
      this.#stopReason = messageStop.stopReason ?? 'end_turn';
    } else if (metadata) {
      this.#usage = metadata.usage ?? this.#usage;
      this.#guardrail = metadata.trace?.guardrail ?? this.#guardrail;
    }
  }

  /** Undefined when the stream ended before the message did. */
  finish(): ModelReply | undefined {
    if (this.#stopReason === undefined) return undefined;
    const usage = toUsage(this.#usage);
    const stop = this.#unmasked(this.#stopReason, usage);
    if (DECLINED.has(stop))
      return { content: [{ type: 'text', text: DECLINED_REASON }], stopReason: 'filtered', usage };
    const blocks = this.#drafts.map((draft) => (draft.type === 'tool-call' ? parseCall(draft) : draft));
    const content = blocks.filter((block) => block !== undefined);
    const hasCalls = content.some((block) => block.type === 'tool-call');
    const malformed = content.length < blocks.length || (stop === 'tool_use' && !hasCalls);
    const stopReason = CUT_SHORT[stop] ?? (malformed ? 'malformed' : undefined);
    if (!stopReason) {
      if (!FINISHED.has(stop)) log.warn('The model stopped for an unknown reason', { stopReason: stop });
      return { content, stopReason: hasCalls ? 'tool-calls' : 'end', usage };
    }
    // No call of a broken reply may run: its input could be incomplete.
    const safe = content.filter((block) => block.type !== 'tool-call');
    return stopReason === 'max-tokens' && this.#callIds.size > 0
      ? { content: safe, stopReason: 'malformed', usage, callCutOff: true }
      : { content: safe, stopReason, usage };
  }

  /** A guardrail that only masked has replaced the model's own reason. */
  #unmasked(stop: string, { outputTokens }: Usage): string {
    if (stop !== 'guardrail_intervened') return stop;
    const { guardrailConfig, inferenceConfig } = this.#request;
    const { inputAssessment = {}, outputAssessments = {} } = this.#guardrail ?? {};
    const assessments = [...Object.values(inputAssessment), ...Object.values(outputAssessments).flat()];
    // In async mode the text has left unmasked, so it must not stay in the task.
    if (!onlyMasked(assessments) || guardrailConfig?.streamProcessingMode === 'async') return stop;
    return outputTokens >= (inferenceConfig?.maxTokens ?? Infinity) ? 'max_tokens' : 'end_turn';
  }

  #extend(index: number | undefined, { text, toolUse, reasoningContent }: ContentBlockDelta): void {
    const open = this.#open.get(index);
    if (text) {
      // Citations split one sentence into several blocks.
      const last = this.#drafts.at(-1);
      if (last?.type === 'text') last.text += text;
      else this.#start(index, { type: 'text', text });
    } else if (toolUse && open?.type === 'tool-call') {
      open.json += toolUse.input ?? '';
    } else if (reasoningContent) {
      const block =
        open?.type === 'reasoning' ? open : this.#start<ReasoningBlock>(index, { type: 'reasoning' });
      const { text, signature, redactedContent } = reasoningContent;
      if (text !== undefined) block.text = (block.text ?? '') + text;
      if (signature) block.signature = (block.signature ?? '') + signature;
      if (redactedContent) {
        const earlier = Buffer.from(block.redacted ?? '', 'base64');
        block.redacted = Buffer.concat([earlier, redactedContent]).toString('base64');
      }
    }
  }

  #start<Block extends Draft>(index: number | undefined, draft: Block): Block {
    this.#drafts.push(draft);
    this.#open.set(index, draft);
    return draft;
  }
}

function parseCall({ json, ...call }: CallDraft): ReplyBlock | undefined {
  try {
    return { ...call, input: JSON.parse(json.trim() || '{}') as Json };
  } catch {
    return undefined;
  }
}

function toUsage(usage: TokenUsage | undefined): Usage {
  return {
    inputTokens: usage?.inputTokens ?? 0,
    outputTokens: usage?.outputTokens ?? 0,
    ...(usage?.cacheReadInputTokens ? { cacheReadTokens: usage.cacheReadInputTokens } : {}),
    ...(usage?.cacheWriteInputTokens ? { cacheWriteTokens: usage.cacheWriteInputTokens } : {}),
  };
}
