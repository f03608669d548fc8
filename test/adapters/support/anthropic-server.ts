import { createHmac, randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { listen } from '../../rig/loopback.ts';

export const ANTHROPIC_KEY = 'sk-ant-loopback';

export interface MessagesRequest {
  model: string;
  messages: { role: string; content: any[] }[];
  [setting: string]: any;
}

export type ClaudeStep =
  | string
  | { thinking: string }
  | { redacted: true }
  /** An `input` that is a string is sent as it is, so it can be broken JSON. */
  | { tool: string; input?: unknown }
  | { stopReason: string }
  | { usage: Record<string, number> }
  /** An error event, such as `overloaded_error`, which ends the stream. */
  | { streamError: string }
  /** Stops before the message does: `clean` closes the stream properly, and `cut` drops the connection. */
  | { end: 'clean' | 'cut' };

export interface ClaudeFailure {
  status: number;
  type: string;
  message: string;
}

export interface AnthropicServer {
  /** Ends in `/v1`. */
  url: string;
  /** Every body that arrived, the refused ones too. */
  requests: MessagesRequest[];
  /** The message of each 400 that was not scripted. */
  refusals: string[];
  script: (request: MessagesRequest) => ClaudeStep[] | ClaudeFailure;
  /** Makes the thinking so far invalid, as a move to another account does. */
  forgetSignatures(): void;
  close(): Promise<void>;
}

type Sign = (text: string) => string;

/** Every block of one type in a request. */
export const blocksIn = (request: MessagesRequest | undefined, type: string): any[] =>
  (request?.messages ?? []).flatMap(({ content }) => content).filter((block) => block.type === type);

/** Anthropic's streamed Messages API on 127.0.0.1. It answers from a script, and refuses what Anthropic refuses. */
export async function anthropicServer(script: AnthropicServer['script']): Promise<AnthropicServer> {
  let signingKey = randomBytes(16);
  const sign: Sign = (text) => createHmac('sha256', signingKey).update(text).digest('base64');
  const listener = await listen(async (incoming, response) => {
    const body = await readText(incoming);
    if (incoming.url !== '/v1/messages')
      return fail(response, { status: 404, type: 'not_found_error', message: 'Not found' });
    if (incoming.headers['x-api-key'] !== ANTHROPIC_KEY)
      return fail(response, { status: 401, type: 'authentication_error', message: 'invalid x-api-key' });
    const request = JSON.parse(body) as MessagesRequest;
    server.requests.push(request);
    const [message] = [...settingFaults(request, body, incoming.headers), ...messageFaults(request, sign)];
    if (message) server.refusals.push(message);
    const reply = message ? { status: 400, type: 'invalid_request_error', message } : server.script(request);
    if (Array.isArray(reply)) send(response, request, reply, sign);
    else fail(response, reply);
  });
  const server: AnthropicServer = {
    url: `${listener.url}/v1`,
    requests: [],
    refusals: [],
    script,
    forgetSignatures: () => void (signingKey = randomBytes(16)),
    close: () => listener.close(),
  };
  return server;
}

function fail(response: ServerResponse, { status, type, message }: ClaudeFailure): void {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ type: 'error', error: { type, message } }));
}

