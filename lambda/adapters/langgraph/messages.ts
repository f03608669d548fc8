// The kit's messages and files as LangChain's.
import { randomUUID } from 'node:crypto';
import {
  AIMessage,
  type BaseMessage,
  coerceMessageLikeToMessage,
  type ContentBlock,
  HumanMessage,
  ToolMessage,
} from '@langchain/core/messages';
import type { MediaBlock, ModelMessage, TextBlock } from 'a2a-cdk/runtime';
import { toFilePart } from '../shared/file-part.ts';
import type { Codec } from './saved-values.ts';

type Block = TextBlock | MediaBlock;

/** In a tool message's `additional_kwargs`: the files that the tool passed to `turn.show`. */
const SHOWN = 'a2a_shown';

function toBlock(block: Block): ContentBlock {
  if (block.type === 'text') return { type: 'text', text: block.text };
  const part = toFilePart(block);
  if (part.type === 'text') return part;
  const { mediaType: mime_type, data, filename } = part;
  const type = block.type === 'image' ? 'image' : 'file';
  return { type, source_type: 'base64', mime_type, data: data.data, metadata: { filename } };
}

/** Tells the codec of the files among these, whose bytes it then need not save. */
export function addFiles(codec: Codec, blocks: ModelMessage['content']): void {
  for (const block of blocks) {
    if (block.type === 'tool-result') addFiles(codec, block.content);
    else if ('bytes' in block) codec.addFile(toBlock(block));
  }
}

export function humanMessage(blocks: Block[], id: string = randomUUID()): HumanMessage {
  // Much graph code takes `content` for a string.
  const isText = blocks.every((block) => block.type === 'text');
  return new HumanMessage({ id, content: isText ? textIn(blocks) : blocks.map(toBlock) });
}

/** Of a `messages` channel, whose reducer need not be LangGraph's. */
export function messagesIn(value: unknown): BaseMessage[] {
  return [value ?? []].flat().map((each) => coerceMessageLikeToMessage(each as string));
}

function textIn(blocks: ModelMessage['content']): string {
  return blocks.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
}

export function addShown(message: ToolMessage, blocks: Block[]): ToolMessage {
  if (blocks.length > 0) message.additional_kwargs[SHOWN] = blocks.map(toBlock);
  return message;
}

export function shownBy(message: unknown): ContentBlock[] {
  return (ToolMessage.isInstance(message) && (message.additional_kwargs[SHOWN] as ContentBlock[])) || [];
}

/** Files follow their results in a user's message, since OpenAI takes none inside a result. */
export function withShown<Message>(messages: Message[]): (Message | HumanMessage)[] {
  const content: ContentBlock[] = [];
  return messages.flatMap((message, index) => {
    content.push(...shownBy(message));
    if (content.length === 0 || ToolMessage.isInstance(messages[index + 1])) return [message];
    return [message, new HumanMessage({ content: content.splice(0) })];
  });
}

const IMAGES = new Set(['image', 'image_url']);
const DOCUMENTS = new Set(['file', 'document', 'audio', 'input_audio', 'video', 'media']);
const MAX_NOTED_CHARACTERS = 200;

/** Puts notes in the place of its documents, and of its images too if asked. The same object if it has none. */
export function withoutFiles(message: BaseMessage, andImages: boolean): BaseMessage {
  const isFile = ({ type }: ContentBlock): boolean => DOCUMENTS.has(type) || (andImages && IMAGES.has(type));
  const noted = (block: ContentBlock): ContentBlock => {
    if (!isFile(block)) return block;
    const { filename = 'attachment' } = Object(block.metadata) as { filename?: string };
    const text = `[The file ${JSON.stringify(filename)} is left out: the model could not read it.]`;
    return { type: 'text', text };
  };
  const { content, additional_kwargs } = message;
  const shown = shownBy(message);
  if (![...(Array.isArray(content) ? content : []), ...shown].some(isFile)) return message;
  return Object.assign(Object.create(Object.getPrototypeOf(message) as object) as BaseMessage, message, {
    content: Array.isArray(content) ? content.map(noted) : content,
    additional_kwargs: { ...additional_kwargs, ...(shown.length > 0 && { [SHOWN]: shown.map(noted) }) },
  });
}

/** Says in words what was called, with no result and nothing of one provider's. The same object if it is only text. */
export function inPlainWords(message: BaseMessage): BaseMessage {
  const { id, content, text } = message;
  if (ToolMessage.isInstance(message)) {
    const note = message.status === 'error' ? '[The call gave an error.]' : '[Its result is left out.]';
    return new HumanMessage({ id, content: note });
  }
  if (!AIMessage.isInstance(message))
    return typeof content === 'string' ? message : new HumanMessage({ id, content: text || '(no text)' });
  const notes = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])].map(
    ({ name, args }) => `[Called ${name} with ${JSON.stringify(args ?? {}).slice(0, MAX_NOTED_CHARACTERS)}]`,
  );
  const words = [text, ...notes].filter(Boolean).join('\n').toWellFormed() || '(no reply)';
  return words === content ? message : new AIMessage({ id, content: words });
}

export function toMessages({ role, content }: ModelMessage): BaseMessage[] {
  if (role === 'assistant') {
    const tool_calls = content
      .filter((block) => block.type === 'tool-call')
      .map(({ id, name, input }) => ({
        id,
        name,
        args: Object(input) === input ? (input as object) : { input },
      }));
    return [new AIMessage({ id: randomUUID(), content: textIn(content), tool_calls })];
  }
  const results = content
    .filter((block) => block.type === 'tool-result')
    .map(({ id, isError, content: blocks }) => {
      const fields = { id: randomUUID(), tool_call_id: id, content: textIn(blocks) };
      const files = blocks.filter((block) => block.type !== 'text');
      return addShown(new ToolMessage({ ...fields, status: isError ? 'error' : 'success' }), files);
    });
  const rest = content.filter((block) => block.type !== 'tool-result') as Block[];
  return rest.length > 0 ? [...results, humanMessage(rest)] : results;
}

/** A graph may end on a tool call, and a provider refuses one with no result. */
export function withCallsAnswered(messages: BaseMessage[]): BaseMessage[] {
  const answered = new Set(
    messages.map((message) => ToolMessage.isInstance(message) && message.tool_call_id),
  );
  return messages.flatMap((message) => {
    const calls = (AIMessage.isInstance(message) && message.tool_calls) || [];
    const content = 'This call has no result.';
    const results = calls.flatMap(({ id, name }) =>
      id && !answered.has(id)
        ? new ToolMessage({ id: randomUUID(), tool_call_id: id, name, status: 'error', content })
        : [],
    );
    return [message, ...results];
  });
}
