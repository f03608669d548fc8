// Single calls, without the loop: its retries wait in real time.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { ModelError, type ModelMessage } from 'a2a-cdk/runtime';
import { streamText } from 'ai';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { aiSdkModel } from '../../../lambda/adapters/ai-sdk/ai-sdk-model.ts';
import { toPrompt } from '../../../lambda/adapters/ai-sdk/model-prompt.ts';
import { isTooLong } from '../../../lambda/adapters/shared/too-long.ts';
import { pdf, png } from '../../models/attachments/sample-files.ts';
import type { ClaudeStep } from '../support/anthropic-server.ts';
import { chat, claude, errorOf, eventModel, finish, replyOf, said } from './providers.ts';

const image = { type: 'image', format: 'png', name: 'dot.png', bytes: png() } as const;
const withImage: ModelMessage[] = [{ role: 'user', content: [image] }];
const tools = ['first', 'second'].map((name) => ({ name, description: '', inputSchema: { type: 'object' } }));

describe('what aiSdkModel takes', () => {
  const provider = createAnthropic({ apiKey: 'unused' });
  const model = provider('claude-sonnet-4-5');

  it.each<[unknown, object, RegExp]>([
    ['anthropic/claude-sonnet-4.5', {}, /not an id.*gateway\(id\)/],
    [provider, {}, /this is a provider/],
    [undefined, {}, /takes a language model/],
    [{ specificationVersion: 'v4', doEmbed() {} }, {}, /takes a language model/],
    [eventModel(() => [], 'v2'), {}, /m from other.chat follows .* v2.*npm install ai@7/],
    [eventModel(() => [], 'v5'), {}, /Update a2a-cdk/],
    [eventModel(() => [], 'v3'), { reasoning: 'low' }, /no reasoning setting/],
    [model, { maxTokens: 5 }, /no option maxTokens\. It takes maxOutputTokens/],
    [model, { maxOutputTokens: 0 }, /above zero/],
    [model, { temperature: '1' }, /temperature must be a number/],
    [model, { reasoning: true }, /reasoning must be one of/],
  ])('refuses case %#', (given, options, message) => {
    expect(() => aiSdkModel(given as never, options)).toThrow(message);
  });

  it('names the model for traces', () => {
    expect(aiSdkModel(model)).toMatchObject({ id: 'claude-sonnet-4-5', provider: 'anthropic' });
  });

  it('passes the settings on, and reads the headers for each call', async () => {
    let key = 0;
    const { server, model: local } = await chat(() => ({ text: 'Hi.' }), {
      maxOutputTokens: 99,
      temperature: 0,
      reasoning: 'low',
      providerOptions: { local: { user: 'u' } },
      headers: async () => ({ authorization: `Bearer ${++key}` }),
    });
    await replyOf(local);
    await replyOf(local);
    expect(server.requests[0]).toMatchObject({
      max_tokens: 99,
      temperature: 0,
      reasoning_effort: 'low',
      user: 'u',
    });
    expect(server.headers.map(({ authorization }) => authorization)).toEqual(['Bearer 1', 'Bearer 2']);
  });

  it('gives a v3 model its files bare', async () => {
    const v3 = eventModel(() => [{ type: 'text-delta', id: '0', delta: 'A dot.' }, finish()], 'v3');
    expect((await replyOf(aiSdkModel(v3), { messages: withImage })).content).toEqual([
      { type: 'text', text: 'A dot.' },
    ]);
    expect(v3.calls[0].prompt[0].content[0].data).toBe(png().toString('base64'));
  });
});

