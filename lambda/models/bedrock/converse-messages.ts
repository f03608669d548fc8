import type { ContentBlock, DocumentFormat, ImageFormat, Message } from '@aws-sdk/client-bedrock-runtime';
import type { Json, Metadata } from '../../core/content.ts';
import type {
  MediaBlock,
  ModelMessage,
  ReasoningBlock,
  ToolCallBlock,
  ToolResultBlock,
} from '../../core/contracts/model.ts';
import { wellFormed } from '../../core/text.ts';
import { fitMedia, isMedia } from './fit-media.ts';
import type { ModelTraits } from './model-traits.ts';
import { legalIdentifier, RequestNames } from './request-names.ts';

interface Conversion {
  traits: ModelTraits;
  /** Without tools, Bedrock refuses tool blocks, so earlier calls are retold as text. */
  hasTools: boolean;
  names: RequestNames;
}

export function toConverseMessages(
  history: ModelMessage[],
  traits: ModelTraits,
  hasTools: boolean,
): Message[] {
  const conversion = { traits, hasTools, names: new RequestNames() };
  return fitMedia(history).flatMap(({ role, content }) => {
    const blocks = content.flatMap((block) => convert(block, conversion));
    return role === 'user' ? userMessages(blocks, traits) : assistantMessage(blocks);
  });
}

function userMessages(blocks: ContentBlock[], traits: ModelTraits): Message[] {
  const results = blocks.filter((block) => block.toolResult);
  const rest = blocks.filter((block) => !block.toolResult);
  if (rest.some((block) => block.document) && !rest.some((block) => block.text))
    rest.push({ text: '[See the attached files.]' });
  if (blocks.length === 0) rest.push({ text: '[Empty message]' });
  if (traits.mixedResults || results.length === 0 || rest.length === 0)
    return [{ role: 'user', content: [...results, ...rest] }];
  return [{ role: 'user', content: results }, assistantMessage([]), { role: 'user', content: rest }];
}

function assistantMessage(blocks: ContentBlock[]): Message {
  // Claude refuses a message that ends in reasoning.
  const unfinished = blocks.length === 0 || blocks.at(-1)?.reasoningContent;
  return { role: 'assistant', content: unfinished ? [...blocks, { text: '[No reply]' }] : blocks };
}

function convert(block: ModelMessage['content'][number], conversion: Conversion): ContentBlock[] {
  switch (block.type) {
    case 'text':
      return text(block.text);
    case 'reasoning':
      return reasoning(block, conversion.traits);
    case 'tool-call':
      return toolCall(block, conversion);
    case 'tool-result':
      return toolResult(block, conversion);
    default:
      return [block.type === 'image' ? image(block) : document(block, conversion)];
  }
}

function text(content: string): { text: string }[] {
  // Half a surrogate pair, left by cutting a string, makes the whole request invalid JSON to Bedrock.
  return /\S/.test(content) ? [{ text: content.toWellFormed() }] : [];
}

function image({ format, bytes }: MediaBlock): ContentBlock.ImageMember {
  return { image: { format: format as ImageFormat, source: { bytes } } };
}

function document({ format, name, bytes }: MediaBlock, { names, traits }: Conversion): ContentBlock {
  // Without citations Claude may get only a PDF's text layer. Bedrock refuses them on other formats.
  const cited = format === 'pdf' && traits.pdfPages && { citations: { enabled: true } };
  return {
    document: { format: format as DocumentFormat, name: names.document(name), source: { bytes }, ...cited },
  };
}

function reasoning({ text = '', signature, redacted }: ReasoningBlock, traits: ModelTraits): ContentBlock[] {
  if (traits.reasoning === 'none') return [];
  if (redacted) return [{ reasoningContent: { redactedContent: Buffer.from(redacted, 'base64') } }];
  if (!signature && (traits.reasoning === 'signed' || !text)) return [];
  return [{ reasoningContent: { reasoningText: { text: text.toWellFormed(), signature } } }];
}

function toolCall({ id, name, input }: ToolCallBlock, { hasTools, names }: Conversion): ContentBlock[] {
  if (!hasTools) return text(`[Called the tool ${name} with ${JSON.stringify(input)}]`);
  return [{ toolUse: { toolUseId: names.call(id), name: legalIdentifier(name), input: legalInput(input) } }];
}

/** Bedrock wants an object, and refuses an empty key that its own models sometimes write. */
function legalInput(input: Json): Metadata {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return {};
  const { '': _, ...named } = input;
  return wellFormed(named);
}

function toolResult({ id, isError, content }: ToolResultBlock, conversion: Conversion): ContentBlock[] {
  const { traits, hasTools, names } = conversion;
  const heading = { text: isError ? '[The tool failed.]' : '[The tool returned:]' };
  if (!hasTools) return [heading, ...content.flatMap((block) => convert(block, conversion))];

  // Files that the model does not take inside a result follow it in the message.
  const staysInside = (block: MediaBlock): boolean =>
    traits.richResults && !isError && block.type === 'image';
  const inside = content.flatMap<{ text: string } | ContentBlock.ImageMember>((block) => {
    if (block.type === 'text') return text(block.text);
    return staysInside(block) ? image(block) : text(`[The file ${JSON.stringify(block.name)} follows.]`);
  });
  if (isError && !traits.richResults) inside.unshift(heading);
  if (inside.length === 0) inside.push({ text: '[No output]' });
  const status = isError && traits.richResults ? 'error' : undefined;
  const following = content.filter((block) => isMedia(block) && !staysInside(block));
  return [
    { toolResult: { toolUseId: names.result(id), content: inside, status } },
    ...following.flatMap((block) => convert(block, conversion)),
  ];
}
