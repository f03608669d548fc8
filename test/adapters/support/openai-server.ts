import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';

export interface ChatPart {
  type: string;
  text?: string;
  image_url?: { url: string };
  file?: { filename?: string; file_data?: string; file_id?: string };
}

export interface ChatToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
}

export interface ChatMessage {
  role: 'system' | 'developer' | 'user' | 'assistant' | 'tool';
  content?: string | ChatPart[] | null;
  tool_calls?: ChatToolCall[];
  tool_call_id?: string;
  reasoning_content?: string;
}

export interface ChatRequest {
  model: string;
  messages: ChatMessage[];
  tools?: { type: 'function'; function: { name: string; description?: string; parameters?: any } }[];
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
  [setting: string]: any;
}

export interface ChatReply {
  /** One piece or several. An async iterable can stall, and one that throws cuts the connection. */
  text?: string | Iterable<string> | AsyncIterable<string>;
  reasoning?: string;
  /** An `input` that is a string is sent as it is, so it can be broken JSON. */
  toolCalls?: { name: string; input: unknown; id?: string }[];
  /** 10 and 5 by default. `input` includes `cached`, as OpenAI counts. */
  usage?: { input: number; output: number; cached?: number };
  finishReason?: string;
}

export interface ChatFailure {
  status: number;
  error: { message: string; code?: string; type?: string };
  headers?: Record<string, string>;
}

/** `signal` aborts when the client hangs up. A script that throws gives a 400, which no client retries. */
export type ChatScript = (
  request: ChatRequest,
  context: { signal: AbortSignal },
) => ChatReply | ChatFailure | Promise<ChatReply | ChatFailure>;

export interface OpenAiServer {
  /** Ends in `/v1`. */
  url: string;
  /** Every body that arrived, the refused ones too. */
  requests: ChatRequest[];
  /** The headers of each of `requests`. */
  headers: Record<string, string | string[] | undefined>[];
  script: ChatScript;
  close(): Promise<void>;
}

/** The text of a message, whether its content is a string or a list of parts. */
export function textOf(message: Pick<ChatMessage, 'content'> | undefined): string {
  const content = message?.content ?? '';
  return typeof content === 'string' ? content : content.map((part) => part.text ?? '').join('');
}