describe('a prompt', () => {
  const history: ModelMessage[] = [
    { role: 'user', content: [image, { type: 'document', format: 'pdf', name: 'a.pdf', bytes: pdf() }] },
    {
      role: 'assistant',
      content: [
        { type: 'reasoning', text: 'From Bedrock.', signature: 'abc' },
        { type: 'tool-call', id: 'a:1', name: 'first', input: { half: '\ud83d' } },
        { type: 'reasoning', text: 'Nothing follows.' },
      ],
    },
    {
      role: 'user',
      content: [{ type: 'tool-result', id: 'a:1', isError: true, content: [image] }, ...said('And?').content],
    },
  ];

  it('is also what streamText takes, after a trip through JSON', async () => {
    const { server, provider, model } = await chat(() => ({ text: 'Fine.' }));
    await replyOf(model, { messages: history });
    const messages: ReturnType<typeof toPrompt> = JSON.parse(JSON.stringify(toPrompt(history)));
    expect(await streamText({ model: provider('small'), messages }).text).toBe('Fine.');
    expect(server.requests[1]!.messages).toEqual(server.requests[0]!.messages);
  });

  it("meets Anthropic's rules, whoever wrote the history", async () => {
    const { model } = await claude(() => ['Fine.']);
    expect((await replyOf(model, { messages: [...history, ...history.slice(1)], tools })).stopReason).toBe(
      'end',
    );
  });

  it("meets Mistral's rules for ids and for the order of roles", async () => {
    const { server, model } = await chat(() => ({ text: 'Fine.' }), {}, 'mistral-large');
    await replyOf(model, { messages: history });
    const { messages } = server.requests[0]!;
    expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
    expect(messages[2]!.tool_call_id).toMatch(/^[a-z0-9]{9}$/);
  });
});

describe('a reply', () => {
  it.each<[string, ClaudeStep[], object]>([
    ['a stop sequence', ['Hi', { stopReason: 'stop_sequence' }], { stopReason: 'end' }],
    [
      'the output limit',
      ['Hi', { stopReason: 'max_tokens' }],
      { stopReason: 'max-tokens', content: [{ text: 'Hi' }] },
    ],
    [
      'a call that is cut off',
      [{ tool: 'first', input: '{"a' }, { stopReason: 'max_tokens' }],
      { stopReason: 'malformed', callCutOff: true, content: [] },
    ],
    [
      'a full window',
      ['Hi', { stopReason: 'model_context_window_exceeded' }],
      { stopReason: 'context-full' },
    ],
    [
      'a refusal',
      ['First, take', { stopReason: 'refusal' }],
      { stopReason: 'filtered', content: [{ text: expect.stringContaining('filter') }] },
    ],
    ['a call that never came', ['Hi', { stopReason: 'tool_use' }], { stopReason: 'malformed' }],
    [
      'cached tokens',
      ['Hi', { usage: { cache_read_input_tokens: 70, cache_creation_input_tokens: 20 } }],
      { usage: { inputTokens: 10, outputTokens: 5, cacheReadTokens: 70, cacheWriteTokens: 20 } },
    ],
  ])('tells of %s', async (_, steps, reply) => {
    expect(await replyOf((await claude(() => steps)).model)).toMatchObject(reply);
  });

  it("takes Gemini's unreadable call as malformed", async () => {
    const model = aiSdkModel(eventModel(() => [finish('error', 'MALFORMED_FUNCTION_CALL')]));
    expect((await replyOf(model)).stopReason).toBe('malformed');
  });

  it("takes Azure's refusal of a prompt as a filter", async () => {
    const { model } = await chat(() => ({
      status: 400,
      error: { message: 'Filtered.', code: 'content_filter' },
    }));
    expect((await replyOf(model)).stopReason).toBe('filtered');
  });

  it('warns once of missing usage and of an ignored setting', async () => {
    const { server, model } = await chat(() => ({ text: 'Hi.' }));
    const warnings: unknown[] = [];
    const spy = vi.spyOn(console, 'warn').mockImplementation((text) => void warnings.push(text));
    onTestFinished(() => spy.mockRestore());
    await replyOf(model);
    expect(warnings).toEqual([]);
    const silent = createOpenAICompatible({ name: 'local', baseURL: server.url })('quiet');
    expect((await replyOf(aiSdkModel(silent, { topK: 3 }))).usage).toEqual({
      inputTokens: 0,
      outputTokens: 0,
    });
    await replyOf(aiSdkModel(silent, { topK: 3 }));
    expect(warnings).toEqual([
      expect.stringMatching(/quiet \(local.chat\) does not support topK/),
      expect.stringMatching(/quiet \(local.chat\) reports no token usage.*includeUsage: true/),
    ]);
  });

  it('ends on an abort, even if the provider ignores the signal', async () => {
    const cancel = new AbortController();
    const stalled = new ReadableStream({ pull: () => cancel.abort('Enough') }, { highWaterMark: 0 });
    expect(await errorOf(aiSdkModel(eventModel(() => stalled)), { signal: cancel.signal })).toBe('Enough');
  });
});

