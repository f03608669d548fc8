import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { bedrock } from '../../../lambda/models/bedrock/bedrock-model.ts';
import { DEFAULT_MODEL_ID, PREVIOUS_DEFAULT_MODEL_ID } from '../../../lambda/models/bedrock/default-model.ts';
import { DATA_RETENTION_ERROR, type Reply, startBedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { blocksOf } from '../../rig/bedrock/bedrock-rules.ts';
import { pdf } from '../attachments/sample-files.ts';

const mock = await startBedrockMock();
const home = mkdtempSync(join(tmpdir(), 'aws-config-'));
afterAll(async () => {
  rmSync(home, { recursive: true });
  await mock.close();
});
beforeEach(() => {
  mock.calls.length = 0;
  vi.stubEnv('AWS_ENDPOINT_URL_BEDROCK_RUNTIME', mock.url);
  vi.stubEnv('AWS_CONFIG_FILE', join(home, 'none'));
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', join(home, 'none'));
  for (const name of ['AWS_PROFILE', 'AWS_DEFAULT_REGION', 'AWS_BEARER_TOKEN_BEDROCK'])
    vi.stubEnv(name, undefined);
});
afterEach(() => vi.unstubAllEnvs());

const hello = { role: 'user' as const, content: [{ type: 'text' as const, text: 'hello' }] };
const tools = [{ name: 'look', description: 'Looks.', inputSchema: { type: 'object' } }];

const SONNET_4_5 = 'global.anthropic.claude-sonnet-4-5-20250929-v1:0';
const thinking = (type: string) => ({
  additionalRequestFields: { thinking: { type, ...(type === 'enabled' && { budget_tokens: 2000 }) } },
});

function stream(reply: Reply, options = {}, request = {}) {
  mock.script = () => reply;
  return bedrock(options).stream({
    messages: [hello],
    tools,
    signal: new AbortController().signal,
    ...request,
  });
}
const ask = (...args: Parameters<typeof stream>): Promise<any[]> => Array.fromAsync(stream(...args));
const replyTo = async (...args: Parameters<typeof stream>) => (await ask(...args)).at(-1).reply;
const failureOf = (...args: Parameters<typeof stream>): Promise<any> => ask(...args).catch((error) => error);

describe('requests', () => {
  it('asks the default model with a token limit and no sampling values', async () => {
    await ask('hi');
    expect(mock.calls[0].request.modelId).toBe(DEFAULT_MODEL_ID);
    expect(mock.calls[0].request.inferenceConfig).toEqual({ maxTokens: 16_384 });
  });

  it('passes its options on', async () => {
    const additionalRequestFields = { top_k: 40 };
    await ask('hi', {
      region: 'eu-west-1',
      maxTokens: 99,
      temperature: 0,
      guardrail: { id: 'g1', version: '2' },
      additionalRequestFields,
    });
    expect(mock.calls[0].headers.authorization).toContain('/eu-west-1/bedrock/');
    expect(mock.calls[0].request).toMatchObject({
      inferenceConfig: { maxTokens: 99, temperature: 0 },
      guardrailConfig: { guardrailIdentifier: 'g1', guardrailVersion: '2', streamProcessingMode: 'sync' },
      additionalModelRequestFields: additionalRequestFields,
    });
  });

  it.each([
    [{ temperature: 0 }, PREVIOUS_DEFAULT_MODEL_ID],
    [{ topP: 0.5 }, PREVIOUS_DEFAULT_MODEL_ID],
    [thinking('enabled'), PREVIOUS_DEFAULT_MODEL_ID],
    [thinking('disabled'), PREVIOUS_DEFAULT_MODEL_ID],
    [{ additionalRequestFields: { top_k: 5 } }, PREVIOUS_DEFAULT_MODEL_ID],
    [thinking('adaptive'), DEFAULT_MODEL_ID],
    [{ effort: 'max', maxTokens: 64_000, stopSequences: ['END'] }, DEFAULT_MODEL_ID],
  ])('answers with %j and no modelId, on %s', async (options, modelId) => {
    expect((await replyTo('hi', options)).stopReason).toBe('end');
    expect(mock.calls[0].request.modelId).toBe(modelId);
  });

  it('takes its default from A2A_DEFAULT_MODEL, whatever the options', () => {
    vi.stubEnv('A2A_DEFAULT_MODEL', SONNET_4_5);
    expect([bedrock().id, bedrock({ temperature: 0 }).id, bedrock({ modelId: 'a.b' }).id]).toEqual([
      SONNET_4_5,
      SONNET_4_5,
      'a.b',
    ]);
  });

  it("reaches Bedrock's newer options", async () => {
    const options = {
      effort: 'low',
      cacheTtl: '1h',
      serviceTier: 'default',
      project: 'default',
      requestMetadata: { team: 'support' },
    };
    await ask('hi', options, { systemPrompt: 'Be brief.' });
    expect(mock.calls[0].request).toMatchObject({
      outputConfig: { effort: 'low' },
      serviceTier: { type: 'default' },
      requestMetadata: { team: 'support' },
      system: [{ text: 'Be brief.' }, { cachePoint: { type: 'default', ttl: '1h' } }],
    });
    expect(blocksOf(mock.calls[0].request, 'cachePoint')).toEqual([{ type: 'default', ttl: '1h' }]);
    expect(JSON.stringify([mock.calls[0].request, mock.calls[0].headers])).toMatch(
      /project[^"]*":"default"/i,
    );
  });

  it("brings an everyday schema into the subset that Bedrock enforces, and keeps a PDF's citations off", async () => {
    const order = z.object({
      count: z.int().min(1).describe('How many'),
      maximum: z.email().optional(),
      lines: z
        .array(z.object({ sku: z.string().max(9) }))
        .min(2)
        .max(5),
      payment: z.discriminatedUnion('by', [
        z.object({ by: z.literal('card') }),
        z.object({ by: z.literal('cash') }),
      ]),
    });
    const inputSchema = z.toJSONSchema(order, { io: 'input' });
    const messages = [
      { role: 'user', content: [{ type: 'document', format: 'pdf', name: 'a', bytes: pdf() }] },
    ];
    const request = { messages, tools: [...tools, { name: 'order', description: 'Orders.', inputSchema }] };
    await ask('{}', { strictTools: ['order'], textFormat: order }, request);

    const { toolConfig, outputConfig } = mock.calls[0].request;
    const [loose, strict] = toolConfig.tools.map(({ toolSpec }) => toolSpec);
    expect([loose.strict, strict.strict]).toEqual([undefined, true]);
    expect(Object.keys(strict.inputSchema.json.properties)).toEqual(['count', 'maximum', 'lines', 'payment']);
    expect(strict.inputSchema.json.properties.count.description).toMatch(/^How many \(minimum: 1,/);
    expect(JSON.parse(outputConfig.textFormat.structure.jsonSchema.schema)).toEqual(strict.inputSchema.json);
  });

  it.each([
    [{}, [{ enabled: true }, undefined]],
    [{ pdfPages: false }, [undefined, undefined]],
  ])("asks for a PDF's pages, and cites no other format, with %j", async (options, citations) => {
    const content = [
      { type: 'document', format: 'pdf', name: 'scan', bytes: pdf() },
      { type: 'document', format: 'csv', name: 'codes', bytes: Buffer.from('a,b') },
    ];
    await ask('hi', options, { messages: [{ role: 'user', content }] });
    expect(blocksOf(mock.calls[0].request, 'document').map((block) => block.citations)).toEqual(citations);
  });

  it("uses the profile's region, and us-west-2 where none is set", async () => {
    const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
    vi.stubEnv('AWS_REGION', undefined);
    await ask('hi', { credentials });
    writeFileSync(join(home, 'config'), '[default]\nregion = ap-south-1\n');
    vi.stubEnv('AWS_CONFIG_FILE', join(home, 'config'));
    await ask('hi', { credentials });
    expect(mock.calls.map(({ headers }) => headers.authorization?.split('/')[2])).toEqual([
      'us-west-2',
      'ap-south-1',
    ]);
  });

  it.each([
    [{ modelId: ' ' }],
    [{ maxTokens: 0 }],
    [{ region: 'US West (Oregon)' }],
    [{ endpoint: 'localhost:4000' }],
    [{ idleSeconds: Number.NaN }],
    [{ guardrail: { id: 'g' } }],
    [{ effort: 'extreme' }],
    [{ cacheTtl: 3600 }],
    [{ cacheTtl: '1h', promptCaching: false }],
    [{ serviceTier: 'Flex' }],
    [{ strictTools: 'look' }],
    [{ textFormat: { type: 'object' } }],
    [{ textFormat: z.object({}), pdfPages: true }],
    [{ requestMetadata: { user: 'auth0|1' } }],
    [{ requestMetadata: { version: 2 } }],
    [{ requestMetadata: Object.fromEntries(Array.from({ length: 17 }, (_, n) => [n, 'x'])) }],
  ])('refuses the options %o at once', (options: any) =>
    expect(() => bedrock(options)).toThrow(Object.keys(options)[0]),
  );
});

describe('replies', () => {
  it('streams text, then gives the whole reply with its usage', async () => {
    const usage = { inputTokens: 3, outputTokens: 4, cacheReadInputTokens: 5, cacheWriteInputTokens: 6 };
    expect(
      await ask([
        { reasoning: false },
        'Let me ',
        'look.',
        { tool: 'look', id: 'a', input: { id: 1 } },
        { tool: 'look', id: 'a' },
        { usage },
      ]),
    ).toEqual([
      { type: 'text', text: 'Let me ' },
      { type: 'text', text: 'look.' },
      {
        type: 'reply',
        reply: {
          content: [
            { type: 'text', text: 'Let me look.' },
            { type: 'tool-call', id: 'a', name: 'look', input: { id: 1 } },
            { type: 'tool-call', id: 'a-2', name: 'look', input: {} },
          ],
          stopReason: 'tool-calls',
          usage: { inputTokens: 3, outputTokens: 4, cacheReadTokens: 5, cacheWriteTokens: 6 },
        },
      },
    ]);
  });

  it.each([
    ['end', [{ stopReason: 'stop_sequence' }]],
    ['filtered', [{ stopReason: 'guardrail_intervened' }]],
    ['filtered', [{ stopReason: 'content_filtered' }]],
    ['context-full', [{ stopReason: 'model_context_window_exceeded' }]],
    ['malformed', [{ stopReason: 'malformed_tool_use' }]],
    ['malformed', [{ stopReason: 'tool_use' }]],
    ['malformed', [{ tool: 'look' }, { tool: 'look', input: '{"id":' }]],
    ['malformed', [{ tool: 'look' }, { stopReason: 'max_tokens' }]],
    ['max-tokens', [{ stopReason: 'max_tokens' }]],
  ])('stops with %s, and no tool call, after %j', async (stopReason, steps) => {
    expect(await replyTo([{ reasoning: false }, 'text', ...steps])).toMatchObject({
      stopReason,
      content: [{ type: 'text' }],
    });
  });

  it('joins the blocks into which citations split a sentence', async () => {
    const cited = { citation: { title: 'scan', sourceContent: [{ text: 'Total 42' }] } };
    const steps = ['The total is', { endBlock: true }, ' ', { endBlock: true }, cited, '42.'] as Reply;
    expect((await replyTo(steps)).content.slice(1)).toEqual([{ type: 'text', text: 'The total is 42.' }]);
  });

  it('never streams reasoning, and sends it back unchanged', async () => {
    const events = await ask([{ reasoning: ' Hm…\n' }, { redactedReasoning: Uint8Array.of(0, 255) }, 'Yes.']);
    expect(events.map(({ text }) => text)).toEqual(['Yes.', undefined]);
    await ask(
      'ok',
      {},
      { messages: [hello, { role: 'assistant', content: events[1].reply.content }, hello] },
    );
    expect(mock.calls.map(({ refusals }) => refusals)).toEqual([[], []]);
    expect(blocksOf(mock.calls[1].request, 'reasoningContent')).toMatchObject([
      { reasoningText: { text: ' Hm…\n' } },
      { redactedContent: 'AP8=' },
    ]);
  });

  it("asks for a plainer history when Bedrock refuses another model's reasoning", async () => {
    const content = [{ type: 'reasoning', text: 'hm', signature: 'foreign' }, ...hello.content];
    const messages = [hello, { role: 'assistant', content }, hello];
    expect(await failureOf('ok', { modelId: PREVIOUS_DEFAULT_MODEL_ID }, { messages })).toMatchObject({
      kind: 'invalid-content',
      fix: expect.stringContaining('refused earlier thinking'),
    });
  });
});

describe('hanging up', () => {
  it("throws the signal's reason and closes the connection", async () => {
    const controller = new AbortController();
    const events = stream(['a', { hang: true }], {}, { signal: controller.signal })[Symbol.asyncIterator]();
    await events.next();
    const reason = new Error('canceled');
    controller.abort(reason);
    await expect(events.next()).rejects.toBe(reason);
    await expect.poll(() => mock.calls[0].aborted).toBe(true);
  });

  it('closes the connection when the reader leaves', async () => {
    for await (const _ of stream(['a', { hang: true }])) break;
    await expect.poll(() => mock.calls[0].aborted).toBe(true);
  });

  it('gives up on a silent stream', async () => {
    expect(await failureOf(['a', { hang: true }], { idleSeconds: 0.1 })).toMatchObject({ kind: 'transient' });
  });
});

describe('errors', () => {
  const ARN = 'arn:aws:sts::123456789012:assumed-role/agent/x';
  const http = (status: number, error: string, message = '') => ({
    status,
    error,
    message: `${message} ${ARN}`,
  });
  const invalid = (message: string) => http(400, 'ValidationException', message);

  it.each<[string, RegExp, Reply]>([
    ['throttled', /Service Quotas/, http(429, 'ThrottlingException', 'Too many tokens, please wait')],
    ['transient', /^$/, http(500, 'InternalServerException')],
    ['transient', /^$/, http(503, 'ServiceUnavailableException')],
    ['transient', /^$/, http(408, 'ModelTimeoutException')],
    ['transient', /^$/, http(424, 'ModelErrorException')],
    ['throttled', /Service Quotas/, ['a', { streamError: 'throttlingException' }]],
    ['transient', /^$/, ['a', { streamError: 'modelStreamErrorException' }]],
    ['transient', /^$/, ['a', { end: 'clean' }]],
    ['transient', /^$/, ['a', { end: 'reset' }]],
    ['too-long', /^$/, invalid('Input is too long for requested model.')],
    ['too-long', /^$/, invalid('input length and `max_tokens` exceed context limit')],
    [
      'too-long',
      /^$/,
      [{ streamError: 'validationException', message: "This model's maximum context length is 8192" }],
    ],
    ['fatal', /expired/, http(403, 'ExpiredTokenException')],
    ['fatal', /wrong/, http(403, 'UnrecognizedClientException')],
    [
      'fatal',
      /`models` prop/,
      http(403, 'AccessDeniedException', 'is not authorized to perform: bedrock:InvokeModel'),
    ],
    ['fatal', /model access/, http(403, 'AccessDeniedException', 'required AWS Marketplace actions')],
    [
      'fatal',
      /use-case form/,
      http(404, 'ResourceNotFoundException', 'Model use case details have not been submitted'),
    ],
    [
      'fatal',
      /retired/,
      http(404, 'ResourceNotFoundException', 'This model version has reached the end of its life.'),
    ],
    ['fatal', /ApplyGuardrail/, invalid('The guardrail identifier or version provided does not exist.')],
    ['fatal', /`askCaller: false`/, invalid("This model doesn't support tool use in streaming mode.")],
    [
      'fatal',
      /input schema/,
      invalid('input_schema does not support oneOf, allOf, or anyOf at the top level'),
    ],
    ['fatal', /`promptCaching: false`/, invalid('Please remove the invalid cache point and try again.')],
    ['invalid-content', /A2A_LOG_ERROR_DETAIL/, invalid('Something new.')],
    ['fatal', /A2A_LOG_ERROR_DETAIL/, http(404, 'UnknownOperationException')],
  ])('is %s, with the fix %s, after %j', async (kind, fix, reply) => {
    const error = await failureOf(reply);
    expect(error).toMatchObject({ name: 'ModelError', kind });
    expect(error.fix ?? '').toMatch(fix);
    expect(`${error.message} ${error.fix}`).not.toContain('arn:');
    expect(mock.calls).toHaveLength(1);
  });

  it.each([
    [{ modelId: 'anthropic.claude-sonnet-4-6' }, /Put `global.`/],
    [{ modelId: 'us.anthropic.claude-sonnet-4-6-v1:0' }, /does not know us\.\S+ in us-west-2/],
    [{ maxTokens: 200_000 }, /`maxTokens`/],
    [{ temperature: 1, topP: 1 }, /`topP`/],
    [{ modelId: DEFAULT_MODEL_ID, temperature: 0.2 }, /Remove `temperature`/],
    [{ modelId: DEFAULT_MODEL_ID, additionalRequestFields: { top_k: 5 } }, /`additionalRequestFields`/],
    [{ modelId: DEFAULT_MODEL_ID, ...thinking('enabled') }, /'adaptive'/],
    [{ modelId: 'global.anthropic.claude-sonnet-5-5', ...thinking('disabled') }, /this `thinking`/],
    [{ modelId: 'global.anthropic.claude-sonnet-5-6', ...thinking('disabled') }, /this `thinking`/],
    [{ modelId: SONNET_4_5, ...thinking('adaptive') }, /budget_tokens/],
    [{ modelId: SONNET_4_5, effort: 'low' }, /this `effort`/],
    [{ modelId: PREVIOUS_DEFAULT_MODEL_ID, effort: 'xhigh' }, /this `effort`/],
    [{ modelId: 'global.anthropic.claude-opus-4-7', strictTools: true }, /`strictTools`/],
    [{ modelId: 'global.anthropic.claude-opus-4-7', textFormat: z.object({}) }, /`textFormat`/],
    [{ serviceTier: 'flex' }, /`serviceTier`/],
  ])('names the fix for %o', async (options, fix) => {
    expect(await failureOf('hi', options)).toMatchObject({ kind: 'fatal', fix: expect.stringMatching(fix) });
  });

  it('suspects the attachments, whatever words a refusal quotes', async () => {
    const content = [{ type: 'document', format: 'pdf', name: 'a.pdf', bytes: pdf() }];
    const error = await failureOf(
      invalid('The document temperature is password protected.'),
      {},
      { messages: [{ role: 'user', content }] },
    );
    expect(error.kind).toBe('invalid-content');
  });

  it.each<[string, object, Reply, RegExp]>([
    ['data retention', {}, DATA_RETENTION_ERROR, /data retention setting/],
    ['a thinking budget', { modelId: DEFAULT_MODEL_ID, ...thinking('enabled') }, 'hi', /'adaptive'/],
  ])('does not blame an attachment for %s', async (_, options, reply, fix) => {
    const content = [{ type: 'document', format: 'pdf', name: 'a.pdf', bytes: pdf() }];
    expect(await failureOf(reply, options, { messages: [{ role: 'user', content }] })).toMatchObject({
      kind: 'fatal',
      fix: expect.stringMatching(fix),
    });
  });

  it.each([
    [{ type: 'object', properties: { $top: { type: 'string' } } }],
    [{ type: 'object', anyOf: [{ required: ['a'] }] }],
    [{ type: 'object', properties: { a: { type: 'text' } } }],
    [{ type: 'array' }],
  ])('names the tool whose schema %j is refused', async (inputSchema) => {
    const odd = { name: 'odd', description: 'Odd.', inputSchema };
    expect(
      await failureOf('hi', {}, { tools: [...tools, odd, { ...tools[0], name: 'last' }] }),
    ).toMatchObject({
      kind: 'fatal',
      tool: 'odd',
      fix: expect.stringContaining('the tool odd'),
    });
  });

  it('says how to get credentials', async () => {
    for (const name of Object.keys(process.env).filter((name) =>
      /^AWS_(ACCESS|SECRET|CONTAINER|WEB)/.test(name),
    ))
      vi.stubEnv(name, undefined);
    expect(await failureOf('hi', { region: 'ca-central-1' })).toMatchObject({
      kind: 'fatal',
      fix: expect.stringMatching(/No AWS credentials were found. Run `aws login`/),
    });
  });

  it('says where to look when nothing listens', async () => {
    const closed = await startBedrockMock();
    await closed.close();
    expect(await failureOf('hi', { endpoint: closed.url })).toMatchObject({
      kind: 'transient',
      fix: expect.stringMatching(/Could not connect/),
    });
  });
});
