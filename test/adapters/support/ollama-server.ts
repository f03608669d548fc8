// Its replies have the form of Ollama 0.24's, which differ from OpenAI's.
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { listen } from '../../rig/loopback.ts';
import type { ChatReply, ChatRequest } from './openai-server.ts';

/** The models that have been pulled. Only the first takes tools. */
export const WITH_TOOLS = 'qwen3';
export const WITHOUT_TOOLS = 'gemma3';

type Reply = Pick<ChatReply, 'reasoning' | 'toolCalls'> & { text?: string };

/** Ollama's Chat Completions endpoint on 127.0.0.1, for the length of a test. `url` is the server's root. */
export async function ollamaServer(script: (request: ChatRequest) => Reply) {
  const requests: (ChatRequest & { path: string; authorization?: string })[] = [];
  let serial = 0;
  const server = await listen(async (incoming, response) => {
    const path = incoming.url!;
    if (incoming.method !== 'POST' || path.split('?')[0] !== '/v1/chat/completions')
      return void response.writeHead(404, { 'content-type': 'text/plain' }).end('404 page not found');
    const request = (await json(incoming)) as ChatRequest;
    requests.push({ ...request, path, authorization: incoming.headers.authorization });
    const refusal = refusalOf(request);
    if (refusal) {
      const [status, message] = refusal;
      const type = status === 404 ? 'not_found_error' : 'invalid_request_error';
      response.writeHead(status, { 'content-type': 'application/json' });
      return void response.end(JSON.stringify({ error: { message, type, param: null, code: null } }));
    }

    const { text, reasoning, toolCalls = [] } = script(request);
    const head = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model: request.model };
    const chunk = (body: object) => response.write(`data: ${JSON.stringify({ ...head, ...body })}\n\n`);
    const delta = (change: object, finish_reason: string | null = null) =>
      chunk({ choices: [{ index: 0, delta: { role: 'assistant', content: '', ...change }, finish_reason }] });
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    if (reasoning) delta({ reasoning });
    for (const content of text?.split(/(?= )/) ?? []) delta({ content });
    // Each call comes whole.
    for (const [index, { name, input }] of toolCalls.entries()) {
      const call = { name, arguments: JSON.stringify(input) };
      delta({ tool_calls: [{ id: `call_${++serial}`, index, type: 'function', function: call }] });
    }
    delta({}, toolCalls.length > 0 ? 'tool_calls' : 'stop');
    if (request.stream_options?.include_usage)
      chunk({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 } });
    response.end('data: [DONE]\n\n');
  });
  onTestFinished(() => server.close());
  return { url: server.url, requests };
}

function refusalOf({ model, messages, tools }: ChatRequest): [status: number, message: string] | undefined {
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  if (parts.some(({ type }) => !['text', 'image_url', 'input_audio'].includes(type)))
    return [400, 'invalid message format'];
  if (model.includes('::')) return [400, 'invalid model name'];
  if (model !== WITH_TOOLS && model !== WITHOUT_TOOLS) return [404, `model '${model}' not found`];
  if (model === WITHOUT_TOOLS && tools?.length)
    return [400, `registry.ollama.ai/library/${model}:latest does not support tools`];
  return undefined;
}
