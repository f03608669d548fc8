import { ModelError } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it } from 'vitest';
import assistant from '../../agents/assistant.ts';
import { agentWith, watchLog } from '../support/agents.ts';
import { stateOf, waitingServer } from '../turn/steps/harness.ts';

const SETTINGS = { history: { summarize: true }, limits: { historyTokens: 1000 } };
const factsIn = (value: unknown) => JSON.stringify(value).match(/fact-\d+/g) ?? [];
const upTo = (count: number) => Array.from({ length: count }, (_, index) => `fact-${index}`);
const message = (index: number) => `fact-${index} ${'x'.repeat(600)}`;
const isSummary = ({ systemPrompt }) => Boolean(systemPrompt?.includes('one summary'));

/** Its summaries keep every fact that they are given, so a fact that is lost or doubled was so before. */
function faithfulModel(trouble: (request) => Error | undefined = () => undefined) {
  return scriptedModel(
    (request) =>
      trouble(request) ??
      (isSummary(request)
        ? { text: factsIn(request.messages).join(' '), usage: { inputTokens: 1000, outputTokens: 100 } }
        : 'Noted.'),
  );
}

async function chat(agent, count: number) {
  const results: any[] = [];
  for (let index = 0; index < count; index++)
    results.push(await agent.invoke(message(index), { contextId: 'one' }));
  return results;
}

describe('history.summarize', () => {
  it('keeps each old turn once, in few calls that count toward usage and reach no caller', async () => {
    const model = faithfulModel();
    const results = await chat(
      agentWith({ model, ...SETTINGS, history: { summarize: true, instructions: 'Keep SKUs.' } }),
      40,
    );
    const summaries = model.requests.filter(isSummary);
    expect(factsIn(model.requests.at(-1)!.messages)).toEqual(upTo(40));
    expect(JSON.stringify(model.requests.at(-1)!.messages).length).toBeLessThan(6000);
    expect(summaries.length).toBeLessThan(15);
    expect(summaries[0]).toMatchObject({ tools: [], systemPrompt: expect.stringContaining('Keep SKUs.') });
    expect(results.filter(({ usage }) => usage.inputTokens === 1010)).toHaveLength(summaries.length);
    expect(new Set(results.map(({ text }) => text))).toEqual(new Set(['Noted.']));
  });

  it('is off unless asked for, and on in the default agent', async () => {
    const model = faithfulModel();
    await chat(agentWith({ model, limits: SETTINGS.limits }), 10);
    expect(model.requests).toHaveLength(10);
    expect(assistant.options.history).toEqual({ summarize: true });
  });

  it('lets turns go on while the summary fails, and catches up', async () => {
    const logged = watchLog();
    let failures = 3;
    const model = faithfulModel((request) =>
      isSummary(request) && failures-- > 0 ? new ModelError('throttled', 'Busy.') : undefined,
    );
    const results = await chat(agentWith({ model, ...SETTINGS }), 14);
    expect(results.every(({ state }) => state === 'completed')).toBe(true);
    expect(factsIn(model.requests.at(-1)!.messages)).toEqual(upTo(14));
    expect(logged()).toContain('could not be summarized');
  });

  it("also keeps what a model's small window pushed out", async () => {
    const model = faithfulModel(({ messages }) =>
      JSON.stringify(messages).length > 3000 ? new ModelError('too-long', 'Too long.') : undefined,
    );
    const agent = agentWith({ model, history: SETTINGS.history });
    await chat(agent, 20);
    await agent.invoke('And now?', { contextId: 'one' });
    expect(factsIn(model.requests.at(-1)!.messages)).toEqual(upTo(20));
  });

  it.each([
    ['refuses', new ModelError('invalid-content', 'No.')],
    ['filters', { text: 'No.', stopReason: 'filtered' as const }],
  ])('drops a summary that the model %s', async (_, refusal) => {
    const model = scriptedModel((request) => {
      if (isSummary(request)) return 'poison';
      return JSON.stringify(request.messages).includes('poison') ? refusal : 'Noted.';
    });
    const results = await chat(agentWith({ model, ...SETTINGS }), 8);
    expect(model.requests.some(isSummary)).toBe(true);
    expect(new Set(results.map(({ text }) => text))).toEqual(new Set(['Noted.']));
  });

  it('lets no one long message push out the turns before it', async () => {
    const model = faithfulModel();
    const agent = agentWith({ model, ...SETTINGS });
    await chat(agent, 2);
    for (const text of ['y'.repeat(20_000), 'And now?']) await agent.invoke(text, { contextId: 'one' });
    expect(factsIn(model.requests.at(-1)!.messages)).toEqual(upTo(2));
  });

  it('gives execute the summary as the start of its history', async () => {
    const execute = async (turn) => String(factsIn(await turn.history()).length);
    const results = await chat(agentWith({ execute, model: faithfulModel(), ...SETTINGS }), 20);
    expect(results.map(({ text }) => Number(text))).toEqual(upTo(20).map((_, index) => index));
    expect(results.some(({ usage }) => usage?.inputTokens === 1000)).toBe(true);
  });

  it.each(['before', 'after'])(
    'loses and doubles nothing when a runner stops %s the summary is saved',
    async (moment) => {
      const model = faithfulModel();
      const server = waitingServer({ model, ...SETTINGS });
      const { sessions } = server.stores;
      const write = sessions.write.bind(sessions);
      let hasStopped = false;
      sessions.write = async (...given) => {
        if (hasStopped || !model.requests.some(isSummary)) return write(...given);
        hasStopped = true;
        if (moment === 'after') await write(...given);
        throw new Error('The connection broke.');
      };
      let tokens = 0;
      await server.play(async () => {
        for (let index = 0; index < 7; index++) {
          const id = await server.start(message(index), { contextId: 'one' });
          await server.time.sleep(120_000);
          const task = await server.get(id);
          expect(stateOf(task)).toBe('COMPLETED');
          tokens += Number(/"inputTokens":(\d+)/.exec(JSON.stringify(task.metadata))![1]);
        }
      });
      expect(factsIn(model.requests.at(-1)!.messages)).toEqual(upTo(7));
      expect([model.requests.filter(isSummary).length, tokens]).toEqual([moment === 'after' ? 1 : 2, 1070]);
    },
  );
});
