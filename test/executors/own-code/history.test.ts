import type { ModelMessage } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { memorySessionStore } from '../../../lambda/stores/memory/memory-session-store.ts';
import { png } from '../../models/attachments/sample-files.ts';
import { listen } from '../../rig/loopback.ts';
import { agentWith, toolWith } from '../../support/agents.ts';
import { answerOf, taskOf, waitingServer } from '../../turn/steps/harness.ts';

const inWords = (block): string =>
  block.text ?? (block.type === 'tool-result' ? `=${block.content.map(inWords).join()}` : `<${block.name}>`);
const lines = (messages: ModelMessage[]) =>
  messages.map(({ role, content }) => `${role}: ${content.map(inWords).join(' | ')}`);

/** An agent that answers `history` with its history, and anything else with `work`. */
function recalling(work, options = {}) {
  const execute = async (turn) =>
    turn.text === 'history' ? JSON.stringify(lines(await turn.history())) : work(turn);
  const agent = agentWith({ execute, ...options });
  const say = (content, more = {}) => agent.invoke(content, { contextId: 'one', ...more });
  return { execute, say, history: async () => JSON.parse((await say('history')).text) };
}

describe('turn.history', () => {
  it('is empty at first, and then has the messages, tool calls and answers, though nothing had read it', async () => {
    expect(await recalling(() => {}).history()).toEqual([]);
    const { say, history } = recalling(
      async (turn) => {
        if (turn.text === 'data') return [{ data: { total: 3 } }];
        turn.write('Looking.');
        await turn.callTool('act', {});
        turn.write(' Found.');
      },
      { tools: [toolWith({})] },
    );
    await say([{ text: 'find' }, { raw: png(), filename: 'a.png' }]);
    await say('data');
    expect(await history()).toEqual([
      'user: find\n[File "a.png"]',
      'assistant: Looking. | <act>',
      'user: =acted',
      'assistant: Found.',
      'user: data',
      'assistant: {"total":3}',
    ]);
  });

  it('leaves out its own exchange after turn.ask, and has it after askForInput', async () => {
    const seen: string[][] = [];
    const { say, history } = recalling(async (turn) => {
      seen.push(lines(await turn.history()));
      if (turn.resumed) return 'Booked.';
      await turn.ask('day', 'Which day?');
      return turn.askForInput('Which hour?');
    });
    const { taskId } = await say('book');
    await say('Monday', { taskId });
    await say('noon', { taskId });
    const asked = ['user: book', 'assistant: Which day?', 'user: Monday', 'assistant: Which hour?'];
    expect(seen).toEqual([[], [], asked]);
    expect(await history()).toEqual([...asked, 'user: noon', 'assistant: Booked.']);
  });

  it('never holds the answer to a request for credentials, and nor does modelContent', async () => {
    const { say, history } = recalling(async (turn) => {
      if (!turn.resumed) turn.askForCredentials('Sign in.');
      await turn.ask('sure', 'Sure?');
      return (await turn.modelContent()).map(inWords).join();
    });
    const { taskId } = await say('open');
    await say('hunter2', { taskId });
    expect((await say('yes', { taskId })).text).toContain('has answered the request for credentials');
    expect((await history()).join()).not.toContain('hunter2');
  });

  it('leaves out a failed turn, unless it called a tool', async () => {
    const { say, history } = recalling(
      async (turn) => {
        if (turn.text === 'pay') await turn.callTool('act', {});
        turn.fail('No.');
      },
      { tools: [toolWith({})] },
    );
    await say('hello');
    await say('pay');
    expect(await history()).toEqual([
      'user: pay',
      'assistant: <act>',
      'user: =acted',
      'assistant: [This request ended as failed.]',
    ]);
  });

  it('marks a turn that waits, and puts it last once it has gone on', async () => {
    const { execute } = recalling(async (turn) => {
      for (const name of turn.text === 'wait' ? 'ab' : '') await turn.sleep(name, { seconds: 60 });
      return `did ${turn.text}`;
    });
    const server = waitingServer({ execute });
    const context = { contextId: 'one' };
    await server.play(async () => {
      await server.start('wait', context);
      expect(JSON.parse(answerOf(await server.send('history', context)))).toEqual([
        'user: wait',
        expect.stringContaining('is waiting'),
      ]);
      await server.time.sleep(200_000);
      const later = JSON.parse(answerOf(await server.send('history', context)));
      expect([later.length, ...later.slice(-2)]).toEqual([4, 'user: wait', 'assistant: did wait']);
    });
  });

  it('keeps little for code that never reads it, and all once it has', async () => {
    const { say, history } = recalling(() => 'Noted.');
    const chat = async () => {
      for (let index = 0; index < 10; index++) await say('x'.repeat(10_000));
    };
    await chat();
    expect(await history()).toHaveLength(6);
    await chat();
    expect(await history()).toHaveLength(6 + 2 + 20);
  });

  it('passes between the model loop and execute, in both directions, and gives a tool the earlier turns', async () => {
    const sessionStore = memorySessionStore();
    const recall = toolWith({ name: 'recall', run: async (_, turn) => lines(await turn.history()).length });
    const model = scriptedModel([
      { reasoning: 'Hm.', text: 'x'.repeat(50_000) },
      { tool: 'recall' },
      ({ lastText }) => lastText,
    ]);
    const loop = agentWith({ model, sessionStore, tools: [recall] });
    await loop.invoke('first', { contextId: 'one' });
    const { say, history } = recalling(() => 'Closed today.', { sessionStore });
    await say('second');
    expect((await history()).map((line) => line.slice(0, 14))).toEqual([
      'user: first',
      'assistant: xxx',
      'user: second',
      'assistant: Clo',
    ]);
    expect((await loop.invoke('third', { contextId: 'one' })).text).toBe('6');
  });

  it('stores a plainer form with keep', async () => {
    const { say, history } = recalling(
      async (turn) => {
        if (turn.text === 'clean') await turn.history({ without: ['images', 'tools'], keep: true });
        else await Promise.all([turn.modelContent(), turn.callTool('act', {})]);
        return 'Done.';
      },
      { tools: [toolWith({ run: () => 'poison' })] },
    );
    await say([{ raw: png(), filename: 'a.png' }]);
    await say('clean');
    const kept = (await history()).join('\n');
    expect(kept).toMatch(/"a.png" is left out[^]*Called act[^]*user: clean/);
    expect(kept).not.toContain('poison');
  });

  it('gives fewer turns with maxTokens', async () => {
    const { say } = recalling(async (turn) => String((await turn.history({ maxTokens: 400 })).length));
    for (let index = 0; index < 3; index++) await say('x'.repeat(1000));
    expect((await say('now')).text).toBe('2');
  });
});

