import {
  ApplyGuardrailCommand,
  BedrockRuntimeClient,
  ConverseStreamCommand,
  InvokeModelCommand,
  StopReason,
} from '@aws-sdk/client-bedrock-runtime';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { DATA_RETENTION_ERROR, type Reply, startBedrockMock } from './bedrock-mock.ts';
import { bedrockRefusals } from './bedrock-rules.ts';

const mock = await startBedrockMock();
const client = new BedrockRuntimeClient({
  endpoint: mock.url,
  maxAttempts: 1,
  requestHandler: new NodeHttpHandler(),
});
afterAll(() => mock.close());

const modelId = 'global.anthropic.claude-sonnet-4-6';
const user = (...content) => ({ role: 'user' as const, content });
const assistant = (...content) => ({ role: 'assistant' as const, content });
const hi = user({ text: 'hi' });

async function converse(reply: Reply, request = {}, abortSignal?: AbortSignal) {
  mock.script = () => reply;
  const { stream } = await client.send(new ConverseStreamCommand({ modelId, messages: [hi], ...request }), {
    abortSignal,
  });
  const events: any[] = [];
  for await (const event of stream!) events.push(event);
  return events;
}

const deltasOf = (events: any[]) => events.flatMap((event) => event.contentBlockDelta?.delta ?? []);
const claude = (name: string) => ({ modelId: `global.anthropic.claude-${name}` });
const extra = (additionalModelRequestFields: unknown) => ({ additionalModelRequestFields });

describe('the Bedrock mock, read by the AWS SDK', () => {
  it('streams text and a tool call in fragments', async () => {
    const events = await converse(['Let me ', 'look.', { tool: 'find', input: { id: 7 } }]);
    const deltas = deltasOf(events);
    expect(deltas.map((delta) => delta.text ?? delta.toolUse.input).join('')).toBe('Let me look.{"id":7}');
    expect(events.at(-2)).toEqual({ messageStop: { stopReason: 'tool_use' } });
  });

  it('fails before, during and at the end of a stream', async () => {
    await expect(converse({ status: 429, error: 'ThrottlingException' })).rejects.toThrow(
      'ThrottlingException',
    );
    await expect(converse(['a', { streamError: 'modelStreamErrorException' }])).rejects.toMatchObject({
      name: 'ModelStreamErrorException',
    });
    await expect(converse(['a', { end: 'reset' }])).rejects.toThrow(/aborted/);
    expect((await converse(['a', { end: 'clean' }])).some((event) => event.messageStop)).toBe(false);
    await expect(converse('never', { messages: [user({ text: ' ' })] })).rejects.toMatchObject({
      name: 'ValidationException',
    });
  });

  it('notes a client that leaves', async () => {
    const controller = new AbortController();
    const before = mock.calls.length;
    const reading = converse(['a', { hang: true }], {}, controller.signal).catch(() => []);
    await expect.poll(() => mock.calls.length).toBe(before + 1);
    controller.abort();
    await reading;
    await expect.poll(() => mock.calls.at(-1)!.aborted).toBe(true);
  });

  it.each(Object.values(StopReason))('stops with %s', async (stopReason) => {
    expect((await converse(['a', { stopReason }])).at(-2)).toEqual({ messageStop: { stopReason } });
  });

  it('refuses for data retention', async () => {
    await expect(converse(DATA_RETENTION_ERROR)).rejects.toThrow("data retention mode 'default'");
  });

  it('streams a cited passage as a block of its own', async () => {
    const citation = { title: 'scan', location: { documentPage: { documentIndex: 0, start: 1, end: 2 } } };
    const events = await converse(['It is ', { endBlock: true }, { citation }, '42.']);
    expect(events.flatMap((event) => event.contentBlockDelta ?? [])).toEqual([
      { contentBlockIndex: 0, delta: { text: 'It is ' } },
      { contentBlockIndex: 1, delta: { citation } },
      { contentBlockIndex: 1, delta: { text: '42.' } },
    ]);
  });

  it('embeds text', async () => {
    const body = JSON.stringify({ inputText: 'green tea', dimensions: 256 });
    const reply = await client.send(
      new InvokeModelCommand({ modelId: 'amazon.titan-embed-text-v2:0', body }),
    );
    expect(Math.hypot(...JSON.parse(reply.body.transformToString()).embedding)).toBeCloseTo(1);
  });
});

