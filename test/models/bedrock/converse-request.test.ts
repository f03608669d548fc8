import { describe, expect, it } from 'vitest';
import { toConverseRequest } from '../../../lambda/models/bedrock/converse-request.ts';
import { DEFAULT_MODEL_ID } from '../../../lambda/models/bedrock/default-model.ts';
import { bedrockRefusals, blocksOf } from '../../rig/bedrock/bedrock-rules.ts';
import { pdf, png } from '../attachments/sample-files.ts';

const LLAMA = 'us.meta.llama3-3-70b-instruct-v1:0';
const tools = [{ name: 'look', description: 'Looks.', inputSchema: { $schema: 'x', type: 'object' } }];

const user = (...content: any[]) => ({ role: 'user' as const, content });
const assistant = (...content: any[]) => ({ role: 'assistant' as const, content });
const text = (text: string) => ({ type: 'text', text });
const document = (name: string, bytes = pdf(), format = 'pdf') => ({ type: 'document', format, name, bytes });
const image = (name: string, size = 0) => ({ type: 'image', format: 'png', name, bytes: png({ size }) });
const call = (id: string, rest = {}) => ({ type: 'tool-call', id, name: 'look', input: {}, ...rest });
const result = (id: string, content: any[] = [text('seen')], isError = false) => ({
  type: 'tool-result',
  id,
  content,
  isError,
});
const turns = (blocks: any[]) => blocks.flatMap((block) => [assistant(text('ok')), user(block)]).slice(1);

/** Builds a request, and checks that Bedrock would take it. */
function build(messages: any[], options = {}, request = {}): any {
  const built = toConverseRequest({ messages, tools, ...request }, { modelId: DEFAULT_MODEL_ID, ...options });
  expect(bedrockRefusals(built)).toEqual([]);
  return built;
}

it("mends half a character in a tool's description, which a remote card may hold", () => {
  const { toolConfig } = build(
    [user(text('Hi'))],
    {},
    { tools: [{ ...tools[0], description: 'Looks \ud83d' }] },
  );
  expect(toolConfig.tools[0].toolSpec.description).toBe('Looks \ufffd');
});

describe('files', () => {
  it('gives documents legal names that differ, and a text block beside them', () => {
    const names = ['Q3  plan #2.v1.pdf', '予算.pdf', '計画.pdf', 'résumé', `${'a'.repeat(199)} b`];
    expect(
      blocksOf(build([user(...names.map((name) => document(name)))]), 'document').map(({ name }) => name),
    ).toEqual(['Q3 plan 2 v1 pdf', 'pdf', 'pdf-2', 'resume', 'a'.repeat(199)]);
  });

  it('keeps the newest five documents, and names the others in notes', () => {
    const request = build(turns([1, 2, 3, 4, 5, 6, 7].map((n) => document(`d${n}`))));
    expect(blocksOf(request, 'document').map(({ name }) => name)).toEqual(['d3', 'd4', 'd5', 'd6', 'd7']);
    expect(request.messages[0].content[0].text).toMatch(/"d1" is not shown/);
  });

  it('counts images in tool results, and documents, toward the twenty', () => {
    const shots = Array.from({ length: 25 }, (_, n) => image(`shot ${n}`));
    const request = build([user(text('go')), assistant(call('a')), user(result('a', shots), document('d'))]);
    expect([blocksOf(request, 'image').length, blocksOf(request, 'document').length]).toEqual([19, 1]);
  });

  it('keeps a request under 20 MB', () => {
    const request = build(turns([1, 2, 3, 4, 5].map((n) => image(`${n}`, 3_700_000))));
    expect(blocksOf(request, 'image')).toHaveLength(3);
    expect(request.messages.at(-1).content[0].image).toBeDefined();
  });
});

