import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { answerOf } from '../../test/rig/caller.ts';
import type { Rig } from '../../test/rig/rig.ts';
import { interleave, median, storeWrites } from '../measure.ts';
import { figure, ms, type Row, table, verdict } from '../report.ts';
import { costOfSleep } from '../sleep-cost.ts';
import { compare, complete, HEAD, measure, type Usage } from '../tenfold.ts';

const STEPS = [100, 1000];
const HISTORY_TURNS = 50;
const SLEEPS = 20;

/** Only the model loop keeps a history, so only a tool can come after one. */
const PLACES: Record<string, () => string> = {
  'in `execute`': randomUUID,
  'in a tool': () => `tool-${randomUUID()}`,
  [`in a tool, after ${HISTORY_TURNS} turns of 8 KB`]: () => 'tool-long',
};

async function stepping(
  rig: Rig,
  steps: number,
  contextOf: () => string,
): Promise<Usage & { writes: number }> {
  const writes: number[] = [];
  rig.bedrock.script = (_, { toolResults }) => toolResults[0]?.text ?? { tool: 'work', input: { steps } };
  const usage = await measure(rig, async (caller) => {
    const first = rig.calls.length;
    const task = await complete(caller, [{ data: { steps } }], { contextId: contextOf() });
    assert.equal(answerOf(task), 'Done.');
    await rig.server().api.invocations.at(-1)!.done;
    writes.push(storeWrites(rig.calls.slice(first)).writes);
  });
  return { ...usage, writes: median(writes.slice(1)) };
}

async function costOfSteps(rig: Rig): Promise<string> {
  const server = rig.server();
  // A lease is renewed by the clock and not by the step, so a slow machine would count more writes.
  server.api.environment.A2A_LEASE_SECONDS = '600';
  rig.bedrock.script = () => 'Noted.';
  for (let turn = 0; turn < HISTORY_TURNS; turn++)
    await complete(server.caller(), 'history '.repeat(1024), { contextId: 'tool-long' });
  const [growth, each]: string[][][] = [[], []];
  for (const [place, contextOf] of Object.entries(PLACES)) {
    const [small, large] = (await interleave(STEPS, 1, (steps) => stepping(rig, steps, contextOf))).flat();
    const met = large.ms <= 12 * small.ms && large.bytes <= 12 * small.bytes;
    growth.push(compare(`100 → 1,000 steps ${place}`, [small, large], verdict('≤ 12 ×', met)));
    const perStep = (key: keyof typeof small) => (large[key] - small[key]) / (STEPS[1] - STEPS[0]);
    each.push([
      `A step ${place}`,
      figure(perStep('writes'), 2),
      figure(perStep('bytes')),
      ms(perStep('ms')),
      verdict('≤ 2 writes', perStep('writes') <= 2),
    ]);
  }
  delete server.api.environment.A2A_LEASE_SECONDS;
  await server.api.killAll();
  const head = ['', 'Store writes', 'Bytes to and from stores', 'Time', 'Target'];
  return `${table(HEAD, growth)}\n\n${table(head, each)}`;
}

async function lateness(rig: Rig): Promise<string> {
  const server = rig.server();
  server.wakeUps.setConcurrency(2);
  const caller = server.caller({ instance: 'sender' });
  const ids: string[] = [];
  // Their lengths fall evenly within a second, to which the queue rounds a delay.
  for (let nth = 0; nth < SLEEPS; nth++) {
    ids.push((await caller.submit([{ data: { seconds: 3 + nth / SLEEPS } }])).id);
    await sleep(500);
  }
  const late: number[] = [];
  for (const id of ids) {
    let answer: string;
    for (let looks = 0; !(answer = answerOf(await caller.get(id))); looks++) {
      assert.ok(looks < 120, 'A sleep did not end.');
      await sleep(1000);
    }
    late.push(Number(answer));
  }
  server.wakeUps.setConcurrency(0);
  const [least, most] = [Math.min(...late), Math.max(...late)];
  return table(
    ['', 'Sleeps', 'Least', 'Median', 'Most', 'Target'],
    [
      [
        "From a sleep's time until the code goes on",
        figure(SLEEPS),
        ...[least, median(late), most].map(ms),
        verdict('0 to 5 s', least >= 0 && most <= 5000),
      ],
    ],
  );
}

export const steps: Row = {
  entry: join(import.meta.dirname, '../stepping-agent.ts'),
  async run(rig) {
    // First, since the others leave their wake-ups in the queue.
    const late = await lateness(rig);
    const cost = await costOfSleep(rig);
    return [await costOfSteps(rig), late, cost].join('\n\n');
  },
};