describe('bound thinking', async () => {
  const base = { ...claude('sonnet-5-6'), system: [{ text: 'Be brief.' }] };
  const ok = { text: 'ok' };
  async function answer(messages: any[], request = {}) {
    const [{ reasoningContent }] = deltasOf(await converse('ok', { ...base, messages, ...request }));
    return assistant({ reasoningContent: { reasoningText: { text: '', ...reasoningContent } } }, ok);
  }
  const chat = (...replies: any[]) => [hi, ...replies.flatMap((reply) => [reply, hi])];
  const first = await answer(chat());
  const second = await answer(chat(first));
  const third = await answer(chat(first, second));
  const bare = assistant(ok);
  const all = chat(first, second, third);
  const point = { cachePoint: { type: 'default' } };
  const thinking = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };
  const dropping = extra({ thinking, anthropic_beta: ['thinking-binding-controls-2026-08-01'] });
  const altered = (change) =>
    chat(
      assistant(
        {
          reasoningContent: {
            reasoningText: { ...first.content[0].reasoningContent.reasoningText, ...change },
          },
        },
        ok,
      ),
    );

  it('comes unasked, as a signature alone, from Claude 5 on', async () => {
    const signed = { reasoningContent: { signature: expect.any(String) } };
    expect(deltasOf(await converse('ok', base))).toEqual([signed, ok]);
    expect(deltasOf(await converse([{ reasoning: '' }, 'ok']))).toEqual([signed, ok]);
    expect(deltasOf(await converse([{ reasoning: false }, 'ok'], base))).toEqual([ok]);
    expect(
      deltasOf(await converse('ok', { ...claude('sonnet-5'), ...extra({ thinking: { type: 'disabled' } }) })),
    ).toEqual([ok]);
  });

  it.each([
    ['as it was', {}],
    ['without the oldest', { messages: chat(bare, second, third) }],
    ['without the newest', { messages: chat(first, second, bare) }],
    [
      'with cache points',
      { system: [...base.system, point], messages: all.with(0, user({ text: 'hi' }, point)) },
    ],
    ['edited, to another model', { ...claude('sonnet-5-5'), system: [{ text: 'New.' }] }],
    ['edited, with drop_block', { ...dropping, system: [{ text: 'New.' }] }],
  ])('may come back %s', async (_, request) => {
    expect(deltasOf(await converse('ok', { ...base, messages: all, ...request })).at(-1)).toEqual(ok);
  });

  it.each([
    [/messages.1.content.0: .* bound to a different conversation.*`system`/, { system: [{ text: 'New.' }] }],
    [
      /bound .*`tools`/,
      { toolConfig: { tools: [{ toolSpec: { name: 'f', inputSchema: { json: { type: 'object' } } } }] } },
    ],
    [/messages.3.content.0: .* bound/, { messages: all.with(2, user({ text: 'edited' })) }],
    [/messages.1.content.0: .* bound/, { messages: all.slice(2) }],
    [/messages.5.content.0: .* bound/, { messages: chat(first, bare, third) }],
    [/Invalid `signature` in `thinking` block$/, { ...dropping, messages: altered({ text: 'forged' }) }],
    [/reasoningText.text.*not be null/, { messages: altered({ text: undefined }) }],
    [/signature: Field required/, { messages: altered({ signature: undefined }) }],
    [/final block/, { messages: chat(assistant(first.content[0])) }],
    [/block_binding: Extra inputs/, extra({ thinking })],
  ])('is refused with %s', async (reason, request) => {
    await expect(converse('ok', { ...base, messages: all, ...request })).rejects.toThrow(reason);
  });

  it('refuses removed thinking that returns', async () => {
    const later = await answer(chat(bare));
    await expect(answer(chat(first, later))).rejects.toThrow(/messages.3.content.0: .* bound/);
  });

  it('is bound to the text before it in its own reply', async () => {
    const { reasoningContent } = deltasOf(await converse(['So', { reasoning: '' }, 'ok'], base))[1];
    const thought = { reasoningContent: { reasoningText: { text: '', ...reasoningContent } } };
    await answer(chat(assistant({ text: 'So' }, thought, ok)));
    await expect(answer(chat(assistant({ text: 'No' }, thought, ok)))).rejects.toThrow('bound');
  });
});

