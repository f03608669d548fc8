// Draws the journaled calls of one message.
import type { Observed, Plan, Step } from './agent.ts';
import type { Op } from './programs.ts';
import type { Scheduler } from './scheduler.ts';

function drawSleep(time: Scheduler): Op {
  // The longest outlasts a turn's greatest age.
  const hours = time.chance(0.04) && time.pick([2, 2, 3, 3, 5, 25]);
  return { kind: 'sleep', seconds: hours ? hours * 3600 : time.pick([1, 1, 5, 20, 31, 90, 900, 1000]) };
}

function drawCallback(time: Scheduler): Op {
  const first = time.pick([0, 0, 220, 280, 3000, 4900, 59_900, 1_000_000]);
  const posts = [[], [first], [first], [first], [first, first + time.pick([0, 10, 5000])]];
  return { kind: 'callback', timeoutSeconds: time.pick([5, 60, 1200, 4000]), postsAfterMs: time.pick(posts) };
}

function drawOp(time: Scheduler, depth: number, mayAsk: boolean): Op {
  const leaves = ['once', 'once', 'idempotent', 'flaky', 'sleep', 'sleep', 'callback', 'callback'] as const;
  const kind = time.pick([
    ...leaves,
    ...(mayAsk && time.chance(0.6) ? (['ask', 'approve'] as const) : []),
    ...(depth === 0 || (depth === 1 && time.chance(0.3))
      ? (['nested', 'parallel', 'race', 'agent'] as const)
      : []),
  ]);
  const two = (asks = mayAsk) => [drawOp(time, depth + 1, asks), drawOp(time, depth + 1, asks)];
  switch (kind) {
    case 'ask':
    case 'approve':
      return { kind };
    case 'sleep':
      return drawSleep(time);
    case 'callback':
      return drawCallback(time);
    case 'nested':
      return { kind, idempotent: time.chance(0.6), ops: two() };
    case 'parallel':
      return { kind, ops: two() };
    case 'race':
      return { kind, ops: [drawSleep(time), drawCallback(time)] };
    case 'agent':
      return {
        kind,
        ops: [drawOp(time, 2, false), drawSleep(time), drawOp(time, 2, false)].slice(time.between(0, 1)),
      };
    default:
      return { kind, ms: time.pick([10, 10, 10, 800, 800, 3000, 12_000]) };
  }
}

export function drawPrograms(time: Scheduler, runs: Observed['runs']): Partial<Plan> {
  const program = (most: number) =>
    Array.from({ length: time.between(1, most) }, () => drawOp(time, 0, true));
  if (runs === 'execute') return { steps: [], programs: [program(4)] };
  const kinds: Step[] = ['program', 'program', 'program once', 'program and once', 'once'];
  const steps = Array.from({ length: time.pick([0, 1, 1, 1, 2]) }, () => time.pick(kinds));
  return { steps, toolMs: time.pick([10, 800, 3000]), programs: steps.map(() => program(2)) };
}
