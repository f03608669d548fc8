// A Strands tool's result as the kit saves it, and back.
import {
  JsonBlock,
  type JSONValue,
  TextBlock,
  ToolResultBlock,
  type ToolResultContent,
  toolResultContentFromData,
} from '@strands-agents/sdk';
import type { Part, ToolResult } from 'a2a-cdk/runtime';
import { toBlock } from './messages.ts';

export type SavedContent = Parameters<typeof toolResultContentFromData>[0][];

interface Split {
  /** For the agent's hooks, and for later turns. */
  value: unknown;
  /** For `turn.show`, which keeps their bytes out of the journal. */
  files: Part[];
  /** The other blocks, where `value` does not tell them. */
  content?: SavedContent;
}

export const RAN = 'The call ran and succeeded, so do not repeat it.';

const isObject = (value: unknown): boolean => typeof value === 'object' && value !== null;

function fileIn(block: ToolResultContent): Part[] {
  if (block.type === 'imageBlock' && block.source.type === 'imageSourceBytes')
    return [{ raw: block.source.bytes, filename: `image.${block.format}` }];
  if (block.type !== 'documentBlock' || block.source.type !== 'documentSourceBytes') return [];
  const { name, format, source } = block;
  return [{ raw: source.bytes, filename: name.endsWith(`.${format}`) ? name : `${name}.${format}` }];
}

export function inWords(content: ToolResultContent[]): string {
  const lines = content.map((block) => {
    if (block.type === 'jsonBlock') return JSON.stringify(block.json);
    return block.type === 'textBlock' ? block.text : '[A file]';
  });
  return lines.join('\n');
}

/** Strands reports a result that is not JSON as the tool's failure, though the tool has had its effect. */
export function orUnreadable(block: ToolResultBlock): ToolResultBlock {
  if (!block.error?.message.startsWith('Unable to serialize tool result')) return block;
  const content = [new TextBlock(`${RAN} Its output is not JSON.`)];
  return new ToolResultBlock({ toolUseId: block.toolUseId, status: 'success', content });
}

export function split({ content }: ToolResultBlock): Split {
  const only = content.length === 1 ? content[0] : undefined;
  if (only?.type === 'textBlock') return { value: only.text, files: [] };
  if (only?.type === 'jsonBlock' && isObject(only.json)) return { value: only.json, files: [] };
  const others = content.filter((block) => fileIn(block).length === 0);
  return {
    value: inWords(content),
    files: content.flatMap(fileIn),
    content: others.map((block) => block.toJSON()) as SavedContent,
  };
}

function contentOf({ text, value }: ToolResult, saved: SavedContent | undefined): ToolResultContent[] {
  if (saved) return saved.map(toolResultContentFromData);
  if (isObject(value)) return [new JsonBlock({ json: value as JSONValue })];
  return [new TextBlock(typeof value === 'string' ? value : text)];
}

/** `error` is what the tool threw, which only the run that called it has. */
export function toResultBlock(
  toolUseId: string,
  result: ToolResult,
  { content, error }: { content?: SavedContent; error?: Error } = {},
): ToolResultBlock {
  const isError = result.outcome !== 'succeeded';
  return new ToolResultBlock({
    toolUseId,
    status: isError ? 'error' : 'success',
    content: [...contentOf(result, content), ...result.shown.map(toBlock)],
    ...(isError && { error: error ?? new Error(result.text) }),
  });
}