describe('turn.modelContent', () => {
  it('fetches a file once, though the code runs again', async () => {
    const served = vi.fn((_, response) => void response.end(png()));
    const files = await listen(served);
    onTestFinished(() => files.close());
    const execute = async (turn) => {
      const content = await turn.modelContent();
      await turn.ask('sure', 'Sure?');
      return content.map(({ type }) => type).join();
    };
    const task = taskOf(execute, { outbound: { allowLoopback: true } });
    await task.send([{ text: 'Look.' }, { url: `${files.url}/a.png` }]);
    expect((await task.send('yes')).text).toBe('text,text,image');
    expect(served).toHaveBeenCalledOnce();
  });

  it("keeps the request's notes after a pause, and a tool's credentials to itself", async () => {
    const run = async (_, turn) => {
      if (!turn.resumed) turn.askForCredentials('Sign in.');
      await turn.ask('sure', 'Sure?');
      return (await turn.modelContent()).map(inWords).join();
    };
    const execute = async (turn) =>
      `${(await turn.modelContent()).map(inWords).join()} ${(await turn.callTool('act', {})).text}`;
    const agent = agentWith({ execute, tools: [toolWith({ run })] });
    const { taskId } = await agent.invoke('go', { acceptedOutputModes: ['text/csv'] });
    await agent.invoke('hunter2', { taskId });
    expect((await agent.invoke('yes', { taskId })).text).toMatch(
      /^go,.*text\/csv\] \[The caller has answered/,
    );
  });

  it('gives a large table as whole rows of a preview, where a tool can read it', async () => {
    const execute = async (turn) => (await turn.modelContent()).map(inWords).join();
    const agent = agentWith({ execute, tools: [toolWith({ readsAttachments: true })] });
    const csv = await agent.invoke([
      { raw: Buffer.from('A-1001,123456789\n'.repeat(10_000)), filename: 'orders.csv' },
    ]);
    expect(csv.text).toMatch(/saved at \S*orders\.csv[^\n]*(\nA-1001,123456789){100,}$/);
    const rows = [{ data: Array.from({ length: 10_000 }, (_, id) => ({ id, total: 7 })) }];
    const { text } = await agent.invoke(rows);
    expect([text.length < 2500, /saved at \S*data\.json/.test(text)]).toEqual([true, true]);
    expect((await agentWith({ execute }).invoke(rows)).text).toBe(JSON.stringify(rows[0]!.data));
  });
});
