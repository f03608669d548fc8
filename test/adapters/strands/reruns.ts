// A rerun may find other hooks, rules and tools than the first run did. What has happened must hold all the same.
import { mkdtempSync, rmSync } from 'node:fs';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  AfterModelCallEvent,
  AfterToolCallEvent,
  Agent,
  BeforeInvocationEvent,
  BeforeToolCallEvent,
  BeforeToolsEvent,
  ExecuteToolStage,
  TextBlock,
  type ToolContext,
  ToolResultBlock,
} from '@strands-agents/sdk';
import { HumanInTheLoop } from '@strands-agents/sdk/vended-interventions/hitl';
import { serve } from 'a2a-cdk/runtime';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { settled } from '../../e2e/support/conversation.ts';
import { answerOf, Caller } from '../../rig/caller.ts';
import { watchLog } from '../../support/agents.ts';
import type { ChatScript } from '../support/openai-server.ts';
import { calls, replies, resultsIn } from '../support/scripts.ts';
import { modelAt } from '../support/strands.ts';
import { confirm, DONE, paying, REFUNDS, setUp, strandsTool, together } from './set-up.ts';

type Prepare = (agent: Agent) => unknown;

const THEN_PAUSES = replies(calls('refund'), calls('confirm'), DONE);
const refunds = ({ message }: BeforeToolsEvent) => JSON.stringify(message).includes('"refund"');
const told = (toolUseId: string, status: 'error' | 'success', text: string) => ({
  result: new ToolResultBlock({ toolUseId, status, content: [new TextBlock(text)] }),
});

/** Sends `go` to an agent with one set of hooks, and the answers to one with another. */
async function across(
  script: ChatScript,
  before: Prepare,
  after: Prepare,
  answers: string[],
  pay = paying(),
) {
  let current = before;
  const config = { tools: [...pay.tools, confirm] };
  const { task, last } = await setUp(script, config, { prepare: (agent) => current(agent) });
  let result = await task.send('go');
  current = after;
  for (const answer of answers) result = await task.send(answer);
  expect(result.text).toBe('Done.');
  return { results: resultsIn(last()), runs: pay.pay.mock.calls.length };
}
const nothing: Prepare = () => {};

// First, since the adapter wraps Strands' Model once for a process.
it("a model call that a hook makes before the process's first invocation is saved", async () => {
  const screen = () => new Agent({ model: modelAt(url, 'small'), printer: false }).invoke('Safe?');
  const prepare: Prepare = (agent) => agent.addHook(BeforeInvocationEvent, () => screen().then(() => {}));
  const { task, url, requests } = await setUp(
    (request, more) => (request.model === 'small' ? DONE : THEN_PAUSES(request, more)),
    { tools: [...paying().tools, confirm] },
    { prepare },
  );
  for (const text of ['go', 'yes']) await task.send(text);
  expect(requests.filter(({ model }) => model === 'small')).toHaveLength(1);
});

describe('a question whose asker is gone after the pause', () => {
  const question = { name: 'sure' };
  const askers: Record<string, Prepare> = {
    'a hook on the call': (agent) => agent.addHook(BeforeToolCallEvent, (event) => event.interrupt(question)),
    'a hook on the batch': (agent) => agent.addHook(BeforeToolsEvent, (event) => event.interrupt(question)),
    'middleware on the call': (agent) =>
      agent.addMiddleware(ExecuteToolStage, (context, next) => (context.interrupt(question), next(context))),
  };

  it.each(Object.keys(askers))('from %s runs the call only on a yes', async (name) => {
    expect(await across(REFUNDS, askers[name]!, nothing, ['no'])).toEqual({
      results: [expect.stringContaining('did not approve')],
      runs: 0,
    });
    expect(await across(REFUNDS, askers[name]!, nothing, ['yes'])).toEqual({ results: ['paid A1'], runs: 1 });
  });

  it('holds when a call beside it makes the tool trusted', async () => {
    const { pay, tools } = paying();
    const { task } = await setUp(replies(together(['refund', 'A1'], ['refund', 'A2']), DONE), () => ({
      tools,
      interventions: [new HumanInTheLoop({ enableTrust: true })],
    }));
    for (const text of ['go', 'trust']) await task.send(text);
    expect((await task.send('no')).text).toBe('Done.');
    expect(pay.mock.calls.map(([, order]) => order)).toEqual(['A1']);
  });

  it('lends its yes to no later batch', async () => {
    const asksAbout =
      (order: string): Prepare =>
      (agent) =>
        agent.addHook(BeforeToolsEvent, (event) => {
          if (JSON.stringify(event.message).includes(`"${order}"`))
            event.cancel = event.interrupt(question) !== 'yes';
        });
    const script = replies(calls('refund', 'A1'), calls('refund', 'A2'), DONE);
    expect((await across(script, asksAbout('A1'), asksAbout('A2'), ['yes', 'no'])).runs).toBe(1);
  });
});