describe('a guardrail', () => {
  const named = { guardrailIdentifier: 'g1', guardrailVersion: '1' };
  const guarded = (config = {}) => ({ guardrailConfig: { ...named, trace: 'enabled', ...config } });
  const apply = (text: string, request = {}) =>
    client.send(
      new ApplyGuardrailCommand({ ...named, source: 'OUTPUT', content: [{ text: { text } }], ...request }),
    );
  const masking = { sensitiveInformationPolicy: { piiEntities: [{ action: 'ANONYMIZED' }] } };
  const blocking = { topicPolicy: { topics: [{ action: 'BLOCKED' }] } };
  const outcome = (events: any[]) => ({
    text: deltasOf(events)
      .map(({ text }) => text)
      .join(''),
    stop: events.at(-2).messageStop.stopReason,
    trace: events.at(-1).metadata.trace?.guardrail,
  });
  beforeEach(() => {
    mock.guardrailError = undefined;
    mock.guardrail = (text) => {
      if (text.includes('bomb')) return { block: 'No.' };
      return text.includes('a@b.c') ? { mask: text.replace('a@b.c', '{EMAIL}') } : undefined;
    };
  });

  it('masks output, but not in async mode, and sends a trace only when asked', async () => {
    const reply = ['Ask a@', 'b.c'];
    const masked = { text: 'Ask {EMAIL}', stop: 'guardrail_intervened' };
    expect(outcome(await converse(reply, guarded()))).toMatchObject({
      ...masked,
      trace: { outputAssessments: { g1: [masking] } },
    });
    expect(outcome(await converse(reply, guarded({ trace: undefined })))).toEqual(masked);
    expect(outcome(await converse(reply, guarded({ streamProcessingMode: 'async' }))).text).toBe('Ask a@b.c');
    expect(outcome(await converse(reply)).text).toBe('Ask a@b.c');
  });

  it('blocks output, and input from any turn', async () => {
    const blocked = { text: 'No.', stop: 'guardrail_intervened' };
    const messages = [user({ text: 'bomb' }), assistant({ text: 'No.' }), hi];
    expect(outcome(await converse('bomb', guarded()))).toMatchObject({
      ...blocked,
      trace: { outputAssessments: { g1: [blocking] } },
    });
    expect(outcome(await converse('ok', { ...guarded(), messages }))).toMatchObject({
      ...blocked,
      trace: { inputAssessment: { g1: blocking } },
    });
  });

  it('masks what the script reads', async () => {
    const { trace } = outcome(
      await converse('ok', { ...guarded(), messages: [user({ text: 'I am a@b.c' })] }),
    );
    expect(trace).toMatchObject({ inputAssessment: { g1: masking } });
    expect(mock.calls.at(-1)!.text).toBe('I am {EMAIL}');
  });

  it('answers ApplyGuardrail', async () => {
    const action = 'GUARDRAIL_INTERVENED';
    const guardrailIdentifier = 'arn:aws:bedrock:us-west-2:123456789012:guardrail/g1';
    expect(await apply('a@b.c')).toMatchObject({
      action,
      outputs: [{ text: '{EMAIL}' }],
      assessments: [masking],
    });
    expect(await apply('bomb')).toMatchObject({
      action,
      outputs: [{ text: 'No.' }],
      assessments: [blocking],
    });
    expect(await apply('fine', { guardrailIdentifier })).toMatchObject({ action: 'NONE', outputs: [] });
    expect(mock.guardrailCalls.at(-1)).toMatchObject({ guardrailIdentifier, source: 'OUTPUT' });
    await expect(apply('a', { source: 'BOTH' })).rejects.toThrow("'source'");
    await expect(apply('a', { guardrailVersion: '0' })).rejects.toThrow("'guardrailVersion'");
    mock.guardrailError = { status: 429, error: 'ThrottlingException' };
    await expect(apply('a')).rejects.toThrow('ThrottlingException');
  });
});

