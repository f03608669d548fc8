/** What Bedrock refuses in a Converse request for Claude. Takes the wire form (base64) or the SDK's (bytes). */
import { citationProblems, documentProblems, imageProblems } from './bedrock-media.ts';
import { blocksOf, bytesOf, fromModel, inputTokens, isObject, nestedBlocks } from './bedrock-request.ts';
import { schemaProblems } from './bedrock-schemas.ts';
import { settingProblems } from './bedrock-settings.ts';
import { thinkingBlockProblems } from './bedrock-thinking.ts';

export { blocksOf, bytesOf };

const MAX_REQUEST_BYTES = 20 * 1024 * 1024;
const IDENTIFIER = /^[a-zA-Z0-9_-]{1,64}$/;
const TOOL_USE_ID = /^[a-zA-Z0-9_.:-]{1,64}$/;

export interface RuleOptions {
  /** In tokens, at four characters each. @default 1_000_000 */
  contextWindow?: number;
  /** Whether to refuse thinking that the mock did not sign. @default false */
  checksAuthor?: boolean;
}

/** Every reason for a ValidationException, or none. */
export function bedrockRefusals(request: any, options: RuleOptions = {}): string[] {
  const { contextWindow = 1_000_000, checksAuthor = false } = options;
  return [
    ...settingProblems(request),
    ...orderProblems(request.messages ?? []),
    ...contentProblems(request),
    ...toolPairProblems(request.messages ?? []),
    ...toolConfigProblems(request),
    ...schemaProblems(request),
    ...imageProblems(request),
    ...documentProblems(request),
    ...citationProblems(request),
    ...thinkingBlockProblems(request, checksAuthor),
    ...sizeProblems(request, contextWindow),
  ];
}

function* sizeProblems(request: any, contextWindow: number) {
  const tokens = inputTokens(request);
  if (tokens > contextWindow)
    yield fromModel(`prompt is too long: ${tokens} tokens > ${contextWindow} maximum`);
  const withoutFiles = JSON.stringify(request, (key, value) =>
    key === 'source' && value?.bytes ? undefined : value,
  );
  const files = [...blocksOf(request, 'image'), ...blocksOf(request, 'document')];
  const base64Bytes = files.reduce((sum, file) => sum + (bytesOf(file).length * 4) / 3, 0);
  if (Buffer.byteLength(withoutFiles) + base64Bytes > MAX_REQUEST_BYTES)
    yield 'Input is too long for requested model.';
}

function* orderProblems(messages: any[]) {
  if (messages[0]?.role !== 'user') yield 'A conversation must start with a user message.';
  if (messages.some(({ role }, index) => role === messages[index - 1]?.role)) {
    yield 'A conversation must alternate between user and assistant roles.';
  }
  if (messages.length > 0 && messages.at(-1).role !== 'user') {
    yield 'This model does not support assistant message prefill. The conversation must end with a user message.';
  }
}

function* contentProblems(request: any) {
  const isBlank = (block) => 'text' in block && !block.text?.trim();
  if (request.system?.some(isBlank)) yield 'system: text content blocks must contain non-whitespace text.';
  for (const [index, message] of (request.messages ?? []).entries()) {
    const at = `messages.${index}`;
    const blocks = nestedBlocks(message);
    if (blocks.every((block) => block.cachePoint))
      yield `The content field in the Message object at ${at} is empty.`;
    if (blocks.some((block) => Object.values(block).filter((value) => value !== undefined).length !== 1)) {
      yield `A ContentBlock object at ${at} must set exactly one key.`;
    }
    if (blocks.some(isBlank)) yield `The text field in a ContentBlock object at ${at} is blank.`;
    if (blocks.some(({ text }) => text?.isWellFormed() === false)) {
      yield `The request body is not valid JSON: ${at} holds half of a surrogate pair.`;
    }
    for (const [position, { cachePoint }] of (message.content ?? []).entries()) {
      const before = message.content[position - 1];
      if (cachePoint && !before) yield `${at}: There is nothing available to cache.`;
      if (cachePoint && before?.document && before.document.format !== 'pdf')
        yield `${at}.content.${position}.type: Field required`;
    }
    const foreign =
      message.role === 'user' ? ['toolUse', 'reasoningContent'] : ['toolResult', 'image', 'document'];
    for (const kind of foreign.filter((name) => blocks.some((block) => block[name]))) {
      yield `${at}: a message from the ${message.role} cannot contain a ${kind} block.`;
    }
    if (message.content?.findLast((block) => !block.cachePoint)?.reasoningContent?.reasoningText) {
      yield fromModel(`${at}: The final block in an assistant message cannot be \`thinking\`.`);
    }
  }
}

