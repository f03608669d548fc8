import { createServer } from 'node:net';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { standInModel } from '../../../cli/dev/stand-in-model.ts';
import { EXIT } from '../../../cli/exit.ts';
import { ModelError } from '../../../lambda/core/contracts/model.ts';
import { errorOf, replyOf } from '../../adapters/ai-sdk-model/providers.ts';
import { ollamaServer, WITH_TOOLS, WITHOUT_TOOLS } from '../../adapters/support/ollama-server.ts';
import { pdf } from '../../models/attachments/sample-files.ts';
import { listen } from '../../rig/loopback.ts';
import { agentWith } from '../../support/agents.ts';

const name = WITH_TOOLS;
const tools = [{ name: 'look_up', description: 'Finds an order.', inputSchema: { type: 'object' } }];
const hello = () => ({ text: 'Hello there.' });

/** A server that gives every request the same reply. */
async function answering(status: number, type: string, body: string): Promise<string> {
  const server = await listen((_, response) =>
    response.writeHead(status, { 'content-type': type }).end(body),
  );
  onTestFinished(() => server.close());
  return server.url;
}

const streaming = (choices: object[]) =>
  answering(
    200,
    'text/event-stream',
    choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join(''),
  );

describe('the flags', () => {
  it.each([
    ['http://HOST', ''],
    ['http://HOST/', ''],
    ['HOST', ''],
    [' http://HOST/v1 ', ''],
    ['http://HOST/v1/', ''],
    ['http://HOST/v1/chat/completions', ''],
    ['http://HOST/v1/chat/completions/#top', ''],
    ['http://HOST?a=1', '?a=1'],
    ['http://HOST/v1/?api-version=1&a=b%20c&a=d', '?api-version=1&a=b%20c&a=d'],
  ])('take the URL %j', async (typed, query) => {
    const server = await ollamaServer(hello);
    await replyOf(standInModel({ url: typed.replace('HOST', new URL(server.url).host), name }));
    expect(server.requests).toMatchObject([{ path: `/v1/chat/completions${query}`, model: name }]);
  });

  it.each([
    [{ url: 'ollama' }, /--model-url must be a URL/],
    [{ url: 'http://me:secret@127.0.0.1/v1' }, /--model-url must not hold a user name or password/],
    [{ apiKey: 'secret\n…' }, /A2A_MODEL_API_KEY holds a character/],
  ])('refuse %j', (given, message) => {
    const make = () => standInModel({ url: 'http://127.0.0.1', name, ...given });
    expect(make).toThrow(message);
    expect(make).toThrow(
      expect.objectContaining({ exitCode: EXIT.usage, message: expect.not.stringContaining('secret') }),
    );
  });

  it('send a key only if there is one', async () => {
    const { url, requests } = await ollamaServer(hello);
    for (const apiKey of [undefined, '', 'sesame\n']) await replyOf(standInModel({ url, name, apiKey }));
    expect(requests.map(({ authorization }) => authorization)).toEqual([
      undefined,
      undefined,
      'Bearer sesame',
    ]);
  });
});

describe('a reply', () => {
  it('keeps reasoning apart from text, and has its calls and tokens', async () => {
    const toolCalls = ['A-1', 'A-2'].map((id) => ({ name: 'look_up', input: { id } }));
    const { url } = await ollamaServer(() => ({ reasoning: 'Hm.', text: 'I will look.', toolCalls }));
    expect(await replyOf(standInModel({ url, name }), { tools })).toMatchObject({
      content: [{ type: 'reasoning', text: 'Hm.' }, { type: 'text', text: 'I will look.' }, ...toolCalls],
      stopReason: 'tool-calls',
      usage: { inputTokens: 10, outputTokens: 5 },
    });
  });

  it.each([{}, { id: '', index: 0 }])(
    'tells apart calls that have only %j, and end in "stop"',
    async (marks) => {
      const url = await streaming([
        ...['{"id":1}', '{"id":2}'].map((json) => ({
          delta: { tool_calls: [{ ...marks, function: { name: 'look_up', arguments: json } }] },
        })),
        { delta: {}, finish_reason: 'stop' },
      ]);
      const { content, stopReason } = await replyOf(standInModel({ url, name }), { tools });
      expect([stopReason, content]).toMatchObject([
        'tool-calls',
        [{ input: { id: 1 } }, { input: { id: 2 } }],
      ]);
      expect(new Set(content.map((call: any) => call.id)).size).toBe(2);
    },
  );

  it('comes without a document that the server refuses', async () => {
    const { url } = await ollamaServer(hello);
    const agent = agentWith({ model: standInModel({ url, name }) });
    onTestFinished(() => agent.close());
    expect(await agent.invoke([{ text: 'Read it.' }, { raw: pdf(), filename: 'a.pdf' }])).toMatchObject({
      text: 'Hello there.',
      note: expect.stringContaining('a.pdf'),
    });
  });

  it("ends with a cancel's own reason", async () => {
    const cancel = new AbortController();
    const server = await listen(() => cancel.abort('canceled'));
    onTestFinished(() => server.close());
    expect(await errorOf(standInModel({ url: server.url, name }), { signal: cancel.signal })).toBe(
      'canceled',
    );
  });
});