function send(response: ServerResponse, { model }: MessagesRequest, steps: ClaudeStep[], sign: Sign): void {
  const event = (type: string, fields: object = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  let index = 0;
  const block = (content_block: object, ...deltas: object[]) => {
    event('content_block_start', { index, content_block });
    for (const delta of deltas) event('content_block_delta', { index, delta });
    event('content_block_stop', { index: index++ });
  };
  const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
  const id = (prefix: string) => `${prefix}_${randomBytes(12).toString('hex')}`;
  let usage = { input_tokens: 10, output_tokens: 5 };
  let stop_reason = 'end_turn';

  response.writeHead(200, { 'content-type': 'text/event-stream' });
  event('message_start', {
    message: { id: id('msg'), type: 'message', role: 'assistant', model, content: [], usage },
  });
  event('ping');
  for (const step of steps) {
    if (typeof step === 'string') {
      block({ type: 'text', text: '' }, ...halves(step).map((text) => ({ type: 'text_delta', text })));
    } else if ('thinking' in step) {
      const deltas = halves(step.thinking).map((thinking) => ({ type: 'thinking_delta', thinking }));
      block({ type: 'thinking', thinking: '' }, ...deltas, {
        type: 'signature_delta',
        signature: sign(step.thinking),
      });
    } else if ('redacted' in step) {
      block({ type: 'redacted_thinking', data: sign('redacted') });
    } else if ('tool' in step) {
      const json = typeof step.input === 'string' ? step.input : (JSON.stringify(step.input) ?? '');
      const deltas = halves(json).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
      block({ type: 'tool_use', id: id('toolu'), name: step.tool, input: {} }, ...deltas);
      stop_reason = 'tool_use';
    } else if ('stopReason' in step) stop_reason = step.stopReason;
    else if ('usage' in step) usage = { ...usage, ...step.usage };
    else {
      if ('streamError' in step)
        event('error', { error: { type: step.streamError, message: 'Something broke' } });
      if ('end' in step && step.end === 'cut') response.socket?.end();
      else response.end();
      return;
    }
  }
  event('message_delta', { delta: { stop_reason, stop_sequence: null }, usage });
  event('message_stop');
  response.end();
}

function* settingFaults(request: MessagesRequest, body: string, headers: IncomingHttpHeaders) {
  const { max_tokens, thinking, tools = [], tool_choice } = request;
  if (!headers['anthropic-version']) yield 'anthropic-version: header is required';
  // JSON.stringify escapes only the surrogates that have no partner.
  if (/(?<!\\)\\ud[89a-f]/i.test(body))
    yield 'The request body is not valid JSON: no low surrogate in string';
  if (!(max_tokens > 0)) yield 'max_tokens: Field required';
  if (thinking?.budget_tokens >= max_tokens)
    yield '`max_tokens` must be greater than `thinking.budget_tokens`.';
  if (tool_choice && tools.length === 0) yield 'tool_choice may only be specified while providing tools';
  for (const [index, { name, input_schema: schema }] of tools.entries()) {
    const at = `tools.${index}.custom`;
    if (!/^[\w-]{1,128}$/.test(name))
      yield `${at}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`;
    if (schema?.type !== 'object') yield `${at}.input_schema.type: Input should be 'object'`;
    if (schema?.oneOf ?? schema?.anyOf ?? schema?.allOf)
      yield `${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`;
  }
}

function* messageFaults({ messages, thinking }: MessagesRequest, sign: Sign) {
  if (messages.at(-1)?.role !== 'user') yield 'The conversation must end with a user message.';
  const ids = new Set<string>();
  let open: string[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    const at = `messages.${index}`;
    if (content.length === 0) yield `${at}: all messages must have non-empty content`;
    if (content.at(-1)?.type.endsWith('thinking'))
      yield `${at}: The final block in an assistant message cannot be \`thinking\`.`;
    const answered = content.filter(({ type }) => type === 'tool_result').map((block) => block.tool_use_id);
    const leading = content.slice(0, open.length).map((block) => block.tool_use_id);
    if (open.some((id) => !leading.includes(id)))
      yield `${at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after`;
    if (answered.some((id) => !open.includes(id)))
      yield `${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks`;
    open = content.filter(({ type }) => type === 'tool_use').map((block) => block.id);
    for (const id of open) {
      if (ids.has(id)) yield `${at}: \`tool_use\` ids must be unique`;
      ids.add(id);
    }
    const owesThinking = thinking?.type === 'enabled' && open.length > 0 && index === messages.length - 2;
    if (owesThinking && !content[0].type.endsWith('thinking'))
      yield `${at}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${content[0].type}\`.`;
    for (const [place, block] of content.entries()) {
      const fault = blockFault(block, role, sign);
      if (fault) yield `${at}.content.${place}: ${fault}`;
    }
  }
}

function blockFault(block: any, role: string, sign: Sign): string | false {
  const start = Buffer.from(block.source?.data ?? '', 'base64').toString('latin1', 0, 12);
  switch (`${role} ${block.type}`) {
    case 'user text':
    case 'assistant text':
      return !block.text.trim() && 'text content blocks must contain non-whitespace text';
    case 'assistant thinking':
      return block.signature !== sign(block.thinking) && 'Invalid `signature` in `thinking` block';
    case 'assistant redacted_thinking':
      return block.data !== sign('redacted') && 'Invalid `data` in `redacted_thinking` block';
    case 'assistant tool_use':
      if (!/^[\w-]+$/.test(block.id)) return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'";
      return block.input?.constructor !== Object && 'tool_use.input: Input should be a valid dictionary';
    case 'user tool_result':
      return (
        block.is_error === true && !block.content?.length && 'content cannot be empty if `is_error` is true'
      );
    case 'user image': {
      const marks = {
        'image/png': 'PNG',
        'image/gif': 'GIF',
        'image/webp': 'WEBP',
        'image/jpeg': '\xff\xd8',
      };
      const mark = marks[block.source.media_type as keyof typeof marks];
      return !(mark && start.includes(mark)) && 'Image does not match the provided media type';
    }
    case 'user document':
      return (
        block.source.type === 'base64' && !start.startsWith('%PDF-') && 'The PDF specified was not valid.'
      );
    default:
      return `Input tag '${block.type}' does not match any of the expected tags`;
  }
}
