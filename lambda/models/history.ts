// Pure functions over a conversation. None changes its argument.
import type { ModelMessage, TextBlock, ToolResultBlock } from '../core/contracts/model.ts';
import { shorten } from '../core/text.ts';
import type { LeftOutFile } from '../turn/notes.ts';
import type { SavedMedia, SavedMessage } from '../turn/session/session-data.ts';

type Block = SavedMessage['content'][number];

export const UNKNOWN_OUTCOME =
  'This call was interrupted, and its outcome is unknown: it may or may not have taken effect. Check before you repeat it.';

export const CHARACTERS_PER_TOKEN = 4;
const MAX_NOTED_CHARACTERS = 200;
const TEXT_FORMATS = new Set(['csv', 'html', 'md', 'txt']);

export function textBlock(text: string): TextBlock {
  return { type: 'text', text };
}

export function errorResult(id: string, text: string): ToolResultBlock<SavedMedia> {
  return { type: 'tool-result', id, isError: true, content: [textBlock(text)] };
}

export function isMedia(block: { type: string }): block is SavedMedia {
  return block.type === 'image' || block.type === 'document';
}

function withoutBlanks<Kept extends Block>(blocks: Kept[]): Kept[] {
  return blocks.flatMap((block): Kept[] => {
    if (block.type === 'text')
      return block.text.trim() ? [{ ...block, text: block.text.toWellFormed() }] : [];
    if (block.type !== 'tool-result') return [block];
    const content = withoutBlanks(block.content);
    return [{ ...block, content: content.length > 0 ? content : [textBlock('(no output)')] }];
  });
}

/** Gives a history that meets `ModelRequest.messages`, whatever was stored. */
export function repair(messages: SavedMessage[]): SavedMessage[] {
  const merged: SavedMessage[] = [];
  for (const { role, content } of messages) {
    const blocks = withoutBlanks(content);
    if (blocks.every((block) => block.type === 'reasoning')) continue;
    const last = merged.at(-1);
    if (last?.role === role) last.content.push(...blocks);
    else merged.push({ role, content: blocks });
  }
  if (merged[0]?.role !== 'user') merged.unshift({ role: 'user', content: [] });
  if (merged.at(-1)?.role !== 'user') merged.push({ role: 'user', content: [] });

  return merged.map((message, index) => {
    if (message.role === 'assistant') return message;
    const results = message.content.filter((block) => block.type === 'tool-result');
    const answers = (merged[index - 1]?.content ?? [])
      .filter((block) => block.type === 'tool-call')
      .map(({ id }) => results.find((result) => result.id === id) ?? errorResult(id, UNKNOWN_OUTCOME));
    const content = [...answers, ...message.content.filter((block) => block.type !== 'tool-result')];
    return { role: 'user', content: content.length > 0 ? content : [textBlock('(no text)')] };
  });
}

/** Replaces or drops blocks, those inside tool results too. */
export function mapBlocks<Media>(
  messages: SavedMessage[],
  change: (
    block: Exclude<Block, { type: 'tool-result' }>,
    inResult: boolean,
  ) => ModelMessage<Media>['content'],
): ModelMessage<Media>[] {
  return messages.map(({ content, ...message }) => ({
    ...message,
    content: content.flatMap((block) => {
      if (block.type !== 'tool-result') return change(block, false);
      const inner = block.content.flatMap((item) => change(item, true));
      return [{ ...block, content: inner as ToolResultBlock<Media>['content'] }];
    }),
  }));
}

export function mediaIn(messages: SavedMessage[]): SavedMedia[] {
  return messages
    .flatMap(({ content }) => content)
    .flatMap((block): Block[] => (block.type === 'tool-result' ? block.content : [block]))
    .filter(isMedia);
}

/** Whether a conversation may begin with this message. */
export function startsExchange({ role, content }: SavedMessage): boolean {
  return role === 'user' && !content.some((block) => block.type === 'tool-result');
}

export function textFilesIn(messages: SavedMessage[]): SavedMedia[] {
  return mediaIn(messages).filter(({ format }) => TEXT_FORMATS.has(format));
}

/** Of the attachments only text files count: what the others cost in tokens has little to do with their size. */
export function estimateTokens(messages: SavedMessage[]): number {
  const inFiles = textFilesIn(messages).reduce((sum, { size }) => sum + size, 0);
  return tokensIn(JSON.stringify(messages).length + inFiles);
}

export function tokensIn(characters: number): number {
  return characters / CHARACTERS_PER_TOKEN;
}

/** Puts a note in the place of each of these files, with the start of its text if it has any. */
export function withoutFiles(
  messages: SavedMessage[],
  files: SavedMedia[],
  why: string,
): { messages: SavedMessage[]; leftOut: LeftOutFile[] } {
  const unwanted = new Set(files);
  const leftOut: LeftOutFile[] = [];
  const changed = mapBlocks<SavedMedia>(messages, (block, inResult) => {
    if (!isMedia(block) || !unwanted.has(block)) return [block];
    const { name, preview } = block;
    if (!inResult) leftOut.push({ name, why });
    const start = preview ? ` It begins:\n${preview}` : '';
    return [textBlock(`[The file ${JSON.stringify(name)} is left out: ${why}.]${start}`)];
  });
  return { messages: changed, leftOut };
}

/** The newest whole exchanges that fit. */
export function newestExchanges(messages: SavedMessage[], maxTokens: number): SavedMessage[] {
  let start = messages.length;
  let tokens = 0;
  for (const [index, message] of [...messages.entries()].reverse()) {
    tokens += estimateTokens([message]);
    if (tokens > maxTokens) break;
    if (startsExchange(message)) start = index;
  }
  return messages.slice(start);
}

export function withShortResults(messages: SavedMessage[], maxCharacters: number): SavedMessage[] {
  return mapBlocks<SavedMedia>(messages, (block, inResult) => [
    inResult && block.type === 'text' ? textBlock(shorten(block.text, maxCharacters)) : block,
  ]);
}

/** Says in words what was called and how it ended. A result is left out, since it may be what a model refuses. */
export function withoutToolCalls(messages: SavedMessage[]): SavedMessage[] {
  const inWords = (block: Block): Block => {
    if (block.type === 'tool-call')
      return textBlock(
        `[Called ${block.name} with ${shorten(JSON.stringify(block.input), MAX_NOTED_CHARACTERS)}]`,
      );
    if (block.type !== 'tool-result') return block;
    const [first] = block.content;
    const reason = shorten(first?.type === 'text' ? first.text : '', MAX_NOTED_CHARACTERS);
    return textBlock(block.isError ? `[The call gave an error: ${reason}]` : '[Its result is left out.]');
  };
  return messages.map((message) => ({ ...message, content: message.content.map(inWords) }));
}