describe('the rules of each model', () => {
  const MODELS =
    'sonnet-4-5-20250929-v1:0 haiku-4-5-20251001-v1:0 sonnet-4-6 opus-4-6-v1 opus-4-7 sonnet-5 opus-5 fable-5 fable-5-1 sonnet-5-5 opus-5-5 haiku-5-5 sonnet-5-6'.split(
      ' ',
    );
  const tools = [
    { toolSpec: { name: 'f', inputSchema: { json: { type: 'object', additionalProperties: false } } } },
  ];

  // One mark for each of MODELS, with x where the request is refused.
  it.each([
    ['.............', {}],
    ['....xxxxxxxxx', { inferenceConfig: { temperature: 0 } }],
    ['.............', { inferenceConfig: { temperature: 1 } }],
    ['....xxxxxxxxx', { inferenceConfig: { topP: 0.9 } }],
    ['....xxxxxxxxx', extra({ top_k: 5 })],
    ['xxx..........', { inferenceConfig: { maxTokens: 128_000 } }],
    ['....xxxxxxxxx', extra({ thinking: { type: 'enabled', budget_tokens: 1024 } })],
    ['xx...........', extra({ thinking: { type: 'adaptive', display: 'summarized' } })],
    ['.......xxxx.x', extra({ thinking: { type: 'disabled' } })],
    ['xxxxxxxxx.xxx', extra({ thinking: { type: 'between_tools' } })],
    ['xx...........', { outputConfig: { effort: 'max' } }],
    ['xxxx.........', extra({ output_config: { effort: 'xhigh' } })],
    ['xx....xxxxxxx', extra({ thinking: { type: 'disabled' }, output_config: { effort: 'max' } })],
    ['........xxx.x', { toolConfig: { tools, toolChoice: { any: {} } } }],
    ['....x........', { toolConfig: { tools: [{ toolSpec: { ...tools[0].toolSpec, strict: true } }] } }],
  ])('give %s for %j', (marks, request) => {
    const refusals = MODELS.map((name) => bedrockRefusals({ ...claude(name), messages: [hi], ...request }));
    expect(refusals.map(({ length }) => (length > 0 ? 'x' : '.')).join('')).toBe(marks);
  });
});

