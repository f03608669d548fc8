// One life of a server on the embedded stores, for the row of that name. It prints what it measured as JSON.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { StatementSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { type A2AApp, createA2AApp, defineAgent, openAuthenticator } from '../lambda/runtime.ts';
import { medianOf } from './measure.ts';

export type Cost = Record<'ms' | 'statements', number>;
export type Costs = Record<'start' | 'turn' | 'get' | 'list', Cost>;
export type Memory = Record<'turns' | 'rss' | 'heap', number>;

const CALLERS = 10;
const SAMPLE_EVERY_TURNS = 1000;
const REPEATS = 15;

let statements = 0;
for (const method of ['all', 'run'] as const) {
  const original = Reflect.get(StatementSync.prototype, method);
  StatementSync.prototype[method] = function (this: StatementSync, ...values: unknown[]) {
    statements++;
    return Reflect.apply(original, this, values);
  };
}

async function costOf(work: () => Promise<unknown>): Promise<Cost> {
  const [before, startedAt] = [statements, performance.now()];
  await work();
  return { ms: performance.now() - startedAt, statements: statements - before };
}

async function medianCostOf(work: () => Promise<unknown>): Promise<Cost> {
  const samples: Cost[] = [];
  while (samples.length < REPEATS) samples.push(await costOf(work));
  return { ms: medianOf(samples, 'ms'), statements: medianOf(samples, 'statements') };
}

const [dataDir, turnsToAdd] = process.argv.slice(2);
const agent = defineAgent({ name: 'echo', description: 'Repeats.', execute: ({ text }) => text });
// Compiling the source is no part of a start.
await import('../lambda/stores/embedded/embedded-storage.ts');
let app!: A2AApp;
const start = await costOf(
  async () => (app = await createA2AApp(agent, { auth: openAuthenticator(), dataDir })),
);

async function call(path: string, body?: object): Promise<any> {
  const headers = { 'a2a-version': '1.0', 'content-type': 'application/json' };
  const init = { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) };
  const response = await app.fetch(new Request(`http://127.0.0.1/${path}`, init));
  assert.equal(response.status, 200);
  return response.json();
}

async function turn(): Promise<string> {
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text: 'word '.repeat(40) }] };
  const { task } = await call('message:send', { message });
  assert.equal(task.status.state, 'TASK_STATE_COMPLETED');
  return task.id;
}

async function fill(total: number): Promise<Memory[]> {
  const samples: Memory[] = [];
  for (let turns = SAMPLE_EVERY_TURNS; turns <= total; turns += SAMPLE_EVERY_TURNS) {
    let left = SAMPLE_EVERY_TURNS;
    const caller = async () => {
      while (left-- > 0) await turn();
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
    gc!();
    const { rss, heapUsed } = process.memoryUsage();
    samples.push({ turns, rss, heap: heapUsed });
  }
  return samples;
}

async function measureCalls(): Promise<Costs> {
  // The wake-ups that the last process left are handled first.
  while ((await costOf(() => sleep(300))).statements > 0);
  const id = await turn();
  return {
    start,
    turn: await medianCostOf(turn),
    get: await medianCostOf(() => call(`tasks/${id}`)),
    list: await medianCostOf(() => call('tasks?pageSize=20')),
  };
}

console.log(JSON.stringify(turnsToAdd ? await fill(Number(turnsToAdd)) : await measureCalls()));
await app.close();
