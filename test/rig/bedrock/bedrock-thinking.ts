/** Signs thinking blocks, and checks those that come back. A signature holds all that its check needs. */
import { createHash } from 'node:crypto';
import { claudeOf } from './bedrock-models.ts';
import { fromModel, isObject, violation } from './bedrock-request.ts';

/** The other models whose thinking a model reads. It drops the rest unchecked. */
const ALSO_READS: Record<string, string[]> = {
  'fable-5.1': ['opus-5.5'],
  'opus-5.5': ['sonnet-5.5', 'haiku-5.5'],
  'sonnet-5.5': ['haiku-5.5'],
};
const BOUND =
  'The block is bound to a different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".';
const CHANGES = {
  system: 'The `system` prompt differs from the one this block was created with.',
  tools: 'The `tools` list differs from the one this block was created with.',
  messages: 'Content before this block differs from when it was created.',
  previous: 'The thinking block before this one differs from when it was created.',
};

/** Claude 5 and later think unless told not to, and leave the text out. */
export function thinksUnasked(request: any): boolean {
  const { type = 'adaptive' } = request.additionalModelRequestFields?.thinking ?? {};
  return type === 'adaptive' && (claudeOf(request.modelId)?.version ?? 0) >= 5;
}

/** Signs a block of the reply to `request`. `written` holds the reply's earlier blocks. */
export function signThinking(request: any, written: any[], text: string): string {
  const model = claudeOf(request.modelId)?.name ?? '';
  const { prefix, latest } = replay(request, [...request.messages, { role: 'assistant', content: written }]);
  const record = JSON.stringify({ ...prefix, model, previous: latest.get(model) });
  return Buffer.from(digest([record, text]) + record).toString('base64');
}

/** Without `checksAuthor`, a signature that `signThinking` did not make passes. */
export function* thinkingBlockProblems(request: any, checksAuthor: boolean) {
  const { blocks, mismatch } = replay(request, request.messages ?? []);
  for (const { at, text, signature, record } of blocks) {
    if (typeof text !== 'string') yield violation(`${at}.reasoningContent.reasoningText.text`, 'not be null');
    else if (!claudeOf(request.modelId)) continue;
    else if (signature === undefined) yield fromModel(`${at}.thinking.signature: Field required`);
    else if (!signature || (checksAuthor && !record)) yield invalidSignature(at);
  }
  const binding = request.additionalModelRequestFields?.thinking?.block_binding;
  if (mismatch && binding?.prefix_mismatch_behavior !== 'drop_block') yield mismatch;
}

const invalidSignature = (at: string) => fromModel(`${at}: Invalid \`signature\` in \`thinking\` block`);

/** Reads the messages as the model does, which takes no thinking from the first mismatch on. */
function replay(request: any, messages: any[]) {
  const reader = claudeOf(request.modelId);
  const checked = reader?.bindsThinking ? [reader.name, ...(ALSO_READS[reader.name] ?? [])] : [];
  const prefix = {
    system: digest((request.system ?? []).filter(isContent)),
    tools: digest((request.toolConfig?.tools ?? []).filter(isContent)),
    messages: '',
  };
  /** The last valid block of each model. */
  const latest = new Map<string, string>();
  const blocks: any[] = [];
  let mismatch: string | undefined;
  for (const [index, { role, content = [] }] of messages.entries()) {
    prefix.messages = digest([prefix.messages, role]);
    for (const [position, block] of content.entries()) {
      if (reader?.bindsThinking && isContent(block)) prefix.messages = digest([prefix.messages, block]);
      if (!block.reasoningContent?.reasoningText) continue;
      const { text, signature } = block.reasoningContent.reasoningText;
      const [at, record] = [`messages.${index}.content.${position}`, recordIn(signature, text)];
      blocks.push({ at, text, signature, record });
      if (mismatch || !checked.includes(record?.model)) continue;
      // The first block that is sent may have lost the ones before it.
      const now = { ...prefix, previous: latest.get(record.model) ?? record.previous };
      const changed = Object.keys(CHANGES).find((part) => now[part] !== record[part]);
      if (changed) mismatch = `${invalidSignature(at)}. ${BOUND} ${CHANGES[changed]}`;
      else latest.set(record.model, digest(signature));
    }
  }
  return { prefix, latest, blocks, mismatch };
}

const isContent = (block: any) => !block.cachePoint && !block.reasoningContent;

function recordIn(signature = '', text: string): any {
  const decoded = Buffer.from(signature, 'base64').toString();
  const record = decoded.slice(8);
  return decoded.slice(0, 8) === digest([record, text]) ? JSON.parse(record) : undefined;
}

/** The order of keys does not count, nor the form of bytes. */
function digest(value: unknown): string {
  const json = JSON.stringify(value, function (key, item) {
    if (this[key] instanceof Uint8Array) return Buffer.from(this[key]).toString('base64');
    return isObject(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item;
  });
  return createHash('sha256').update(json).digest('base64').slice(0, 8);
}