describe('what stops a call before its tool', () => {
  const around =
    (instead: (id: string) => ReturnType<typeof told>): Prepare =>
    (agent) =>
      agent.addMiddleware(ExecuteToolStage, async function* (context, next) {
        const { name, toolUseId } = context.toolUse;
        return name === 'refund' ? instead(toolUseId) : yield* next(context);
      });
  const stoppers: Record<string, Prepare> = {
    'a hook on the call': (agent) =>
      agent.addHook(BeforeToolCallEvent, (event) => {
        if (event.toolUse.name === 'refund') event.cancel = 'Closed.';
      }),
    'a hook on the batch': (agent) =>
      agent.addHook(BeforeToolsEvent, (event) => void (event.cancel = refunds(event) && 'Closed.')),
    'a missing tool': (agent) => agent.toolRegistry.remove('refund'),
    'middleware that refuses': around((id) => told(id, 'error', 'Closed.')),
    'middleware that answers': around((id) => told(id, 'success', 'Closed.')),
    'middleware that throws': around(() => {
      throw new Error('Closed.');
    }),
    'a hook that picks another tool': (agent) =>
      agent.addHook(BeforeToolCallEvent, (event) => {
        if (event.toolUse.name === 'refund') event.selectedTool = strandsTool('other', () => 'Closed.');
      }),
  };

  describe.each(Object.keys(stoppers))('%s', (name) => {
    it('holds when it is gone', async () => {
      expect(await across(THEN_PAUSES, stoppers[name]!, nothing, ['yes'])).toEqual({
        results: [expect.stringMatching(/Closed|not found/), 'yes'],
        runs: 0,
      });
    });

    it('undoes no finished call when it is new', async () => {
      expect(await across(THEN_PAUSES, nothing, stoppers[name]!, ['yes'])).toEqual({
        results: [expect.stringMatching(/^paid A1|^The call ran/), 'yes'],
        runs: 1,
      });
    });
  });

  it.each(['before', 'during', 'after'] as const)('outlasts a crash %s its saving', async (moment) => {
    const logged = watchLog();
    const { pay, tools } = paying();
    const script = replies(together(['refund', 'private-1'], ['lookup', 'A2'], ['refund', 'A3']), DONE);
    const { task, last } = await setUp(script, () => ({
      tools: [...tools, strandsTool('lookup', () => 'found')],
      interventions: [new HumanInTheLoop({ allowedTools: ['lookup'] })],
    }));
    for (const text of ['go', 'no']) await task.send(text);
    task.crashAt('refund', moment);
    expect((await task.send('no')).text).toBe('Done.');
    const declined = expect.stringContaining('CONFIRMATION_FAILED');
    expect([resultsIn(last()), pay.mock.calls.length]).toEqual([[declined, 'found', declined], 0]);
    expect(logged()).not.toContain('private-1');
  });

  it('leaves a finished call as it is, whatever the caller answers to a new question about it', async () => {
    const asks: Prepare = (agent) =>
      agent.addHook(BeforeToolCallEvent, (event) => {
        if (event.toolUse.name === 'refund') event.cancel = event.interrupt({ name: 'sure' }) !== 'yes';
      });
    expect(await across(THEN_PAUSES, nothing, asks, ['lost', 'no', 'yes'])).toEqual({
      results: ['paid A1', 'yes'],
      runs: 1,
    });
  });

  it('is told to later turns', async () => {
    const prepare = stoppers['a hook on the call'];
    const { agent, requests } = await setUp(REFUNDS, { tools: paying().tools }, { prepare });
    const { contextId, toolCalls } = await agent.invoke('go');
    await agent.invoke('go', { contextId });
    expect(toolCalls).toMatchObject([{ name: 'refund', outcome: 'not-run' }]);
    expect(resultsIn(requests[2]!)).toEqual(['[ERROR] Closed.']);
  });
});

