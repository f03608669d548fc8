// Whole conversations through the real loop, against Bedrock's rules for the newer Claude models.
import { bedrock, type BedrockOptions } from 'a2a-cdk/runtime';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import * as z from 'zod';
import { PREVIOUS_DEFAULT_MODEL_ID } from '../../../lambda/models/bedrock/default-model.ts';
import { memorySessionStore } from '../../../lambda/stores/memory/memory-session-store.ts';
import { inOrder, startBedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { blocksOf, bytesOf } from '../../rig/bedrock/bedrock-rules.ts';
import { agentWith, toolWith, watchLog } from '../../support/agents.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { pdf } from '../attachments/sample-files.ts';

const mock = await startBedrockMock();
afterAll(() => mock.close());
beforeEach(() => {
  mock.calls.length = mock.guardrailCalls.length = 0;
  Object.assign(mock, { script: () => 'Noted.', guardrail: () => undefined, guardrailError: undefined });
});

const modelWith = (options: BedrockOptions = {}) => bedrock({ endpoint: mock.url, ...options });
const refusals = () => mock.calls.flatMap((call) => call.refusals);
const lastBlocks = (kind: string) => blocksOf(mock.calls.at(-1)!.request, kind);
const thinkingSent = () => mock.calls.map(({ request }) => blocksOf(request, 'reasoningContent').length);
const pdfPart = (name: string) => ({ raw: pdf(name), filename: name });
const contextId = 'c';

describe.each(['sonnet-5-6', 'sonnet-5-5', 'opus-5-5', 'fable-5-1'])('the thinking of %s', (name) => {
  const model = () => modelWith({ modelId: `global.anthropic.claude-${name}` });

  it('goes back while the conversation only grows, also on another instance', async () => {
    mock.script = (_, { toolResults }) =>
      toolResults.length > 0 ? 'Done.' : { tool: 'act', input: { b: 1, a: 2 } };
    const sessionStore = memorySessionStore();
    for (const content of ['one', [pdfPart('two')], 'three'])
      await agentWith({ model: model(), tools: [toolWith({})], sessionStore }).invoke(content, { contextId });
    expect([thinkingSent(), refusals()]).toEqual([[0, 1, 2, 3, 4, 5], []]);
  });

  it('gives way to each new PDF, with no refused call', async () => {
    const agent = agentWith({ model: model() });
    for (const n of [1, 2, 3, 4, 5, 6, 7]) await agent.invoke([pdfPart(`d${n}`)], { contextId });
    await agent.invoke('Compare them.', { contextId });
    expect(lastBlocks('document').map((block) => block.name)).toEqual(['d3', 'd4', 'd5', 'd6', 'd7']);
    expect([thinkingSent(), refusals()]).toEqual([[0, 1, 2, 3, 4, 0, 0, 1], []]);
  });

  it('costs no refused call when the history is trimmed', async () => {
    const agent = agentWith({ model: model(), limits: { historyTokens: 2000 } });
    for (let turn = 0; turn < 25; turn++) await agent.invoke(`${turn} ${'word '.repeat(150)}`, { contextId });
    expect(JSON.stringify(mock.calls.at(-1)!.request.messages)).not.toContain('"0 word');
    expect([mock.calls.length, refusals()]).toEqual([25, []]);
  });

  it('costs none when the system prompt or the tools change, and change back', async () => {
    const sessionStore = memorySessionStore();
    const variants = [{}, { systemPrompt: 'Be brief.' }, { tools: [toolWith({})] }];
    for (const variant of [...variants, ...variants, ...variants])
      await agentWith({ model: model(), sessionStore, ...variant }).invoke('hi', { contextId });
    expect([thinkingSent(), refusals()]).toEqual([[0, 0, 0, 1, 1, 1, 2, 2, 2], []]);
  });
});

describe('a stored conversation', () => {
  it('moves from the old default and back, in the middle of an approval', async () => {
    const sessionStore = memorySessionStore();
    const old = modelWith({
      additionalRequestFields: { thinking: { type: 'enabled', budget_tokens: 2000 } },
    });
    const on = (model) => agentWith({ model, sessionStore, tools: [toolWith({ needsApproval: true })] });
    mock.script = inOrder([{ reasoning: 'hm' }, { tool: 'act' }], 'Done.');
    const asked = await on(old).invoke('my word is plum');
    expect((await on(modelWith()).invoke('yes', asked)).text).toBe('Done.');
    expect((await on(old).invoke('again', { contextId: asked.contextId })).text).toBe('Done.');
    expect(mock.calls.map(({ request }) => request.modelId === PREVIOUS_DEFAULT_MODEL_ID)).toEqual([
      true,
      false,
      true,
    ]);
    expect(JSON.stringify(mock.calls[1].request.messages)).toContain('plum');
  });

  it('loses its thinking, and no file, if Bedrock refuses that all the same', async () => {
    const message =
      'messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.';
    mock.script = (request) =>
      blocksOf(request, 'reasoningContent').length > 0
        ? { status: 400, error: 'ValidationException', message }
        : 'ok';
    const agent = agentWith({ model: modelWith() });
    await agent.invoke([pdfPart('one')], { contextId });
    const { text, note } = await agent.invoke([pdfPart('two')], { contextId });
    expect([text, note, lastBlocks('document').length, mock.calls.length]).toEqual(['ok', undefined, 2, 3]);
  });
});

describe('a refused file', () => {
  const refuse = (message: string) => ({ status: 400, error: 'ValidationException', message });

  it('costs none of the others, and the caller is told which it was', async () => {
    mock.script = (request) =>
      blocksOf(request, 'document').some((block) => pdf('bad').equals(bytesOf(block)))
        ? refuse('The PDF specified was not valid.')
        : 'ok';
    const agent = agentWith({ model: modelWith(), workspaceDir: scratchFolder() });
    await agent.invoke([pdfPart('old')], { contextId });
    const { note } = await agent.invoke([pdfPart('first'), pdfPart('bad'), pdfPart('last')], { contextId });
    expect(lastBlocks('document').map(({ name }) => name)).toEqual(['old', 'first', 'last']);
    expect(note).toBe('The model was not shown all of the file "bad": the model could not read it.');
    await agent.invoke([pdfPart('bad'), pdfPart('good'), pdfPart('bad')]);
    expect(lastBlocks('document').map(({ name }) => name)).toEqual(['good']);
  });

  it('is the older one when two have too many pages together', async () => {
    mock.script = (request) =>
      blocksOf(request, 'document').length > 1 ? refuse('A maximum of 600 PDF pages may be provided.') : 'ok';
    const agent = agentWith({ model: modelWith() });
    await agent.invoke([pdfPart('old')], { contextId });
    const { note } = await agent.invoke([pdfPart('new')], { contextId });
    expect([lastBlocks('document').map(({ name }) => name), note]).toEqual([
      ['new'],
      expect.stringContaining('"old"'),
    ]);
  });
});

describe('a tool whose schema Bedrock refuses', () => {
  const odd = (name: string) => toolWith({ name, input: z.object({ 'filter[author]': z.string() }) });

  it('is left out and named if a set loaded it', async () => {
    const logged = watchLog();
    const load = async () => [odd('books'), toolWith({}), odd('films')];
    const agent = agentWith({ model: modelWith(), tools: [{ name: 'set', description: 'A set.', load }] });
    for (const text of ['one', 'two']) expect((await agent.invoke(text, { contextId })).text).toBe('Noted.');
    const offered = mock.calls
      .at(-1)!
      .request.toolConfig.tools.flatMap(({ toolSpec }) => toolSpec?.name ?? []);
    expect([offered, mock.calls.length]).toEqual([['act', 'ask_caller'], 4]);
    expect(logged()).toMatch(/left out.*books[^]*left out.*films/);
  });

  it("fails the task, and is named, if it is the agent's own", async () => {
    const logged = watchLog();
    expect((await agentWith({ model: modelWith(), tools: [odd('books')] }).invoke('hi')).state).toBe(
      'failed',
    );
    expect(logged()).toContain('refuses the input schema of the tool books');
  });
});

describe('a guardrail', () => {
  const guarded = (options = {}, more: BedrockOptions = {}) =>
    agentWith({ model: modelWith({ guardrail: { id: 'g1', version: '1' }, ...more }), ...options });
  const ADDRESS = 'desk@example.com';
  beforeEach(() => {
    mock.guardrail = (text) => {
      if (/\bforbidden\b/.test(text)) return { block: 'I cannot help with that.' };
      return text.includes(ADDRESS) ? { mask: text.replaceAll(ADDRESS, '{EMAIL}') } : undefined;
    };
  });

  it('that masks lets the turn go on, with its tool calls, and stay in the conversation', async () => {
    mock.script = inOrder([`Asking ${ADDRESS}.`, { tool: 'act' }], `Write to ${ADDRESS}.`, 'Noted.');
    const agent = guarded({ tools: [toolWith({})] });
    expect(await agent.invoke(`I am ${ADDRESS}`, { contextId })).toMatchObject({
      state: 'completed',
      text: 'Asking {EMAIL}.\n\nWrite to {EMAIL}.',
    });
    await agent.invoke('Who?', { contextId });
    expect(JSON.stringify(mock.calls.at(-1)!.request.messages)).toMatch(/acted.*Write to \{EMAIL\}/);
    expect([refusals(), mock.guardrailCalls]).toEqual([[], []]);
  });

  it('that masks does not hide a cut-off', async () => {
    mock.script = () => [`Write to ${ADDRESS} by`, { usage: { outputTokens: 50 } }];
    expect((await guarded({}, { maxTokens: 50 }).invoke('go')).note).toContain('cut off');
  });

  it('that masks one thing and blocks another rejects, and logs only the kind of policy', async () => {
    const logged = watchLog();
    mock.script = () => 'It is forbidden.';
    expect(await guarded().invoke(`I am ${ADDRESS}`)).toMatchObject({
      state: 'rejected',
      text: 'I cannot help with that.',
    });
    expect(logged()).toContain('"policies":["topicPolicy"]');
    expect(logged()).not.toContain(ADDRESS);
  });

  const output = z.object({
    to: z.array(z.string()),
    count: z.number(),
    by: z.record(z.string(), z.boolean()),
  });
  const answer = (to: string) => ({
    tool: 'final_answer',
    input: { to: ['a "b"', to], count: 2, by: { [to]: true } },
  });

  it('masks the values and free keys of an output answer, and a question', async () => {
    mock.script = inOrder({ tool: 'ask_caller', input: { question: `Is it\n${ADDRESS}?` } }, answer(ADDRESS));
    const agent = guarded({ output });
    const asked = await agent.invoke('Who?');
    expect(asked.text).toBe('Is it\n{EMAIL}?');
    expect((await agent.invoke('yes', asked)).parts[0].data).toEqual(answer('{EMAIL}').input);
    expect(mock.guardrailCalls).toMatchObject(
      Array(2).fill({ source: 'OUTPUT', guardrailIdentifier: 'g1', guardrailVersion: '1' }),
    );
  });

  it.each([[answer('line\nforbidden')], [{ tool: 'ask_caller', input: { question: 'Is it forbidden?' } }]])(
    'blocks %j, which then leaves the conversation',
    async (reply) => {
      mock.script = inOrder(reply, answer('fine'));
      const agent = guarded({ output });
      expect(await agent.invoke('Who?', { contextId })).toMatchObject({
        state: 'rejected',
        text: 'I cannot help with that.',
      });
      expect((await agent.invoke('Again', { contextId })).parts[0].data).toEqual(answer('fine').input);
      expect(JSON.stringify(mock.calls.at(-1)!.request)).not.toContain('forbidden');
    },
  );

  it('lets no answer out that it could not check', async () => {
    const logged = watchLog();
    mock.script = () => answer(ADDRESS);
    mock.guardrailError = {
      status: 403,
      error: 'AccessDeniedException',
      message: 'not authorized to perform: bedrock:ApplyGuardrail',
    };
    const result = await guarded({ output }).invoke('Who?');
    expect([result.state, JSON.stringify(result).includes(ADDRESS)]).toEqual(['failed', false]);
    expect(logged()).toContain('bedrock:ApplyGuardrail');
  });
});

it.each(['content_filtered', 'refusal'])(
  "names the model's own filter after %s, and withdraws the text",
  async (stopReason) => {
    mock.script = () => ['First, take', { stopReason }];
    const events = await Array.fromAsync(agentWith({ model: modelWith() }).stream('go'));
    expect(events.findLast(({ type }) => type === 'text')).toMatchObject({ text: '', replace: true });
    expect(events.at(-1)).toMatchObject({
      result: { state: 'rejected', text: expect.stringMatching(/own content filter/), artifacts: [] },
    });
  },
);

it('logs a stop reason that it does not know', async () => {
  const logged = watchLog();
  mock.script = () => ['So far', { stopReason: 'something_new' }];
  expect((await agentWith({ model: modelWith() }).invoke('go')).text).toBe('So far');
  expect(logged()).toContain('something_new');
});
