import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { answerOf, type Caller } from '../../rig/caller.ts';
import { withoutTls } from '../../rig/without-tls.mjs';
import { settled } from './conversation.ts';
import type { Probe } from './probe.ts';
import type { Move } from './steps-agent.ts';

export const STEPS_AGENT = new URL('steps-agent.ts', import.meta.url).pathname;

/** A message for the steps agent, and what the probe sees of it. */
export function planOf(probe: Probe, ...moves: Move[]) {
  const label = randomUUID();
  const started = (name: string, nth?: number) => probe.started(`${label} ${name}`, nth);
  return {
    input: { label, moves },
    parts: [{ data: { label, moves } }],
    started,
    /** Lets the nth run of this name end, once it has started. */
    finish: async (name: string, result = name, nth?: number) => {
      const run = await started(name, nth);
      run.finish(result);
      return run;
    },
    counts: (...names: string[]) => names.map((name) => probe.runsOf(`${label} ${name}`).length),
  };
}

/** Waits for the task to complete, and gives the outcomes of its moves. */
export async function outcomesOf(caller: Caller, id: string): Promise<unknown[]> {
  const task = await settled(caller, id);
  expect(task.status).toMatchObject({ state: 'TASK_STATE_COMPLETED' });
  return JSON.parse(answerOf(task));
}

/** Posts as an outsider does, with no credential. */
export function postTo(url: string, body: unknown): Promise<Response> {
  const headers = { 'content-type': 'application/json' };
  return withoutTls(fetch)(url, { method: 'POST', headers, body: JSON.stringify(body) });
}
