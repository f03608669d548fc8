// What the rows that compare a job with one ten times its size share.
import assert from 'node:assert/strict';
import { type Caller, stateOf } from '../test/rig/caller.ts';
import type { Rig } from '../test/rig/rig.ts';
import { interleave, isStoreCall, medianOf, now, peakBytes, sum } from './measure.ts';
import { figure, ms, size, verdict } from './report.ts';

export type Work = (caller: Caller) => Promise<unknown>;
export type Usage = Record<'ms' | 'cpuMs' | 'calls' | 'bytes' | 'memory', number>;

export const HEAD = ['', 'Time', 'CPU', 'Store calls', 'Bytes to and from stores', 'Peak memory', 'Target'];
const ROUNDS = 5;
const FORMATS = { ms, cpuMs: ms, calls: figure, bytes: size, memory: size };
const KEYS = Object.keys(FORMATS) as (keyof Usage)[];

/**
 * On new instances, so that the peak memory is this work's. The first round warms them, and is dropped.
 * Instances that were there before are left out, with their store calls.
 */
export async function measure(rig: Rig, work: Work): Promise<Usage> {
  const server = rig.server();
  const { api, worker } = server;
  const others = new Set(api.instances);
  const [[, ...samples]] = await interleave(
    [server.caller({ instance: 'new' })],
    1 + ROUNDS,
    async (caller) => {
      const firsts = [api, worker].map(({ invocations }) => invocations.length);
      const [firstCall, startedAt] = [rig.calls.length, now()];
      await work(caller);
      const elapsed = now() - startedAt;
      // An invocation goes on after its response has ended, and that work is billed too.
      const invocations = [api, worker].flatMap((each, index) => each.invocations.slice(firsts[index]));
      await Promise.all(invocations.map(({ done }) => done));
      const moved = rig.calls
        .slice(firstCall)
        .filter((call) => isStoreCall(call) && !others.has(call.instance!));
      return {
        ms: elapsed,
        cpuMs: sum(invocations.map(({ cpuMs }) => cpuMs!)),
        calls: moved.length,
        bytes: sum(moved.map((call) => call.requestBytes + call.responseBytes)),
      };
    },
  );
  const own = api.instances.filter((instance) => !others.has(instance));
  // Work that calls no api instance is the worker's.
  const [user, users] = own.length > 0 ? [api, own] : [worker, worker.instances];
  const memory = Math.max(...users.map((instance) => peakBytes(user, instance)));
  await Promise.all(own.map((instance) => instance.kill()));
  const keys = KEYS.filter((key) => key !== 'memory');
  return { ...Object.fromEntries(keys.map((key) => [key, medianOf(samples, key)])), memory } as Usage;
}

export function compare(title: string, [small, large]: Usage[], target?: string): string[] {
  const linear = KEYS.every((key) => large[key] <= 10 * small[key]);
  const cells = KEYS.map((key) => `${FORMATS[key](small[key])} → ${FORMATS[key](large[key])}`);
  return [title, ...cells, target ?? verdict('≤ 10 ×', linear)];
}

export async function complete(caller: Caller, ...message: Parameters<Caller['send']>): Promise<any> {
  const task = await caller.send(...message);
  assert.equal(stateOf(task), 'COMPLETED', JSON.stringify(task.status));
  return task;
}