function* toolPairProblems(messages: any[]) {
  const own = (message, kind) => (message?.content ?? []).flatMap((block) => block[kind] ?? []);
  const seen = new Set();
  for (const [index, message] of messages.entries()) {
    const at = `messages.${index}`;
    const asked = own(messages[index - 1], 'toolUse').map(({ toolUseId }) => toolUseId);
    const results = own(message, 'toolResult');
    const answered = results.map(({ toolUseId }) => toolUseId);
    const missing = asked.filter((id) => !answered.includes(id));
    if (missing.length > 0)
      yield `Expected toolResult blocks at ${at}.content for the following Ids: ${missing}`;
    if (answered.some((id, position) => !asked.includes(id) || answered.indexOf(id) !== position)) {
      yield `The toolResult blocks at ${at}.content exceed the toolUse blocks of the previous turn.`;
    }
    if (message.content?.slice(0, results.length).some((block) => !block.toolResult)) {
      yield `${at}: \`tool_result\` blocks must come first, immediately after their \`tool_use\`.`;
    }
    for (const { status, content } of results) {
      if (!content || (status === 'error' && content.length === 0)) {
        yield `The content field of a toolResult at ${at} cannot be empty when status value is error.`;
      }
      if (content?.some((block) => 'json' in block && !isObject(block.json))) {
        yield `The format of a toolResult's json at ${at} is invalid. Provide a json object for the field.`;
      }
    }
    for (const { toolUseId = '', name = '', input } of own(message, 'toolUse')) {
      if (!TOOL_USE_ID.test(toolUseId)) yield `${at}: toolUseId must match ${TOOL_USE_ID.source}.`;
      if (!IDENTIFIER.test(name)) yield `${at}: a toolUse name must match ${IDENTIFIER.source}.`;
      if (!isObject(input))
        yield `The format of a toolUse's input at ${at} is invalid. Provide a json object.`;
      if (seen.has(toolUseId)) yield `${at}: \`tool_use\` ids must be unique.`;
      seen.add(toolUseId);
    }
  }
}

function* toolConfigProblems(request: any) {
  if (!request.toolConfig) {
    if (blocksOf(request, 'toolUse').length + blocksOf(request, 'toolResult').length > 0) {
      yield 'The toolConfig field must be defined when using toolUse and toolResult content blocks.';
    }
    return;
  }
  const { tools = [], toolChoice = { auto: {} } } = request.toolConfig;
  const specs = tools.flatMap((entry) => entry.toolSpec ?? []);
  const names = specs.map(({ name }) => name);
  if (specs.length === 0) yield 'toolConfig.tools must have length greater than or equal to 1.';
  for (const [index, { name = '', description, inputSchema }] of specs.entries()) {
    if (!IDENTIFIER.test(name)) yield `The tool name ${name} must match ${IDENTIFIER.source}.`;
    if (description === '') yield `The description of ${name} must have length greater than or equal to 1.`;
    if (inputSchema?.json?.type !== 'object')
      yield `The value at toolConfig.tools.${index}.toolSpec.inputSchema.json.type must be one of the following: object.`;
    if (names.indexOf(name) !== index) yield `The tool ${name} is already defined.`;
  }
  if (!toolChoice.auto && !toolChoice.any && !names.includes(toolChoice.tool?.name)) {
    yield 'toolChoice must be auto, any, or one of the tools.';
  }
}
