// The kit's messages as Strands takes them, in a form that each of its providers accepts.
import {
  type ContentBlock,
  DocumentBlock,
  type DocumentFormat,
  ImageBlock,
  type ImageFormat,
  Message,
  TextBlock,
  ToolResultBlock,
  ToolUseBlock,
} from '@strands-agents/sdk';
import type { MediaBlock, ModelMessage, TextBlock as Text } from 'a2a-cdk/runtime';
import { portable } from '../shared/call-ids.ts';
import { asText } from '../shared/file-part.ts';

export function toBlock(block: Text | MediaBlock): TextBlock | ImageBlock | DocumentBlock {
  if (block.type === 'text') return new TextBlock(block.text.toWellFormed());
  const { type, format, name, bytes } = block;
  if (type === 'image') return new ImageBlock({ format: format as ImageFormat, source: { bytes } });
  const text = asText(block);
  return text
    ? new TextBlock(text)
    : new DocumentBlock({ name, format: format as DocumentFormat, source: { bytes } });
}

function toBlocks(block: ModelMessage['content'][number]): ContentBlock[] {
  if (block.type === 'reasoning') return [];
  if (block.type === 'tool-call') {
    const { id, name, input } = block;
    const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
    return [new ToolUseBlock({ toolUseId: portable(id), name, input: isObject ? input : {} })];
  }
  if (block.type !== 'tool-result') return [toBlock(block)];
  const status = block.isError ? 'error' : 'success';
  return [
    new ToolResultBlock({ toolUseId: portable(block.id), status, content: block.content.map(toBlock) }),
  ];
}

export function toMessage({ role, content }: ModelMessage): Message {
  return new Message({ role, content: content.flatMap(toBlocks) });
}

export function textOf({ content }: Message): string {
  const texts = content.flatMap((block) => {
    if (block.type === 'citationsBlock') return block.content.map(({ text }) => text);
    return block.type === 'textBlock' ? block.text : [];
  });
  return texts.join('');
}

const isFile = (block: { type: string }): block is ImageBlock | DocumentBlock =>
  block.type === 'imageBlock' || block.type === 'documentBlock';

/** OpenAI takes no file in a tool's result, and refuses a result that is blank. */
function withFilesAfterResults(content: ContentBlock[]): ContentBlock[] {
  const files: ContentBlock[] = [];
  const blocks = content.map((block) => {
    if (block.type !== 'toolResultBlock') return block;
    files.push(...block.content.filter(isFile));
    const kept = block.content
      .map((each) => (isFile(each) ? new TextBlock('\n[A file follows.]') : each))
      .filter((each) => each.type !== 'textBlock' || each.text.trim());
    const { toolUseId, status } = block;
    return new ToolResultBlock({
      toolUseId,
      status,
      content: kept.length > 0 ? kept : [new TextBlock('[No output]')],
    });
  });
  return [...blocks, ...files];
}

/** Bedrock refuses most punctuation in a document's name, and two documents with the same name. */
function withLegalName(document: DocumentBlock, taken: Set<string>): DocumentBlock {
  const stem =
    document.name
      .replace(/[^A-Za-z0-9()[\]-]+/g, ' ')
      .slice(0, 180)
      .trim() || 'document';
  let name = stem;
  for (let count = 2; taken.has(name); count++) name = `${stem} (${count})`;
  taken.add(name);
  return name === document.name
    ? document
    : DocumentBlock.fromJSON({ document: { ...document.toJSON().document, name } });
}

/** For one request. The agent's own messages stay as they are. */
export function sendable(messages: readonly Message[]): Message[] {
  const names = new Set<string>();
  return messages.map(({ role, content, trackingId, metadata }) => {
    const blocks = withFilesAfterResults(content).map((block) =>
      block.type === 'documentBlock' ? withLegalName(block, names) : block,
    );
    const has = (type: ContentBlock['type']): boolean => blocks.some((block) => block.type === type);
    // Bedrock wants text beside a document.
    if (has('documentBlock') && !has('textBlock')) blocks.push(new TextBlock('[See the attached files.]'));
    return new Message({ role, content: blocks, trackingId, ...(metadata && { metadata }) });
  });
}