// A rerun has the message of a tool's error, and not its class.
describe.each<[string, (when: (error?: Error) => boolean) => Prepare]>([
  [
    'a hook',
    (when) => (agent) => agent.addHook(AfterToolCallEvent, (event) => void (event.retry = when(event.error))),
  ],
  [
    'middleware',
    (when) => (agent) =>
      agent.addMiddleware(ExecuteToolStage, async function* (context, next) {
        const first = yield* next(context);
        return when(first.result.error) ? yield* next(context) : first;
      }),
  ],
])('%s that retries by the class of an error', (_, retrying) => {
  const run = (when: (error?: Error) => boolean) => {
    const flaky = paying();
    flaky.pay.mockRejectedValueOnce(new RangeError('busy'));
    return across(THEN_PAUSES, retrying(when), retrying(when), ['yes'], flaky);
  };

  it('keeps the success of a retry', async () => {
    expect(await run((error) => error instanceof RangeError)).toEqual({
      results: ['paid A1', 'yes'],
      runs: 2,
    });
  });

  it('takes no pause for a failure, nor repeats a call that ended beside one', async () => {
    const { pay, tools } = paying();
    pay.mockImplementationOnce(() => new Promise((resolve) => setImmediate(resolve, 'paid')) as never);
    const script = replies(together(['confirm', 'A1'], ['refund', 'A2']), DONE);
    const { task, last } = await setUp(
      script,
      { tools: [...tools, confirm] },
      { prepare: retrying(Boolean) },
    );
    await task.send('go');
    expect((await task.send('yes')).toolCalls?.map(({ outcome }) => outcome)).toEqual(['succeeded']);
    expect([resultsIn(last()), pay.mock.calls.length]).toEqual([['yes', 'paid'], 1]);
  });

  it('adds no retry on a rerun', async () => {
    expect(await run((error) => Boolean(error) && !(error instanceof RangeError))).toEqual({
      results: [expect.stringContaining('busy'), 'yes'],
      runs: 1,
    });
  });
});

it('a reply that a hook discarded stays discarded, with its calls', async () => {
  const list = [calls('refund'), calls('confirm'), DONE];
  const discards: Prepare = (agent) =>
    agent.addHook(AfterModelCallEvent, (event) => void (event.retry = event.attemptCount === 1));
  expect(await across(() => list.shift()!, discards, nothing, ['yes'])).toEqual({
    results: ['yes'],
    runs: 0,
  });
});

it.each([
  ['the agent', false],
  ['an agent as a tool', true],
])('a graceful stop inside a tool of %s repeats nothing', async (_, isNested) => {
  const started = Promise.withResolvers<void>();
  const hang = vi.fn(async ({ cancelSignal }: ToolContext) => {
    started.resolve();
    await once(cancelSignal, 'abort');
    throw new Error('Aborted.');
  });
  const { pay, tools } = paying();
  tools.push(strandsTool('hang', hang));
  const work = replies(calls('refund'), calls('hang'), DONE);
  const outer = replies({ toolCalls: [{ name: 'clerk', input: { input: 'go' } }] }, DONE);
  const { agent, requests } = await setUp(
    (request, more) => (isNested && request.model !== 'inner' ? outer : work)(request, more),
    (url) => ({
      tools: isNested ? [new Agent({ name: 'clerk', model: modelAt(url, 'inner'), tools })] : tools,
    }),
  );
  const dataDir = mkdtempSync(join(tmpdir(), 'a2a-strands-'));
  const start = () => serve(agent, { port: 0, dataDir, handleSignals: false });
  let server = await start();
  onTestFinished(() => server.close().then(() => rmSync(dataDir, { recursive: true })));
  const { id } = await new Caller(server.url).submit('go');
  await started.promise;
  await server.close({ graceMs: 50 });
  server = await start();
  expect(answerOf(await settled(new Caller(server.url), id))).toBe('Done.');
  expect([pay.mock.calls.length, hang.mock.calls.length, requests.length]).toEqual([1, 1, isNested ? 5 : 3]);
  expect(requests.map(resultsIn)).toContainEqual(['paid A1', expect.stringContaining('outcome is unknown')]);
});
