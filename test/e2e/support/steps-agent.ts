import { defineAgent, tool, type Turn } from 'a2a-cdk/runtime';
import * as z from 'zod';

export type Move =
  | { step: string; idempotent?: boolean; repeat?: number }
  /** Reports from outside any step, and so on every run. */
  | { pass: string }
  | { sleep: number }
  /** Reports its address as the detail of the step `address`, which throws if the answer is `refuse`, and waits. */
  | { callback: { timeoutSeconds?: number } };

export interface Plan {
  /** Starts the label of each report. */
  label: string;
  moves: Move[];
}

/** Reports to the test's probe, and returns whatever the test answers, when it answers. */
async function report(label: string, signal: AbortSignal, detail?: unknown): Promise<string> {
  const body = JSON.stringify({ label, pid: process.pid, detail });
  return (await fetch(process.env.PROBE_URL!, { method: 'POST', body, signal })).text();
}

async function make(move: Move, label: string, turn: Turn): Promise<unknown> {
  if ('pass' in move) return report(`${label} ${move.pass}`, turn.signal);
  if ('sleep' in move) return turn.sleep('nap', { seconds: move.sleep }).then(() => 'slept');
  if ('callback' in move) {
    const job = await turn.callback('job', move.callback);
    await turn.step('address', async ({ signal }) => {
      if ((await report(`${label} address`, signal, job.url)) === 'refuse')
        throw new Error(`The printer cannot notify ${job.url}`);
    });
    return job.wait();
  }
  const { step, idempotent, repeat = 1 } = move;
  return turn.step(
    step,
    async ({ signal, idempotencyKey }) =>
      (await report(`${label} ${step}`, signal, idempotencyKey)).repeat(repeat),
    { idempotent },
  );
}

/** Gives each move's outcome, as JSON. */
async function follow({ label, moves }: Plan, turn: Turn): Promise<string> {
  const outcomes: unknown[] = [];
  for (const move of moves) {
    const outcome = await make(move, label, turn).catch((error: Error) => {
      if (['OutcomeUnknown', 'CallbackTimeout'].includes(error.name)) return error.name;
      throw error;
    });
    outcomes.push(outcome);
  }
  return JSON.stringify(outcomes);
}

const followPlan = tool({
  name: 'follow_plan',
  description: 'Follows a plan.',
  input: z.object({ label: z.string(), moves: z.array(z.any()) }),
  run: follow,
});

export default defineAgent({
  name: 'steps',
  description: 'Follows the plan in its message, or in a context whose id starts with "tool", the model.',
  factory: ({ contextId }) =>
    contextId.startsWith('tool')
      ? { tools: [followPlan] }
      : { execute: (turn) => follow(turn.parts[0].data as unknown as Plan, turn) },
});
