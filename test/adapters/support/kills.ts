// An adapter's agent in a process of its own, which is killed with turns at each point that matters.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { globSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { type Probe, startProbe } from '../../e2e/support/probe.ts';
import { answerOf, Caller, stateOf, streamedAnswer } from '../../rig/caller.ts';
import { type ChatScript, type OpenAiServer, openAiServer } from './openai-server.ts';
import { calls, replies, resultsIn, wordsIn } from './scripts.ts';

export function describeKills(framework: string): void {
  describe(`${framework}, after kill -9 and a restart`, () => {
    const dataDir = mkdtempSync(join(tmpdir(), 'a2a-adapter-'));
    const caller = new Caller('');
    const tasks: Record<string, any> = {};
    let [child, probe, model] = [] as unknown as [ChildProcess, Probe, OpenAiServer];
    let stalls = true;

    const stalled: ChatScript = (_, { signal }) => ({
      text: (async function* () {
        yield 'All ';
        if (stalls) await once(signal, 'abort');
        yield 'done.';
      })(),
    });
    const done = { text: 'All done.' };
    const both = { toolCalls: ['first', 'second'].map((order) => ({ name: 'refund', input: { order } })) };
    const scripts: Record<string, ChatScript> = {
      writing: replies(calls('refund', 'writing', 'Refunding.'), stalled),
      inside: replies(calls('refund', 'inside', 'Refunding.'), done),
      idempotent: replies(calls('lookup', 'idempotent'), done),
      paused: replies(calls('guarded', 'paused'), done),
      approved: replies(calls('guarded', 'approved'), done),
      parallel: replies(both, done),
    };
    const caseOf = (request) => /case-(\w+)/.exec(wordsIn(request))?.[1];
    const requestsOf = (name: string) => model.requests.filter((request) => caseOf(request) === name);

    const sessions = () =>
      globSync('**/session.json', { cwd: dataDir }).map((file) => readFileSync(join(dataDir, file), 'utf8'));

    async function start(): Promise<void> {
      const program = join(import.meta.dirname, 'killed-server.ts');
      child = spawn(
        process.execPath,
        ['--import', 'tsx', program, framework, dataDir, model.url, probe.url],
        {
          env: { ...process.env, A2A_LEASE_SECONDS: '3' },
          stdio: ['ignore', 'pipe', 'inherit'],
        },
      );
      const exited = once(child, 'exit').then(([code]) => [`The server exited with ${code}`]);
      [caller.url] = await Promise.race([once(createInterface({ input: child.stdout! }), 'line'), exited]);
      expect(caller.url).toMatch(/^http:/);
    }

    async function kill(): Promise<void> {
      if (child.kill('SIGKILL')) await once(child, 'exit');
    }

    async function ended(name: string) {
      await expect
        .poll(async () => stateOf(await caller.get(tasks[name].id)))
        .not.toMatch(/WORKING|SUBMITTED/);
      const task = await caller.get(tasks[name].id);
      expect(stateOf(task)).toBe('COMPLETED');
      return task;
    }

    let replayed: ReturnType<Caller['subscribe']>;
    beforeAll(async () => {
      probe = await startProbe();
      model = await openAiServer(
        (request, more) => scripts[caseOf(request)!]?.(request, more) ?? { text: 'Noted.' },
      );
      await start();
      for (const name of Object.keys(scripts))
        tasks[name] = await caller[/paused|approved/.test(name) ? 'send' : 'submit'](`case-${name}, go`);
      await caller.submit('yes', { taskId: tasks.approved.id });
      (await probe.started('writing')).finish('paid');
      (await probe.started('first')).finish('paid first');
      await vi.waitUntil(() => sessions().some((text) => text.includes('paid first')), 30_000);
      for (const label of ['inside', 'idempotent', 'approved', 'second']) await probe.started(label);
      await vi.waitUntil(async () => answerOf(await caller.get(tasks.writing.id)).includes('All '), 30_000);
      await kill();
      stalls = false;
      await start();
      replayed = caller.subscribe(tasks.writing.id);
    });

    afterAll(async () => {
      await kill();
      await Promise.all([probe.close(), model.close()]);
      rmSync(dataDir, { recursive: true, force: true });
    });

    it('repeats only the model call that was cut short, and doubles no text', async () => {
      const task = await ended('writing');
      await replayed.ended;
      expect([answerOf(task), streamedAnswer(replayed.events)]).toEqual(
        Array(2).fill('Refunding.\n\nAll done.'),
      );
      expect([probe.runsOf('writing').length, requestsOf('writing').length]).toEqual([1, 3]);
      expect(JSON.stringify(task.metadata)).toContain('"inputTokens":20');
    });

    it.each(['inside', 'approved'])(
      'does not restart a tool that was cut short (%s), and tells the model',
      async (name) => {
        expect(answerOf(await ended(name))).toMatch(/^(Refunding\.\n\n)?All done\.$/);
        expect([probe.runsOf(name).length, requestsOf(name).length]).toEqual([1, 2]);
        expect(resultsIn(requestsOf(name)[1]!)).toEqual([expect.stringContaining('outcome is unknown')]);
      },
    );

    it('restarts an idempotent one', async () => {
      (await probe.started('idempotent', 2)).finish('found');
      await ended('idempotent');
      expect(requestsOf('idempotent').map(resultsIn)).toEqual([[], ['found']]);
    });

    it('keeps the result of a call beside the one that was cut short', async () => {
      await ended('parallel');
      expect(['first', 'second'].map((label) => probe.runsOf(label).length)).toEqual([1, 1]);
      expect(resultsIn(requestsOf('parallel')[1]!)).toEqual([
        'paid first',
        expect.stringContaining('outcome is unknown'),
      ]);
    });

    it('takes the answer to a pause of the killed process', async () => {
      expect(stateOf(tasks.paused)).toBe('INPUT_REQUIRED');
      await caller.submit('yes', { taskId: tasks.paused.id });
      (await probe.started('paused')).finish('paid');
      await ended('paused');
      expect(requestsOf('paused').map(resultsIn)).toEqual([[], ['paid']]);
    });

    it('has each message once in the history', async () => {
      await caller.send('thanks', { contextId: tasks.writing.contextId });
      expect(wordsIn(requestsOf('writing').at(-1)!).match(/case-writing|paid|All done|thanks/g)).toEqual([
        'case-writing',
        'paid',
        'All done',
        'thanks',
      ]);
    });

    it('stops a tool on CancelTask', async () => {
      scripts.canceled = replies(calls('refund', 'canceled'), done);
      const { id } = await caller.submit('case-canceled, go');
      const run = await probe.started('canceled');
      expect(stateOf(await caller.cancel(id))).toBe('CANCELED');
      await run.hungUp;
      await vi.waitUntil(async () => stateOf(await caller.get(id)) === 'CANCELED');
      expect(requestsOf('canceled')).toHaveLength(1);
    });

    it('holds a conversation of 300 turns within its limit', async () => {
      const before = model.requests.length;
      for (let index = 0; index < 300; index++)
        expect(answerOf(await caller.send(`turn-${index} ${'x'.repeat(500)}`, { contextId: 'long' }))).toBe(
          'Noted.',
        );
      const requests = model.requests.slice(before);
      expect(requests).toHaveLength(300);
      expect(wordsIn(requests.at(-1)!)).toContain('turn-290');
      expect(Math.max(...requests.map((request) => JSON.stringify(request).length))).toBeLessThan(25_000);
    });
  });
}
