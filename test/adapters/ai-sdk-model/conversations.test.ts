// Whole conversations through the real loop and the real providers.
import { once } from 'node:events';
import { bedrock, type Model } from 'a2a-cdk/runtime';
import { describe, expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { aiSdkModel } from '../../../lambda/adapters/ai-sdk/ai-sdk-model.ts';
import { memorySessionStore } from '../../../lambda/stores/memory/memory-session-store.ts';
import { pdf, png, zip } from '../../models/attachments/sample-files.ts';
import { startBedrockMock } from '../../rig/bedrock/bedrock-mock.ts';
import { agentWith, toolWith } from '../../support/agents.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { blocksIn, type ClaudeStep } from '../support/anthropic-server.ts';
import { type ChatPart, type ChatReply, textOf } from '../support/openai-server.ts';
import { chat, claude, eventModel, finish, inTurn } from './providers.ts';

const contextId = 'c';
const tools = [toolWith({ run: ({ n = 0 }) => `acted ${n}` })];
const thinks = { providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } } };

/** Each turn runs on a new instance, so that the history is read from the store. */
function storedConversation() {
  const sessionStore = memorySessionStore();
  return (model: Model, text: string) =>
    agentWith({ model, tools, sessionStore }).invoke(text, { contextId });
}

describe('tools', () => {
  it('streams text, runs parallel calls, and counts cached tokens apart', async () => {
    const toolCalls = [1, 2].map((n) => ({ name: 'act', input: { n } }));
    const { server, model } = await chat(
      inTurn<ChatReply>(
        { text: ['One ', 'moment.'], toolCalls },
        { text: 'Done.', usage: { input: 100, output: 7, cached: 80 } },
      ),
    );
    const events = await Array.fromAsync(agentWith({ model, tools, systemPrompt: 'Be brief.' }).stream('Go'));

    const text = 'One moment.\n\nDone.';
    expect(events.map((event) => (event.type === 'text' ? event.text : '')).join('')).toBe(text);
    const usage = { inputTokens: 30, outputTokens: 12, cacheReadTokens: 80 };
    expect(events.at(-1)).toMatchObject({ result: { state: 'completed', text, usage } });
    expect(
      server.requests[1]!.messages.map((message) => [message.role, textOf(message), message.tool_call_id]),
    ).toEqual([
      ['system', 'Be brief.', undefined],
      ['user', 'Go', undefined],
      ['assistant', 'One moment.', undefined],
      ['tool', 'acted 1', 'call_1'],
      ['tool', 'acted 2', 'call_2'],
    ]);
    expect(server.requests[0]!.tools![0]!.function.parameters).not.toHaveProperty('$schema');
  });

  it('sends no list of tools when there are none', async () => {
    const { server, model } = await chat(() => ({ text: 'Hello.' }));
    expect((await agentWith({ model, askCaller: false }).invoke('Hi')).text).toBe('Hello.');
    expect(server.requests[0]).not.toHaveProperty('tools');
  });

  it('runs none of the calls of a reply with a broken one, and asks again', async () => {
    const toolCalls = [{}, '{"n": '].map((input) => ({ name: 'act', input }));
    const { server, model } = await chat(inTurn<ChatReply>({ toolCalls }, { text: 'Sorry.' }));
    expect((await agentWith({ model, tools }).invoke('Go')).text).toBe('Sorry.');
    expect(server.requests[1]!.messages.map(textOf)).toEqual([
      'Go',
      '(no reply)',
      expect.stringContaining('malformed'),
    ]);
  });

  it('goes on after a call with an invented name and an input that is no object', async () => {
    const toolCalls = [{ name: 'multi_tool_use.parallel', input: [1] }];
    const { server, model } = await chat(inTurn<ChatReply>({ toolCalls }, { text: 'Sorry.' }));
    expect((await agentWith({ model, tools }).invoke('Go')).text).toBe('Sorry.');
    expect(server.requests).toHaveLength(2);
  });

  it("answers in the agent's output schema, after a correction", async () => {
    const answer = (urgency: number): ClaudeStep[] => [{ tool: 'final_answer', input: { urgency } }];
    const { server, model } = await claude(inTurn(answer(9), answer(3)));
    const result = await agentWith({ model, output: z.object({ urgency: z.int().max(5) }) }).invoke(
      'Sort it',
    );
    expect(result.parts).toMatchObject([{ data: { urgency: 3 } }]);
    expect(blocksIn(server.requests[1], 'tool_result')).toMatchObject([{ is_error: true }]);
  });
});