describe('an error', () => {
  it.each<[number, string, string, RegExp, string?]>([
    [401, 'Incorrect API key provided', 'fatal', /missing, wrong or revoked/],
    [400, 'API key not valid. Please pass a valid API key.', 'fatal', /missing, wrong or revoked/],
    [403, 'Country, region, or territory not supported', 'fatal', /may not use/],
    [404, 'The model `small` does not exist', 'fatal', /model's id/],
    [429, 'You exceeded your current quota', 'fatal', /no credit/, 'insufficient_quota'],
    [400, 'Your credit balance is too low to access the Anthropic API.', 'fatal', /no credit/],
    [400, "Unsupported value: 'temperature' does not support 0.2", 'fatal', /refuses a setting/],
    [400, 'registry.ollama.ai/library/gemma3 does not support tools', 'fatal', /takes no tools/],
    [418, 'Something new', 'fatal', /A2A_LOG_ERROR_DETAIL/],
    [429, 'You exceeded your current quota, please check your plan', 'throttled', /rate limits/],
    [529, 'Overloaded', 'throttled', /rate limits/],
    [429, 'Request too large for gpt-4o on tokens per min (TPM): Limit 30000', 'too-long', /maxOutputTokens/],
    [413, 'Request Entity Too Large', 'too-long', /maxOutputTokens/],
    [400, "property 'reasoning_content' is unsupported", 'invalid-content', /A2A_LOG_ERROR_DETAIL/],
    [400, 'Corrupted thought signature.', 'invalid-content', /earlier reasoning/],
    [408, 'Timeout', 'transient', /status/],
    [503, 'Service Unavailable', 'transient', /status/],
  ])('of %i "%s" is %s', async (status, words, kind, fix, code) => {
    const { model } = await chat(() => ({
      status,
      error: { message: `${words} (sk-123, https://x.test)`, code },
    }));
    const error = await errorOf(model);
    expect(error).toBeInstanceOf(ModelError);
    expect(error).toMatchObject({ kind, fix: expect.stringMatching(fix) });
    expect(error.fix).toMatch(new RegExp(`^HTTP ${status}\\. .*small \\(local.chat\\)`));
    expect(`${error.message} ${error.fix}`).not.toMatch(/sk-123|x\.test|127\.0/);
    expect(error.message).not.toContain(words);
  });

  it('blames a file when its name could be what matched', async () => {
    const { model } = await chat(() => ({ status: 400, error: { message: 'Cannot read temperature.png' } }));
    expect((await errorOf(model, { messages: withImage })).kind).toBe('invalid-content');
  });

  it('names a refused tool', async () => {
    const refused = [tools[0]!, { ...tools[1]!, inputSchema: { type: 'string' } }];
    for (const { model } of [await chat(() => ({})), await claude(() => [])]) {
      const error = await errorOf(model, { tools: refused });
      expect(error).toMatchObject({
        kind: 'fatal',
        tool: 'second',
        fix: expect.stringContaining('the tool second'),
      });
    }
  });

  it.each<[ClaudeStep, string]>([
    [{ streamError: 'overloaded_error' }, 'throttled'],
    [{ streamError: 'api_error' }, 'transient'],
    [{ end: 'clean' }, 'transient'],
    [{ end: 'cut' }, 'transient'],
  ])('in mid-stream, %o, is %s', async (step, kind) => {
    expect((await errorOf((await claude(() => ['Once upon', step])).model)).kind).toBe(kind);
  });

  it.each<[unknown, string]>([
    [{ message: 'Provider returned error', code: 429 }, 'throttled'],
    [{ type: 'error', error: { code: 'rate_limit_exceeded', message: 'Slow down' } }, 'throttled'],
    [
      { type: 'error', error: { type: 'invalid_request_error', code: 'context_length_exceeded' } },
      'too-long',
    ],
    [new ModelError('fatal', 'From a middleware.'), 'fatal'],
    [undefined, 'transient'],
  ])('event of %j is %s', async (error, kind) => {
    expect((await errorOf(aiSdkModel(eventModel(() => [{ type: 'error', error }])))).kind).toBe(kind);
  });

  it('is transient when the connection is cut, or cannot be made', async () => {
    const { server, model } = await chat(() => ({
      text: (function* () {
        yield 'Once upon';
        throw new Error('Cut');
      })(),
    }));
    expect((await errorOf(model)).kind).toBe('transient');
    await server.close();
    expect(await errorOf(model)).toMatchObject({
      kind: 'transient',
      fix: expect.stringContaining('Could not connect'),
    });
  });

  it('is fatal when the key is missing or a setting is invalid', async () => {
    const { server, model } = await claude(() => [], {
      providerOptions: { anthropic: { thinking: 'lots' } },
    });
    expect(await errorOf(model)).toMatchObject({
      kind: 'fatal',
      fix: expect.stringContaining('providerOptions'),
    });
    vi.stubEnv('ANTHROPIC_API_KEY', undefined);
    onTestFinished(() => void vi.unstubAllEnvs());
    const keyless = aiSdkModel(createAnthropic({ baseURL: server.url })('claude-sonnet-4-5'));
    expect(await errorOf(keyless)).toMatchObject({
      kind: 'fatal',
      fix: expect.stringContaining('No API key'),
    });
    const nowhere = aiSdkModel(createOpenAICompatible({ name: 'local', baseURL: '' })('small'));
    expect(await errorOf(nowhere)).toMatchObject({ kind: 'fatal', fix: expect.stringContaining('baseURL') });
  });
});

describe('isTooLong', () => {
  it.each([
    'Your input exceeds the context window of this model',
    "This model's maximum context length is 262144 tokens. However, you requested 0 output tokens",
    'prompt is too long: 213462 tokens > 200000 maximum',
    'input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000',
    'Input is too long for requested model.',
    'The input token count (218152) exceeds the maximum number of tokens allowed (65536).',
    'Unable to submit request because the input token count is 32825 but model only supports up to 32768.',
    'The prompt (total length 25938) is too long to fit into the model (context length 4096).',
    'The prompt is too long: 267657, model maximum context length: 262143',
    'the request exceeds the available context size, try increasing it',
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
    'Please reduce the length of the messages or completion',
  ])('knows "%s", also as a cause', (message) => {
    const wrapped = new Error('Failed', { cause: { lastError: new Error(message) } });
    expect([message, new Error(message), wrapped].map(isTooLong)).toEqual([true, true, true]);
  });

  it('takes neither a rate limit nor another limit for it', () => {
    const ring = new Error('Round');
    ring.cause = ring;
    const others = [
      new Error('Too many tokens, please wait before trying again.'),
      { status: 429, message: 'Rate limit exceeded. Reduce the length of the messages, or try later.' },
      new Error("Invalid 'tools[0].function.description': string too long."),
      new Error('max_tokens is too large: 99999'),
      ring,
      null,
    ];
    expect(others.filter(isTooLong)).toEqual([]);
  });
});