describe('a failure', () => {
  /** A fatal error is not tried again, so it is reported at once. */
  async function expectFix(given: Parameters<typeof standInModel>[0], fix: RegExp, kind = 'fatal') {
    const error = await errorOf(standInModel(given), { tools });
    expect(error).toBeInstanceOf(ModelError);
    expect([error.kind, error.fix]).toEqual([kind, expect.stringMatching(fix)]);
    expect(error.fix).not.toMatch(/secret|baseURL/);
    expect(error.message).not.toMatch(/secret|127\.0\.0\.1/);
  }

  it('says that nothing listens', async () => {
    const server = await listen(() => {});
    await server.close();
    await expectFix(
      { url: `${server.url}?key=secret`, name },
      /Nothing answers at .*ollama serve.*--model-url/,
    );
  });

  it('says that the server does not speak HTTP', async () => {
    const server = createServer((socket) =>
      socket.once('data', () => socket.end('-ERR unknown command\r\n')),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    await expectFix({ url: `127.0.0.1:${(server.address() as any).port}`, name }, /not answer as an OpenAI/);
  });

  it.each([
    ['https', '', name, /plain HTTP, start --model-url with http:/],
    ['http', '/api/chat', name, /not answer as an OpenAI-compatible server.*--model-url/],
    ['http', '', 'llama9', /has no model llama9\. Correct --model.*"ollama pull llama9"/],
    ['http', '', 'a::b', /Correct --model/],
    ['http', '', WITHOUT_TOOLS, /takes no tools\. Give --model.*askCaller: false/],
  ])('of Ollama over %s at %j with %s says what to change', async (scheme, path, model, fix) => {
    const { url } = await ollamaServer(hello);
    await expectFix({ url: url.replace('http', scheme) + path, name: model }, fix);
  });

  it('does not come from a model with no tools, for an agent that asks nothing', async () => {
    const { url } = await ollamaServer(hello);
    const agent = agentWith({ model: standInModel({ url, name: WITHOUT_TOOLS }), askCaller: false });
    onTestFinished(() => agent.close());
    expect((await agent.invoke('Hi')).text).toBe('Hello there.');
  });

  it.each([
    [200, 'text/html', '<!doctype html><title>My app</title>'],
    [200, 'application/json', '{"error":"Unexpected endpoint or method."}'],
    [404, 'text/html', '<pre>Cannot POST /v1/chat/completions</pre>'],
    [405, 'text/html', '<h1>405 Not Allowed</h1>'],
    [501, 'text/html', "<p>Unsupported method ('POST')</p>"],
  ])('of another kind of server, with %i %s, points at --model-url', async (...reply) => {
    await expectFix({ url: await answering(...reply), name }, /not answer as an OpenAI.*--model-url/);
  });

  // In the words of llama.cpp's server.
  it.each([
    [401, 'Invalid API Key', undefined, /no key\. Put the key in A2A_MODEL_API_KEY/, 'fatal'],
    [401, 'Invalid API Key', 'secret', /refused the key in A2A_MODEL_API_KEY/, 'fatal'],
    [404, 'File Not Found', undefined, /--model-url/, 'fatal'],
    [500, 'tools param requires --jinja flag', undefined, /takes no tools.*--jinja/, 'fatal'],
    [
      400,
      'request (5150 tokens) exceeds the available context size (2048 tokens), try increasing it',
      undefined,
      /--ctx-size/,
      'too-long',
    ],
    [503, 'Loading model', undefined, /log of the server at --model-url/, 'transient'],
  ])('with %i "%s" and the key %s is explained', async (code, message, apiKey, fix, kind) => {
    const url = await answering(code, 'application/json', JSON.stringify({ error: { code, message } }));
    await expectFix({ url, name, apiKey }, fix, kind);
  });

  it('in the middle of a reply, which Ollama ends with no reason, is tried again', async () => {
    const url = await streaming([{ delta: { content: 'It' } }, { delta: { content: '' } }]);
    await expectFix({ url, name }, /log of the server/, 'transient');
  });
});