describe('reasoning', () => {
  const thinking = (): ClaudeStep[] => [{ thinking: 'Let me act.' }, { redacted: true }, { tool: 'act' }];

  it('goes back signed through the store, and never reaches the caller', async () => {
    const { server, model } = await claude(inTurn(thinking(), [{ thinking: '' }, 'Done.']), thinks);
    const turn = storedConversation();
    expect((await turn(model, 'one')).text).toBe('Done.');
    await turn(model, 'two');
    expect(server.refusals).toEqual([]);
    expect(blocksIn(server.requests[2], 'thinking').map((block) => block.thinking)).toEqual([
      'Let me act.',
      '',
    ]);
    expect(blocksIn(server.requests[2], 'redacted_thinking')).toHaveLength(1);
  });

  it('outlasts a question to the caller', async () => {
    const ask = { tool: 'ask_caller', input: { question: 'Which?' } };
    const { server, model } = await claude(
      inTurn<ClaudeStep[]>([{ thinking: 'Unclear.' }, ask], ['Done.']),
      thinks,
    );
    const agent = agentWith({ model });
    const { taskId, state } = await agent.invoke('Go', { contextId });
    expect(state).toBe('input-required');
    expect((await agent.invoke('The first', { taskId, contextId })).text).toBe('Done.');
    expect(server.refusals).toEqual([]);
  });

  it('is left out, at the cost of one call, once its signature is refused', async () => {
    const { server, model } = await claude(() => [{ thinking: 'Hm.' }, 'Done.'], thinks);
    const turn = storedConversation();
    await turn(model, 'one');
    server.forgetSignatures();
    expect([(await turn(model, 'two')).text, (await turn(model, 'three')).text]).toEqual(['Done.', 'Done.']);
    expect(server.refusals).toEqual([expect.stringContaining('Invalid `signature`')]);
    expect(blocksIn(server.requests.at(-1), 'text')[0].text).toBe('one');
  });

  it('keeps the metadata of text and calls, and drops item ids with their reasoning', async () => {
    const openai = (fields: object) => ({ providerMetadata: { openai: fields } });
    const provider = eventModel(
      inTurn<object[]>(
        [
          { type: 'reasoning-start', id: '0', ...openai({ itemId: 'rs_1', encrypted: null }) },
          { type: 'reasoning-end', id: '0', ...openai({ itemId: undefined, encrypted: 'abc' }) },
          { type: 'text-start', id: '0', ...openai({ itemId: 'msg_1', phase: 'commentary' }) },
          { type: 'text-delta', id: '0', delta: 'Acting.' },
          { type: 'tool-call', toolCallId: 'web', toolName: 'search', input: '{}', providerExecuted: true },
          {
            type: 'tool-call',
            toolCallId: 'functions.act:0',
            toolName: 'act',
            input: '',
            providerMetadata: { google: { thoughtSignature: 'xyz' } },
          },
          finish('stop'),
        ],
        [{ type: 'text-delta', id: '0', delta: 'Done.' }, finish()],
        [{ type: 'error', error: { statusCode: 404, message: "Item with id 'rs_1' not found." } }],
        [{ type: 'text-delta', id: '0', delta: 'Again.' }, finish()],
      ),
    );
    const turn = storedConversation();
    await turn(aiSdkModel(provider), 'one');
    expect((await turn(aiSdkModel(provider), 'two')).text).toBe('Again.');

    const call = {
      type: 'tool-call',
      toolCallId: 'functions.act:0',
      toolName: 'act',
      input: {},
      providerOptions: { google: { thoughtSignature: 'xyz' } },
    };
    const text = (fields: object) => ({ type: 'text', text: 'Acting.', providerOptions: { openai: fields } });
    expect(provider.calls[2].prompt[1].content).toEqual([
      { type: 'reasoning', text: '', providerOptions: { openai: { itemId: 'rs_1', encrypted: 'abc' } } },
      text({ itemId: 'msg_1', phase: 'commentary' }),
      call,
    ]);
    expect(provider.calls[3].prompt[1].content).toEqual([text({ phase: 'commentary' }), call]);
  });

  it('lets a conversation move between Bedrock and two providers, with no refused call', async () => {
    const mock = await startBedrockMock((_, { toolResults }) =>
      toolResults.length > 0
        ? 'Bedrock.'
        : [{ reasoning: 'On AWS.' }, { tool: 'act', input: {}, id: 'b'.repeat(60) }],
    );
    onTestFinished(() => mock.close());
    const anthropic = await claude(
      ({ messages }) => (messages.at(-1)!.content[0].type === 'tool_result' ? ['Claude.'] : thinking()),
      thinks,
    );
    const local = await chat(({ messages }) =>
      messages.at(-1)!.role === 'tool'
        ? { text: 'Local.' }
        : { reasoning: 'Local thought.', toolCalls: [{ name: 'act', input: {}, id: 'functions.act:0' }] },
    );
    const aws = bedrock({ endpoint: mock.url });
    const turn = storedConversation();
    const answers: string[] = [];
    for (const model of [aws, anthropic.model, local.model, aws, local.model, anthropic.model, aws])
      answers.push((await turn(model, 'Go')).text);

    expect(answers.join(' ')).toBe('Bedrock. Claude. Local. Bedrock. Local. Claude. Bedrock.');
    expect([mock.calls.length, anthropic.server.requests.length, local.server.requests.length]).toEqual([
      6, 4, 4,
    ]);
    expect(local.server.requests[3]!.messages.flatMap((message) => message.reasoning_content ?? [])).toEqual([
      'Local thought.',
      'Local thought.',
    ]);
    expect(blocksIn(anthropic.server.requests[3], 'tool_use')).toHaveLength(6);
  });
});