/** A Chat Completions server on 127.0.0.1 that answers from a script, and refuses what OpenAI refuses. */
export async function openAiServer(script: ChatScript): Promise<OpenAiServer> {
  let serial = 0;
  const http = createServer((incoming, response) => {
    const hangUp = new AbortController();
    response.on('close', () => {
      if (!response.writableFinished) hangUp.abort();
    });
    const answer = async () => {
      if (incoming.method !== 'POST' || incoming.url?.split('?')[0] !== '/v1/chat/completions') {
        return fail(response, { status: 404, error: { message: `Invalid URL (${incoming.url})` } });
      }
      const request = JSON.parse(await readText(incoming)) as ChatRequest;
      server.requests.push(request);
      server.headers.push(incoming.headers);
      const message = faultIn(request);
      if (message) return fail(response, { status: 400, error: { message } });
      const reply = await server.script(request, { signal: hangUp.signal });
      if ('error' in reply) return fail(response, reply);
      const calls = (reply.toolCalls ?? []).map(({ name, input, id }): ChatToolCall => ({
        id: id ?? `call_${++serial}`,
        type: 'function',
        function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
      }));
      const send = request.stream ? sendChunks : sendWhole;
      // Ending the socket, unlike destroying it, first delivers what was written.
      await send(response, request, reply, calls, `chatcmpl-${++serial}`).catch(() => response.socket?.end());
    };
    answer().catch((error: unknown) => fail(response, { status: 400, error: { message: String(error) } }));
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  const server: OpenAiServer = {
    url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/v1`,
    requests: [],
    headers: [],
    script,
    close: () =>
      new Promise((resolve) => {
        http.close(() => resolve());
        http.closeAllConnections();
      }),
  };
  return server;
}

function fail(response: ServerResponse, { status, error, headers }: ChatFailure): void {
  const type = status >= 500 ? 'server_error' : 'invalid_request_error';
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify({ error: { type, param: null, code: null, ...error } }));
}

const piecesOf = ({ text = [] }: ChatReply) => (typeof text === 'string' ? [text] : text);

const finishOf = (reply: ChatReply) =>
  reply.finishReason ?? (reply.toolCalls?.length ? 'tool_calls' : 'stop');

function usageOf({ usage = { input: 10, output: 5 } }: ChatReply) {
  return {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cached ?? 0 },
  };
}

async function sendWhole(
  response: ServerResponse,
  { model }: ChatRequest,
  reply: ChatReply,
  calls: ChatToolCall[],
  id: string,
): Promise<void> {
  let content = '';
  for await (const piece of piecesOf(reply)) content += piece;
  const message = {
    role: 'assistant',
    content: content || (calls.length ? null : ''),
    refusal: null,
    reasoning_content: reply.reasoning,
    tool_calls: calls.length ? calls : undefined,
  };
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishOf(reply) }];
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ id, object: 'chat.completion', created: 1, model, choices, usage: usageOf(reply) }),
  );
}

async function sendChunks(
  response: ServerResponse,
  { model, stream_options }: ChatRequest,
  reply: ChatReply,
  calls: ChatToolCall[],
  id: string,
): Promise<void> {
  const withUsage = stream_options?.include_usage;
  const chunk = (choices: unknown[], usage: unknown = withUsage ? null : undefined) => {
    const body = { id, object: 'chat.completion.chunk', created: 1, model, choices, usage };
    response.write(`data: ${JSON.stringify(body)}\n\n`);
  };
  const delta = (change: object, finish: string | null = null) =>
    chunk([{ index: 0, delta: change, logprobs: null, finish_reason: finish }]);

  response.writeHead(200, { 'content-type': 'text/event-stream' });
  delta({ role: 'assistant', content: reply.text === undefined && calls.length ? null : '', refusal: null });
  if (reply.reasoning) delta({ reasoning_content: reply.reasoning });
  for await (const content of piecesOf(reply)) {
    if (response.destroyed) return;
    delta({ content });
  }
  for (const [index, call] of calls.entries()) {
    const { name, arguments: json } = call.function;
    delta({ tool_calls: [{ index, ...call, function: { name, arguments: '' } }] });
    const half = Math.ceil(json.length / 2);
    for (const piece of [json.slice(0, half), json.slice(half)]) {
      delta({ tool_calls: [{ index, function: { arguments: piece } }] });
    }
  }
  delta({}, finishOf(reply));
  if (withUsage) chunk([], usageOf(reply));
  response.end('data: [DONE]\n\n');
}

const NAME = /^[a-zA-Z0-9_-]{1,64}$/;
const PARTS_BY_ROLE: Record<string, string[] | undefined> = {
  system: ['text'],
  developer: ['text'],
  user: ['text', 'image_url', 'input_audio', 'file'],
  assistant: ['text', 'refusal'],
  tool: ['text'],
};

const emptyList = (path: string) =>
  `Invalid '${path}': empty array. Expected an array with minimum length 1.`;
const badName = (path: string) => `Invalid '${path}': string does not match pattern '^[a-zA-Z0-9_-]+$'.`;

/** Why OpenAI would refuse the request, if it would. */
function faultIn(request: ChatRequest): string | undefined {
  const { model, messages, tools } = request;
  if (!model) return 'you must provide a model parameter';
  if (!Array.isArray(messages) || !messages.length) return emptyList('messages');
  if (request.stream_options && !request.stream) {
    return "The 'stream_options' parameter is only allowed when 'stream' is enabled.";
  }
  if (request.tool_choice && !tools) return "'tool_choice' is only allowed when 'tools' are specified.";
  if (tools?.length === 0) return emptyList('tools');
  if (tools && tools.length > 128) return "Invalid 'tools': array too long. Expected at most 128.";
  for (const [index, { function: tool }] of (tools ?? []).entries()) {
    if (!NAME.test(tool?.name ?? '')) return badName(`tools[${index}].function.name`);
    if (tool.parameters && tool.parameters.type !== 'object') {
      return `Invalid schema for function '${tool.name}': schema must be a JSON Schema of 'type: "object"'.`;
    }
  }
  for (const [index, message] of messages.entries()) {
    const fault = faultInMessage(message, `messages[${index}]`);
    if (fault) return fault;
  }
  return faultInPairing(messages);
}

function faultInMessage({ role, content, tool_calls: calls }: ChatMessage, path: string): string | undefined {
  const allowed = PARTS_BY_ROLE[role];
  if (!allowed) return `Invalid value for '${path}.role': '${role}'.`;
  if (calls?.length === 0) return emptyList(`${path}.tool_calls`);
  for (const [index, { id, function: call }] of (calls ?? []).entries()) {
    const at = `${path}.tool_calls[${index}]`;
    if (!id) return `Missing required parameter: '${at}.id'.`;
    if (id.length > 40)
      return `Invalid '${at}.id': string too long. Expected a string with maximum length 40.`;
    if (!NAME.test(call?.name ?? '')) return badName(`${at}.function.name`);
    if (typeof call.arguments !== 'string')
      return `Invalid type for '${at}.function.arguments': expected a string.`;
  }
  if (typeof content === 'string') return undefined;
  if (!Array.isArray(content)) {
    return calls && content == null ? undefined : `Invalid value for '${path}.content': expected a string.`;
  }
  if (!content.length && !calls) return emptyList(`${path}.content`);
  for (const [index, { type, text, image_url, file }] of content.entries()) {
    const at = `${path}.content[${index}]`;
    if (!allowed.includes(type)) return `Invalid value for '${at}.type': '${type}'.`;
    if (type === 'text' && typeof text !== 'string') return `Missing required parameter: '${at}.text'.`;
    if (
      type === 'image_url' &&
      !/^(https?:|data:image\/(png|jpeg|gif|webp);base64,.)/.test(image_url?.url ?? '')
    ) {
      return "You uploaded an unsupported image. Please make sure your image has one of the following formats: ['png', 'jpeg', 'gif', 'webp'].";
    }
    if (type === 'file' && !file?.file_id && !file?.file_data?.startsWith('data:application/pdf;base64,')) {
      return `Invalid file data: '${at}.file.file_data'. Expected a base64-encoded data URL with an application/pdf MIME type.`;
    }
  }
  return undefined;
}

/** Each tool call has exactly one result, and the results come straight after the calls. */
function faultInPairing(messages: ChatMessage[]): string | undefined {
  let open = new Set<string | undefined>();
  for (const message of messages) {
    if (message.role === 'tool') {
      if (open.delete(message.tool_call_id)) continue;
      return "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.";
    }
    if (open.size) break;
    open = new Set(message.tool_calls?.map((call) => call.id));
  }
  if (!open.size) return undefined;
  return (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. " +
    `The following tool_call_ids did not have response messages: ${[...open].join(', ')}`
  );
}
