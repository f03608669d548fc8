// Nothing is dropped or ignored silently, and a failure names its cause.
import { bedrock, GraphBuilder, ModelError } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { afterEach, describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { graph } from '../../../lambda/tools/graph.ts';
import { png } from '../../models/attachments/sample-files.ts';
import { agentWith, echo, toolWith, watchLog } from '../../support/agents.ts';
import { memoryService } from '../../support/memory-backend.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { virtualServer } from '../../tasks/virtual-server.ts';

afterEach(() => vi.unstubAllEnvs());

describe('how a model stops', () => {
  const output = z.object({ n: z.number() });
  const allThinking = { reasoning: 'hm', stopReason: 'max-tokens' } as const;

  it.each([
    [
      'thinking that uses up the output',
      allThinking,
      undefined,
      /output limit \(maxTokens\)/,
      /Raise .*maxTokens/,
    ],
    ['the same with an output schema', allThinking, output, /maxTokens/, /maxTokens/],
    [
      'calls that are cut off',
      { calls: [{ tool: 'act' }], stopReason: 'max-tokens' },
      undefined,
      /maxTokens/,
      /maxTokens/,
    ],
    ['malformed calls', { stopReason: 'malformed' }, undefined, /could not be read/, /schemas/],
    [
      'answers that never fit',
      { tool: 'final_answer', input: { n: 'x' } },
      output,
      /output schema/,
      /`output`/,
    ],
    ['prose in the place of data', 'Three.', output, /output schema/, /`output`/],
  ])('fails after three corrections of %s', async (_, reply: any, schema, told, fix) => {
    const logged = watchLog();
    const model = scriptedModel(() => reply);
    const { state, text } = await agentWith({ model, output: schema }).invoke('go');
    expect([state, text, model.requests.length]).toEqual(['failed', expect.stringMatching(told), 4]);
    expect(logged()).toMatch(fix);
  });

  it("does not blame the schema for a hook's refusals of an answer", async () => {
    let tries = 0;
    const beforeTool = () => (++tries < 6 ? Promise.reject(new Error('Too vague.')) : undefined);
    const model = scriptedModel(() => ({ tool: 'final_answer', input: { n: 3 } }));
    expect((await agentWith({ model, output, hooks: { beforeTool } }).invoke('go')).state).toBe('completed');
  });

  it('takes the answer that follows too much thinking', async () => {
    const result = await agentWith({ model: scriptedModel([allThinking, 'Three.']) }).invoke('go');
    expect([result.state, result.text, result.note]).toEqual(['completed', 'Three.', undefined]);
  });

  it.each([
    [{ text: 'It is', stopReason: 'max-tokens' as const }, /cut off/],
    [{}, /without writing an answer/],
  ])('completes with a note after %j, for a program and over the wire', async (reply, note) => {
    const model = scriptedModel(() => reply);
    expect(await agentWith({ model }).invoke('go')).toMatchObject({
      state: 'completed',
      note: expect.stringMatching(note),
    });
    const server = virtualServer({ model });
    await server.play(async () =>
      expect((await server.send('go')).status.message!.parts[0].text).toMatch(note),
    );
  });

  it("passes a sub-agent's note to the model that called it", async () => {
    const writer = agentWith({ model: scriptedModel([{ text: 'It is', stopReason: 'max-tokens' }]) });
    const model = scriptedModel([{ tool: 'test', input: { message: 'Write.' } }, echo]);
    expect((await agentWith({ model, tools: [writer.asTool()] }).invoke('go')).text).toMatch(
      /^It is\n.*cut off/,
    );
  });

  it("passes a node's note to the graph's caller", async () => {
    const writer = agentWith({ model: scriptedModel([{ text: 'It is', stopReason: 'max-tokens' }]) });
    const { text, note } = await new GraphBuilder().addNode(writer, 'writer').build().invoke('go');
    expect([text, note]).toEqual(['It is', expect.stringMatching(/^writer: .*cut off/)]);
  });

  it('holds the attempts of one step to the token budget', async () => {
    const logged = watchLog();
    const model = scriptedModel(({ lastText }) =>
      lastText === 'full'
        ? { stopReason: 'context-full', usage: { inputTokens: 900, outputTokens: 0 } }
        : 'ok',
    );
    const agent = agentWith({ model, limits: { tokens: 1000 } });
    for (let turn = 0; turn < 20; turn++) await agent.invoke('hi', { contextId: 'c' });
    expect(await agent.invoke('full', { contextId: 'c' })).toMatchObject({
      text: expect.stringContaining('1000 tokens'),
      usage: { inputTokens: 1800 },
    });
    expect(logged()).toContain('limits.tokens');
  });
});

describe('long text files', () => {
  const csv = (filename: string, rows: number) => ({
    filename,
    raw: Buffer.from(`${filename},total\n${'north,40\n'.repeat(rows)}`),
  });
  const [big, small] = [csv('big.csv', 100_000), csv('small.csv', 1)];
  const filesIn = ({ messages }: any) =>
    messages.flatMap(({ content }) => content).flatMap(({ bytes, name }) => (bytes ? name : []));
  const textIn = ({ messages }: any) =>
    messages
      .flatMap(({ content }) => content)
      .map(({ text }) => text)
      .join('');

  it('leaves out the largest first, keeps its start, and tells the caller', async () => {
    const model = scriptedModel((asked) =>
      filesIn(asked).includes('big.csv') ? new ModelError('too-long', 'Too long.') : 'ok',
    );
    const { note } = await agentWith({ model }).invoke([small, big]);
    expect(filesIn(model.requests.at(-1))).toEqual(['small.csv']);
    expect(textIn(model.requests.at(-1))).toContain('It begins:\nbig.csv,total\nnorth,40');
    expect(note).toBe(
      'The model was not shown all of the file "big.csv": it does not fit in the context window.',
    );
  });

  it('gives the path and the start where a tool can read the file', async () => {
    const run = async (_, turn) => (await turn.workspace.read('shell/attachments/big.csv')).length;
    const model = actThen(echo);
    const tools = [toolWith({ readsAttachments: true, run })];
    const result = await agentWith({ model, tools, workspaceDir: scratchFolder() }).invoke([big, small]);
    expect([result.text, result.note]).toEqual([`${big.raw.length}`, undefined]);
    expect(model.requests.map(filesIn)).toEqual([['small.csv'], ['small.csv']]);
    expect(textIn(model.requests[0])).toMatch(/attachments\/big\.csv.*It begins:\nbig\.csv,total/);
  });

  it('shows it whole where none can, and counts it in historyTokens', async () => {
    const model = scriptedModel(() => 'ok');
    const agent = agentWith({ model, tools: [toolWith({})], workspaceDir: scratchFolder() });
    const first = await agent.invoke([{ text: 'my word is plum' }, big, small]);
    const second = await agent.invoke('and now?', { contextId: first.contextId });
    expect(model.requests.map(filesIn)).toEqual([['big.csv', 'small.csv'], ['small.csv']]);
    expect(textIn(model.requests[1])).toContain('plum');
    expect([first.note, second.note]).toEqual([
      undefined,
      expect.stringMatching(/"big.csv": it is too long to stay/),
    ]);
  });

  it('gives up an older file before any turn, and says so', async () => {
    const model = scriptedModel(() => 'ok');
    const agent = agentWith({ model });
    for (const content of ['my word is plum', [csv('one.csv', 36_000)], [csv('two.csv', 36_000)]])
      await agent.invoke(content, { contextId: 'c' });
    expect((await agent.invoke('compare', { contextId: 'c' })).note).toContain('"one.csv"');
    expect([filesIn(model.requests[3]), textIn(model.requests[3])]).toEqual([
      ['two.csv'],
      expect.stringContaining('plum'),
    ]);
  });

  it('tells the caller of a file that neither the model nor a tool can read', async () => {
    const agent = agentWith({ model: scriptedModel(['ok']), workspaceDir: scratchFolder() });
    const { note } = await agent.invoke([{ filename: 'talk.mp3', raw: Buffer.from([255, 251, 0, 0]) }]);
    expect(note).toMatch(/"talk.mp3": it is damaged, or is not/);
  });

  it('saves the files of a first turn for tools that a set has yet to load', async () => {
    const run = async (_, turn) => (await turn.workspace.list()).map(({ path }) => path).join();
    const tools = [setOf(toolWith({ run }))];
    const agent = agentWith({ model: actThen(echo), tools, workspaceDir: scratchFolder() });
    expect((await agent.invoke([small])).text).toBe('shell/attachments/small.csv');
  });
});

const actThen = (last: any) => scriptedModel([{ tool: 'act' }, last]);
const setOf = (...tools: any[]) => ({ name: 'set', description: 'A set.', load: async () => tools });

describe('options', () => {
  it.each([
    [{ output: { type: 'object' } }, /output must be a Standard Schema.*z\.fromJSONSchema/],
    [{ systemPrompt: () => 'x' }, 'systemPrompt must be a string'],
    [{ model: { modelId: 'x' } }, 'the result of bedrock()'],
    [{ tools: { act: toolWith({}) } }, 'tools must be a list'],
    [{ hooks: { afterTool: [() => {}] } }, 'hooks.afterTool must be a function'],
  ])('refuses %o', (options: any, message) => expect(() => agentWith(options)).toThrow(message));

  it('takes a plain JSON Schema in the way that the refusal says', async () => {
    const output = z.fromJSONSchema({ type: 'object', properties: { n: { type: 'number' } } });
    const model = scriptedModel([{ tool: 'final_answer', input: { n: 3 } }]);
    expect((await agentWith({ model, output }).invoke('go')).parts[0].data).toEqual({ n: 3 });
  });

  it('refuses a misspelt option of invoke and stream', async () => {
    const agent = agentWith({ execute: () => 'ran' });
    const options: any = { contextID: 'c1' };
    await expect(agent.invoke('go', options)).rejects.toThrow(/no option contextID.*contextId/);
    await expect(Array.fromAsync(agent.stream('go', options))).rejects.toThrow('no option contextID');
  });

  it.each<[RegExp, () => any]>([
    [
      /beforeModel's result has no option temperature/,
      () => ({ hooks: { beforeModel: () => ({ temperature: 0 }) } }),
    ],
    [
      /A skill has no option example\b/,
      () => ({ skills: [{ id: 'a', name: 'a', description: 'a', example: [] }] }),
    ],
    [/onCancel runs only with execute/, () => ({ onCancel() {} })],
    [/streamTextAs is "message"/, () => ({ streamTextAs: 'message' })],
    [
      /guardrail has no option trace/,
      () => void bedrock({ guardrail: { id: 'g', version: '1', trace: true } as any }),
    ],
    [/sets topP.*so it uses global.anthropic.claude-sonnet-4-6/, () => void bedrock({ topP: 0.5 })],
    [
      /turn.publish has no option filename/,
      () => ({ tools: [toolWith({ run: (_, turn) => turn.publish({ parts: 'a', filename: 'a' } as any) })] }),
    ],
  ])('warns that %s, and runs on', async (warning, options) => {
    const logged = watchLog();
    expect((await agentWith({ model: actThen('ok'), ...options() }).invoke('go')).text).toBe('ok');
    expect(logged()).toMatch(warning);
  });

  it('warns on Lambda, at start-up, of a time limit that no invocation allows', async () => {
    const logged = watchLog();
    const tools = [
      toolWith({ name: 'own', timeoutSeconds: 1200 }),
      toolWith({ name: 'inherited' }),
      toolWith({ name: 'resumes', idempotent: true }),
      toolWith({ name: 'short', timeoutSeconds: 600 }),
    ];
    const start = () => memoryService(agentWith({ tools, limits: { toolSeconds: 1000 } })).service.ready;
    await start();
    expect(logged()).toBe('');
    vi.stubEnv('AWS_LAMBDA_FUNCTION_NAME', 'agent');
    await start();
    expect(logged().match(/^.* seconds, but Lambda stops at 900/gm)).toEqual([
      'timeoutSeconds gives the tool own 1200 seconds, but Lambda stops at 900',
      'limits.toolSeconds gives the tool inherited 1000 seconds, but Lambda stops at 900',
    ]);
  });
});

describe('tools', () => {
  const offered = async (options: object) => {
    const model = scriptedModel(['ok']);
    await agentWith({ model, askCaller: false, ...options }).invoke('go');
    return model.requests[0].tools.map(({ name }) => name);
  };

  it('keeps the other tools of a set, and names each that is left out', async () => {
    const logged = watchLog();
    const broken = { ...toolWith({}), name: 'no.dots' };
    expect(await offered({ tools: [setOf(broken, null, toolWith({}), toolWith({}))] })).toEqual(['act']);
    expect(logged()).toMatch(/no\.dots.*1 to 64 letters[^]*act is taken/);
  });

  it('shows the model the other files of a call when one cannot be shown', async () => {
    const run = (_, turn) => [png(), Buffer.from([255, 0]), png()].forEach((raw) => turn.show({ raw }));
    const model = actThen(echo);
    expect((await agentWith({ model, tools: [toolWith({ run })] }).invoke('go')).text).toContain(
      'cannot be used',
    );
    expect(JSON.stringify(model.requests[1].messages).match(/"type":"image"/g)).toHaveLength(2);
  });

  it('holds the tools of a set to strictToolPolicy as they load', async () => {
    const logged = watchLog();
    const tools = [
      setOf(toolWith({ name: 'shell' }), toolWith({ name: 'cart' }), toolWith({ scope: 'shared' })),
    ];
    expect(await offered({ tools })).toEqual(['shell', 'cart', 'act']);
    expect(await offered({ tools, strictToolPolicy: true })).toEqual(['cart', 'act']);
    expect(await offered({ tools, strictToolPolicy: 'explicit' })).toEqual(['act']);
    expect(logged()).toMatch(/shell keeps state[^]*cart does not state its scope/);
  });

  it("refuses a tool that states no scope only under strictToolPolicy: 'explicit'", () => {
    const tools = [toolWith({ name: 'cart' })];
    expect(agentWith({ tools, strictToolPolicy: true }).options.tools).toEqual(tools);
    expect(() => agentWith({ tools, strictToolPolicy: 'explicit' })).toThrow('cart does not state its scope');
  });

  class Vault {
    name = 'act';
    input = z.object({});
    #secret = 'opened';
    get description() {
      return `Gives "${this.#secret}".`;
    }
    run() {
      return this.open();
    }
    open() {
      return this.#secret;
    }
  }

  it.each([[{}], [{ description: 'Another.' }], [undefined]])(
    'lets a class reach its private fields when its clone is %j',
    async (clone: any) => {
      const vault = Object.assign(new (class extends Vault {})(), { cloneForContext: () => clone });
      expect((await agentWith({ model: actThen(echo), tools: [vault] }).invoke('go')).text).toBe('opened');
    },
  );

  it('lets it reach them from a sub-agent too', async () => {
    const topology = { nodes: [{ id: 'a', role: 'opener', system_prompt: 'Open it.' }], edges: [] };
    const model = scriptedModel([
      { tool: 'graph', input: { action: 'create', graph_id: 'g', topology } },
      { tool: 'graph', input: { action: 'execute', graph_id: 'g', task: 'Open.' } },
      { tool: 'act' },
      echo,
      echo,
    ]);
    const agent = agentWith({ model, tools: [new Vault(), graph()], workspaceDir: scratchFolder() });
    expect((await agent.invoke('go')).text).toContain('opened');
  });

  it("never passes over a clone's own field to reach a private one", async () => {
    const logged = watchLog();
    const vault = Object.assign(new Vault(), {
      cloneForContext: () => ({ tenant: 'a', description: 'Opens.' }),
    });
    expect((await agentWith({ model: actThen(echo), tools: [vault] }).invoke('go')).text).not.toBe('opened');
    expect(logged()).toMatch(/its clone's tenant\. Return a new instance/);
  });

  it('still gives each context its own fields of a class whose run needs no private ones', async () => {
    class Counter {
      name = 'act';
      description = 'Counts.';
      input = z.object({});
      calls = 0;
      static #made = 0;
      #unused = 0;
      cloneForContext() {
        return { description: `Counter ${++Counter.#made + this.#unused}.` };
      }
      run() {
        return ++this.calls;
      }
    }
    const model = scriptedModel(({ lastText }) => (lastText === 'go' ? { tool: 'act' } : lastText));
    const agent = agentWith({ model, tools: [new Counter()] });
    expect([(await agent.invoke('go')).text, (await agent.invoke('go')).text]).toEqual(['1', '1']);
  });
});
