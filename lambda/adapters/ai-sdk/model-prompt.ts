import type {
  Json,
  MediaBlock,
  Metadata,
  ModelMessage,
  ReasoningBlock,
  ReplyBlock,
  TextBlock,
  ToolResultBlock,
} from 'a2a-cdk/runtime';
import { CallIds } from '../shared/call-ids.ts';
import { type FilePart, toFilePart } from '../shared/file-part.ts';

type Block = ModelMessage['content'][number];
type Attached = { providerOptions?: Record<string, Metadata> };
type TextPart = { type: 'text'; text: string };
type Call = { toolCallId: string; toolName: string };
type AssistantPart = Attached &
  (TextPart | { type: 'reasoning'; text: string } | ({ type: 'tool-call'; input: Metadata } & Call));
type ResultPart = Call & { type: 'tool-result'; output: { type: 'text' | 'error-text'; value: string } };

/** A message that both a provider's `doStream` and `streamText` take. */
type PromptMessage =
  | { role: 'user'; content: (TextPart | FilePart)[] }
  | { role: 'assistant'; content: AssistantPart[] }
  | { role: 'tool'; content: ResultPart[] };

interface Conversion {
  reader: string | undefined;
  ids: CallIds;
  /** The latest call under each stored id. */
  calls: Map<string, Call>;
}

/** Mistral's models refuse a user's message straight after a tool's. */
const NEEDS_REPLY_TO_RESULTS = /[sx]tral\b/i;
const NO_REPLY: TextPart = { type: 'text', text: '[No reply]' };

/**
 * Converts a history to the AI SDK's messages.
 * `reader` is the `writtenBy` of the model that will read them, which then gets only its own reasoning.
 */
export function toPrompt(messages: ModelMessage[], reader?: string): PromptMessage[] {
  const conversion: Conversion = { reader, ids: new CallIds(), calls: new Map() };
  return messages.flatMap(({ role, content }) =>
    role === 'assistant' ? assistantMessage(content, conversion) : userMessages(content, conversion),
  );
}

function assistantMessage(content: Block[], { reader, ids, calls }: Conversion): PromptMessage {
  const isReadable = (block: ReasoningBlock): boolean =>
    reader === undefined ? !(block.signature ?? block.redacted) : block.writtenBy === reader;
  const blocks = content.filter((block): block is ReplyBlock =>
    block.type === 'reasoning' ? isReadable(block) : block.type === 'text' || block.type === 'tool-call',
  );
  // Anthropic and OpenAI refuse reasoning that nothing follows.
  while (blocks.at(-1)?.type === 'reasoning') blocks.pop();
  const hasReasoning = blocks.some(({ type }) => type === 'reasoning');

  const parts = blocks.map((block): AssistantPart => {
    const metadata = block.providerMetadata;
    const attached = metadata && { providerOptions: hasReasoning ? metadata : withoutItemIds(metadata) };
    if (block.type !== 'tool-call')
      return { type: block.type, text: block.text?.toWellFormed() ?? '', ...attached };
    // Some providers read their own ids, whatever others make of them.
    const mayKeep = reader !== undefined && block.writtenBy === reader;
    const call = { toolCallId: ids.claim(block.id, mayKeep), toolName: legalName(block.name) };
    calls.set(block.id, call);
    return { type: 'tool-call', ...call, input: legalInput(block.input), ...attached };
  });
  return { role: 'assistant', content: parts.length > 0 ? parts : [NO_REPLY] };
}

/** OpenAI refuses the id of a stored item without the reasoning that led to it. With no id, the item goes in full. */
function withoutItemIds(metadata: Record<string, Metadata>): Record<string, Metadata> {
  return Object.fromEntries(Object.entries(metadata).map(([name, { itemId: _, ...rest }]) => [name, rest]));
}

/** A model can invent a name that its provider then refuses in the history. */
function legalName(name: string): string {
  return name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
}

/** Providers want an object, and half a surrogate pair makes the whole request invalid JSON to some. */
function legalInput(input: Json): Metadata {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return {};
  const json = JSON.stringify(input, (_, value: unknown) =>
    typeof value === 'string' ? value.toWellFormed() : value,
  );
  return JSON.parse(json) as Metadata;
}

function userMessages(content: Block[], { reader = '', calls }: Conversion): PromptMessage[] {
  const results: ResultPart[] = [];
  const parts: (TextPart | FilePart)[] = [];
  for (const block of content) {
    if (block.type === 'tool-result') {
      const { output, files } = splitResult(block);
      const call = calls.get(block.id);
      // A provider refuses a result without its call.
      if (call) results.push({ type: 'tool-result', ...call, output });
      else parts.push({ type: 'text', text: `[A tool returned:]\n${output.value}` });
      parts.push(...files);
    } else if (block.type !== 'reasoning' && block.type !== 'tool-call') parts.push(userPart(block));
  }

  const messages: PromptMessage[] = results.length > 0 ? [{ role: 'tool', content: results }] : [];
  if (parts.length === 0) return messages;
  if (results.length > 0 && NEEDS_REPLY_TO_RESULTS.test(reader))
    messages.push({ role: 'assistant', content: [NO_REPLY] });
  return [...messages, { role: 'user', content: parts }];
}

function userPart(block: TextBlock | MediaBlock): TextPart | FilePart {
  return block.type === 'text' ? { type: 'text', text: block.text.toWellFormed() } : toFilePart(block);
}

/** Files follow the results in a user's message. Inside a result, some providers drop them or send their base64 as text. */
function splitResult({ content, isError }: ToolResultBlock): {
  output: ResultPart['output'];
  files: FilePart[];
} {
  const parts = content.map(userPart);
  const lines = parts.map((part) =>
    part.type === 'text' ? part.text : `[The file ${JSON.stringify(part.filename)} follows.]`,
  );
  return {
    output: { type: isError ? 'error-text' : 'text', value: lines.join('\n') },
    files: parts.filter((part) => part.type === 'file'),
  };
}
