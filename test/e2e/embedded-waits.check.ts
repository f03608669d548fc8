import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { Caller, stateOf } from '../rig/caller.ts';
import { outcomesOf, planOf, postTo } from './support/plans.ts';
import { startProbe } from './support/probe.ts';
import type { Move } from './support/steps-agent.ts';

const probe = await startProbe();
const dataDir = mkdtempSync(join(tmpdir(), 'a2a-waits-'));
const caller = new Caller('http://127.0.0.1:0/');
let child: ChildProcess;

/** On the same port each time, since a callback's address names it. */
async function start(): Promise<void> {
  const program = join(import.meta.dirname, 'support/steps-server.ts');
  child = spawn(process.execPath, ['--import', 'tsx', program, dataDir, new URL(caller.url).port], {
    env: { ...process.env, PROBE_URL: probe.url, A2A_LEASE_SECONDS: '2' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit').then(([code]) => [`The server exited with ${code}`]);
  const [line] = await Promise.race([once(createInterface({ input: child.stdout! }), 'line'), exited]);
  expect(line).toMatch(/^http:/);
  caller.url = line;
}

async function kill(): Promise<void> {
  if (child.kill('SIGKILL')) await once(child, 'exit');
}

/** Sends a plan, and resolves once its turn waits, which is when another can run in its context. */
async function startWaiting(wait: Move) {
  const plan = planOf(probe, { step: 'before' }, wait, { step: 'after' });
  const { id, contextId } = await caller.submit(plan.parts);
  const { startedAt } = await plan.finish('before');
  const url: string = 'callback' in wait && (await plan.finish('address')).detail;
  expect(stateOf(await caller.send(planOf(probe).parts, { contextId }))).toBe('COMPLETED');
  return { ...plan, id, startedAt, url };
}

afterAll(async () => {
  await kill();
  await probe.close();
  rmSync(dataDir, { recursive: true, force: true });
});

describe('the embedded server, after kill -9 and a restart', async () => {
  await start();
  const [long, awaited, short, lapsed] = [
    await startWaiting({ sleep: 12 }),
    await startWaiting({ callback: {} }),
    await startWaiting({ sleep: 4 }),
    await startWaiting({ callback: { timeoutSeconds: 4 } }),
  ];
  const inSteps = planOf(probe, { step: 'charge' }, { step: 'after' });
  const { id: cutShort } = await caller.submit(inSteps.parts);
  await inSteps.started('charge');
  await kill();
  const ranBeforeKill = [long, awaited, short, lapsed].flatMap(({ counts }) => counts('after'));
  await vi.waitUntil(() => Date.now() - lapsed.startedAt > 5000, 30_000);
  await start();

  async function endsWith(plan: typeof long, outcome: unknown): Promise<void> {
    await plan.finish('after');
    expect(await outcomesOf(caller, plan.id)).toEqual(['before', outcome, 'after']);
    expect(plan.counts('before', 'after')).toEqual([1, 1]);
  }

  it('ends a sleep whose time came while it was down', async () => {
    expect(ranBeforeKill).toEqual([0, 0, 0, 0]);
    await endsWith(short, 'slept');
  });

  it('times out a callback whose time came while it was down', async () => {
    expect((await postTo(lapsed.url, 'late')).status).toBe(404);
    await endsWith(lapsed, 'CallbackTimeout');
  });

  it('takes a post at the address that it gave before', async () => {
    expect((await postTo(awaited.url, { parcel: 7 })).status).toBe(202);
    await endsWith(awaited, { parcel: 7 });
  });

  it('does not run a step again that was cut short', async () => {
    await inSteps.finish('after');
    expect(await outcomesOf(caller, cutShort)).toEqual(['OutcomeUnknown', 'after']);
    expect(inSteps.counts('charge')).toEqual([1]);
  });

  it('ends a longer sleep no sooner than its time', async () => {
    expect((await long.started('after')).startedAt).toBeGreaterThanOrEqual(long.startedAt + 12_000);
    await endsWith(long, 'slept');
  });
});