describe('attachments', () => {
  const files = [
    { text: 'Read these.' },
    { raw: Buffer.from('a,é\n1,2'), filename: 'table.csv' },
    { raw: png(), filename: 'dot.png' },
    { raw: pdf(), filename: 'report.pdf' },
  ];
  const table = '[The file "table.csv" begins.]\na,é\n1,2\n[The file ends.]';

  it('gives text files as text, and images and PDFs as files', async () => {
    const [anthropic, local] = [await claude(() => ['Read.']), await chat(() => ({ text: 'Read.' }))];
    for (const { model } of [anthropic, local])
      await agentWith({ model, workspaceDir: scratchFolder() }).invoke(files);

    const [request] = anthropic.server.requests;
    expect(blocksIn(request, 'text').map(({ text }) => text)).toContain(table);
    expect(blocksIn(request, 'image')).toMatchObject([{ source: { data: png().toString('base64') } }]);
    expect(blocksIn(request, 'document')).toMatchObject([{ title: 'report.pdf' }]);
    expect(local.server.requests[0]!.messages[0]!.content).toEqual(
      expect.arrayContaining([
        { type: 'text', text: table },
        { type: 'image_url', image_url: { url: `data:image/png;base64,${png().toString('base64')}` } },
        {
          type: 'file',
          file: {
            filename: 'report.pdf',
            file_data: `data:application/pdf;base64,${pdf().toString('base64')}`,
          },
        },
      ]),
    );
    expect([anthropic.server.requests.length, local.server.requests.length]).toEqual([1, 1]);
  });

  it("shows a tool's image after its result, and not as base64 in it", async () => {
    const { server, model } = await chat(
      inTurn<ChatReply>({ toolCalls: [{ name: 'act', input: {} }] }, { text: 'A dot.' }),
    );
    const draw = toolWith({ run: (_, turn) => (turn.show({ raw: png(), filename: 'dot.png' }), 'Drawn.') });
    await agentWith({ model, tools: [draw], workspaceDir: scratchFolder() }).invoke('Draw');
    const [result, shown] = server.requests[1]!.messages.slice(-2);
    expect(textOf(result)).toMatch(/^Drawn\.\n[^]*\[The file "dot.png" follows\.\]$/);
    expect(shown).toMatchObject({ role: 'user', content: [{ type: 'image_url' }] });
  });

  it('leaves out a format that the provider does not take, and tells the caller', async () => {
    const { server, model } = await claude(() => ['Read.']);
    const word = { raw: zip({ 'word/document.xml': '<w/>' }), filename: 'plan.docx' };
    const result = await agentWith({ model, workspaceDir: scratchFolder() }).invoke([...files, word]);
    expect(result).toMatchObject({ text: 'Read.', note: expect.stringContaining('plan.docx') });
    expect(blocksIn(server.requests[0], 'document')).toHaveLength(1);
  });

  it('leaves out an image for a model that reads only text', async () => {
    const { model } = await chat(({ messages }) =>
      [messages[0]!.content].flat().some((part) => (part as ChatPart).image_url)
        ? { status: 500, error: { message: 'image input is not supported - hint: provide the mmproj' } }
        : { text: 'Read.' },
    );
    const result = await agentWith({ model, workspaceDir: scratchFolder() }).invoke(files.slice(0, 3));
    expect(result).toMatchObject({ text: 'Read.', note: expect.stringContaining('dot.png') });
  });
});

it('sends less history when the window is full', async () => {
  const { server, model } = await chat(({ messages }) =>
    messages.length > 3
      ? { status: 400, error: { message: 'No room.', code: 'context_length_exceeded' } }
      : { text: 'Noted.' },
  );
  const turn = storedConversation();
  for (const text of ['one', 'two']) await turn(model, text);
  expect((await turn(model, 'three')).state).toBe('completed');
  expect(server.requests.at(-1)!.messages.map(textOf)).not.toContain('one');
});

it('closes the connection on a cancel', async () => {
  const cancel = new AbortController();
  let hungUp: Promise<unknown> | undefined;
  const { model } = await chat((_, { signal }) => ({
    text: (async function* () {
      yield 'Once upon';
      await (hungUp = once(signal, 'abort'));
    })(),
  }));
  const reading = async () => {
    for await (const event of agentWith({ model }).stream('Go', { signal: cancel.signal }))
      if (event.type === 'text') cancel.abort(new Error('Enough'));
  };
  await expect(reading()).rejects.toThrow('Enough');
  await expect(hungUp).resolves.toHaveLength(1);
});