describe('tool history', () => {
  it('mends ids, names and inputs that a model invented', () => {
    const request = build([
      user(text('go')),
      assistant(
        call('fn.look/0', { name: 'functions.look', input: 'x' }),
        call('b'),
        call('b', { input: { '': 1 } }),
      ),
      user(text('and'), result('fn.look/0', []), result('b', [text(' ')], true), result('b')),
      assistant(call('b')),
      user(result('b')),
    ]);
    expect(blocksOf(request, 'toolResult').map(({ toolUseId }) => toolUseId)).toEqual([
      'fn_look_0',
      'b',
      'b-2',
      'b-3',
    ]);
    expect(blocksOf(request, 'toolUse').map(({ input }) => input)).toEqual([{}, {}, {}, {}]);
  });

  it('retells calls as text when the agent no longer has tools', () => {
    const request = build(
      [user(text('go')), assistant(call('a', { input: { id: 7 } })), user(result('a'))],
      {},
      { tools: [] },
    );
    expect(request.toolConfig).toBeUndefined();
    expect(blocksOf(request, 'text').join(' ')).toMatch(/look with \{"id":7\}.*seen/);
  });

  it('sends a plainer model no status, and no file or text inside or beside a result', () => {
    const messages = [
      user(text('go')),
      assistant(call('a')),
      user(result('a', [text('no'), image('i')], true)),
    ];
    const [, , results, filler, rest] = build(messages, { modelId: LLAMA }).messages;
    expect(results.content).toEqual([
      {
        toolResult: {
          toolUseId: 'a',
          content: [{ text: '[The tool failed.]' }, { text: 'no' }, { text: '[The file "i" follows.]' }],
        },
      },
    ]);
    expect([filler.role, rest.content[0].image.format]).toEqual(['assistant', 'png']);
  });
});

describe('text and reasoning', () => {
  it('replaces half a surrogate pair', () => {
    expect(blocksOf(build([user(text('a😀'.slice(0, 2)))]), 'text')).toEqual(['a\uFFFD']);
  });

  it("replaces it in a model's earlier tool input and unsigned reasoning too", () => {
    const input = { 'k\ud83d': ['v\ude00', '😀'] };
    const reply = assistant({ type: 'reasoning', text: 'r\ud83d' }, call('a', { input }));
    const { messages } = build([user(text('1')), reply, user(result('a'))], {
      modelId: 'openai.gpt-oss-120b-1:0',
    });
    expect(messages[1].content).toMatchObject([
      { reasoningContent: { reasoningText: { text: 'r\uFFFD' } } },
      { toolUse: { input: { 'k\uFFFD': ['v\uFFFD', '😀'] } } },
    ]);
  });

  it('leaves out reasoning that Claude did not sign, and never ends a message on reasoning', () => {
    const unsigned = { type: 'reasoning', text: 'hm' };
    const { messages } = build([
      user(text('1')),
      assistant(unsigned),
      user(text('2')),
      assistant({ ...unsigned, signature: 's' }),
      user(text('3')),
    ]);
    expect(messages[1].content).toEqual([{ text: '[No reply]' }]);
    expect(messages[3].content.map(Object.keys)).toEqual([['reasoningContent'], ['text']]);
  });
});

describe('prompt caching', () => {
  const history = turns(['1', '2', '3'].map(text));
  const points = (modelId: string, options = {}) =>
    JSON.stringify(build(history, { modelId, ...options }, { systemPrompt: 'Be kind.' })).split('cachePoint')
      .length - 1;

  it.each([
    [DEFAULT_MODEL_ID, 3],
    ['us.anthropic.claude-3-7-sonnet-20250219-v1:0', 3],
    ['anthropic.claude-3-haiku-20240307-v1:0', 0],
    ['us.amazon.nova-pro-v1:0', 1],
    [LLAMA, 0],
  ])('sets cache points for %s: %i', (modelId, count) => expect(points(modelId)).toBe(count));

  it('can be switched off, or on for a profile that hides its model', () => {
    const profile = 'arn:aws:bedrock:us-west-2:123456789012:application-inference-profile/abc';
    expect(points(DEFAULT_MODEL_ID, { promptCaching: false })).toBe(0);
    expect([points(profile), points(profile, { promptCaching: true })]).toEqual([0, 3]);
  });

  it.each(['csv', 'pdf'])('puts no point straight after a %s', (format) => {
    const { messages } = build([user(text('sum'), document('a', pdf(), format))]);
    expect(messages[0].content.flatMap(Object.keys)).toEqual(['text', 'cachePoint', 'document']);
  });
});
