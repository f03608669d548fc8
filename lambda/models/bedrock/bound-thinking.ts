// Newer Claude models refuse a thinking block once anything before it has changed: the system prompt, the tools,
// or a message that was trimmed or lost a file. So each block records what came before it, and goes back only to that.
import { createHash, type Hash } from 'node:crypto';
import type { ModelMessage, ModelReply, ModelRequest } from '../../core/contracts/model.ts';
import { fitMedia, isMedia } from './fit-media.ts';
import { traitsOf } from './model-traits.ts';
import type { Settings } from './settings.ts';

type Block = ModelMessage['content'][number];

export interface Binding {
  /** The history without the thinking that the model would refuse. */
  messages: ModelMessage[];
  /** Records in a reply's thinking that it followed this request. */
  bind(reply: ModelReply): ModelReply;
}

const isSigned = (block: Block): block is Block & { type: 'reasoning' } =>
  block.type === 'reasoning' && Boolean(block.signature ?? block.redacted);

export function bindingOf({ systemPrompt, tools, messages }: ModelRequest, settings: Settings): Binding {
  const { modelId, strictTools, pdfPages, textFormat, additionalRequestFields } = settings;
  // With a thinking budget, a model wants its last thinking back whatever has changed.
  const hasBudget = (additionalRequestFields?.thinking as { type?: string } | undefined)?.type === 'enabled';
  if (!traitsOf(modelId).boundThinking || hasBudget) return { messages, bind: (reply) => reply };

  const seen = createHash('sha256');
  seen.update(JSON.stringify([modelId, systemPrompt, tools, strictTools, pdfPages, Boolean(textFormat)]));
  const digest = (): string => seen.copy().digest('base64url').slice(0, 16);
  const kept = fitMedia(messages).map(({ role, content }) => {
    const boundTo = content.some(isSigned) && digest();
    seen.update(role);
    for (const block of content) add(seen, block);
    return { role, content: content.filter((block) => !isSigned(block) || block.boundTo === boundTo) };
  });
  return {
    messages: kept,
    bind: (reply) => ({
      ...reply,
      content: reply.content.map((block) => (isSigned(block) ? { ...block, boundTo: digest() } : block)),
    }),
  };
}

function add(seen: Hash, block: Block): void {
  if (isMedia(block)) seen.update(JSON.stringify([block.format, block.name])).update(block.bytes);
  else if (block.type === 'tool-result') {
    seen.update(JSON.stringify([block.id, block.isError]));
    for (const inner of block.content) add(seen, inner);
  } else if (block.type !== 'reasoning') seen.update(JSON.stringify(block));
}