describe('the Converse rules', () => {
  const toolConfig = { tools: [{ toolSpec: { name: 'f', inputSchema: { json: { type: 'object' } } } }] };
  const use = assistant({ toolUse: { toolUseId: 't1', name: 'f', input: {} } });
  const result = (toolUseId, text = 'ok') => user({ toolResult: { toolUseId, content: [{ text }] } });
  const document = (name) => ({ document: { name, format: 'txt', source: { bytes: 'YQ==' } } });

  const file = (name, format, enabled = false, text = 'a') => ({
    document: { name, format, source: { bytes: Buffer.from(text) }, citations: { enabled } },
  });
  const attached = (...files) => ({ messages: [user({ text: 'a' }, ...files)] });
  const tool = (schema, strict = false) => ({
    toolConfig: {
      tools: [{ toolSpec: { name: 'f', strict, inputSchema: { json: { type: 'object', ...schema } } } }],
    },
  });
  const closed = (properties) => ({ type: 'object', additionalProperties: false, properties });
  const output = (schema) => ({
    outputConfig: {
      textFormat: { type: 'json_schema', structure: { jsonSchema: { schema: JSON.stringify(schema) } } },
    },
  });
  const cached = (...ttls) => ({
    system: ttls.flatMap((ttl) => [{ text: 'a' }, { cachePoint: { type: 'default', ttl } }]),
  });
  const many = (length, value) => Object.fromEntries(Array.from({ length }, (_, n) => [`k${n}`, value]));

  it.each([
    ['a cited PDF beside a CSV', attached(file('a', 'pdf', true), file('b', 'csv'))],
    ['a PDF of 5 MB', attached(file('a', 'pdf', false, 'a'.repeat(5e6)))],
    ['odd keys below the top', tool({ properties: { a: { properties: { 'b[c]': {} } } } })],
    ['a closed schema', output(closed({ a: { type: 'string', minLength: 1 } }))],
    ['a long TTL first', cached('1h', '5m')],
    ['metadata and a tier', { requestMetadata: many(16, 'a-b c'), serviceTier: { type: 'default' } }],
  ])('accept %s', (_, request) =>
    expect(bedrockRefusals({ modelId, messages: [hi], ...request })).toEqual([]),
  );

  it('accept a tool round', () => {
    expect(bedrockRefusals({ modelId, toolConfig, messages: [hi, use, result('t1')] })).toEqual([]);
  });

  it.each([
    ['must start with a user', { messages: [assistant({ text: 'a' }), hi] }],
    ['must alternate', { messages: [hi, hi] }],
    ['must end with a user', { messages: [hi, assistant({ text: 'a' })] }],
    ['is empty', { messages: [hi, assistant(), hi] }],
    ['is blank', { toolConfig, messages: [hi, use, result('t1', '')] }],
    ['Expected toolResult', { toolConfig, messages: [hi, use, hi] }],
    ['exceed the toolUse', { toolConfig, messages: [hi, use, result('t9')] }],
    ['toolConfig field must be defined', { messages: [hi, use, result('t1')] }],
    ['toolChoice', { toolConfig: { ...toolConfig, toolChoice: { none: {} } } }],
    ['can only contain', { messages: [user({ text: 'a' }, document('a.txt'))] }],
    ['duplicate document', { messages: [user({ text: 'a' }, document('a'), document('a'))] }],
    ['more than 5', { messages: [user({ text: 'a' }, ...['a', 'b', 'c', 'd', 'e', 'f'].map(document))] }],
    ['text block must be included', { messages: [user(document('a'))] }],
    [
      'Could not process image',
      { messages: [user({ image: { format: 'png', source: { bytes: 'YQ==' } } })] },
    ],
    ['cannot both', { inferenceConfig: { temperature: 0, topP: 1 } }],
    ['maximum of 4', { system: Array.from({ length: 5 }, () => ({ cachePoint: { type: 'default' } })) }],
    ['inference profile', { modelId: 'anthropic.claude-sonnet-4-6' }],
    ['identifier is invalid', claude('sonnet-5-6-v1:0')],
    [
      'may only be set to 1',
      { inferenceConfig: { temperature: 0 }, ...extra({ thinking: { type: 'adaptive' } }) },
    ],
    ['must not come after', cached(undefined, '1h')],
    ['service tier is not supported', { serviceTier: { type: 'flex' } }],
    ['less than or equal to 16', { requestMetadata: many(17, 'a') }],
    ['regular expression', { requestMetadata: { user: 'auth0|1' } }],
    ['Only txt and pdf', attached(file('a', 'csv', true))],
    ['A mixture', attached(file('a', 'pdf', true), file('b', 'pdf'))],
    [
      'tool result documents',
      {
        toolConfig,
        messages: [hi, use, user({ toolResult: { toolUseId: 't1', content: [file('a', 'pdf', true)] } })],
      },
    ],
    ['when output format is set', { ...attached(file('a', 'pdf', true)), ...output(closed({})) }],
    ['600 PDF pages', attached(file('a', 'pdf', false, '/Type /Page '.repeat(601)))],
    ['maximum document size', attached(file('a', 'docx', false, 'a'.repeat(5e6)))],
    ['Input is too long', attached(file('a', 'pdf', false, 'a'.repeat(16e6)))],
    ['tools.0.custom.input_schema.properties: Property keys', tool({ properties: { 'filter[id]': {} } })],
    ['at the top level', tool({ anyOf: [{}] })],
    ['draft 2020-12', tool({ properties: { a: { type: 'array', items: [{}] } } })],
    ['draft 2020-12', tool({ properties: { a: { required: true } } })],
    ['explicitly set to false', tool({}, true)],
    ['properties maximum, minimum', output(closed({ a: { type: 'integer', minimum: 0, maximum: 9 } }))],
    ['Recursive', output(closed({ a: { $ref: '#' } }))],
    ['too many optional', output(closed(many(25, { type: 'string' })))],
    ['union types', output(closed(many(17, { type: ['string', 'null'] })))],
    ['prompt is too long', { messages: [user({ text: 'a'.repeat(8000) })] }],
  ])('say "%s"', (reason, request) => {
    expect(
      bedrockRefusals({ modelId, messages: [hi], ...request }, { contextWindow: 1000 }).join(),
    ).toContain(reason);
  });
});
