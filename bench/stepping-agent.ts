import { defineAgent, tool, type Turn } from 'a2a-cdk/runtime';
import * as z from 'zod';

const input = z.object({ steps: z.number().optional(), seconds: z.number().optional() });

/** Takes that many steps, or sleeps and says how many milliseconds late it woke. */
async function run({ steps = 0, seconds }: z.infer<typeof input>, turn: Turn): Promise<string> {
  for (let step = 0; step < steps; step++) await turn.step('work', () => `${step}`.padEnd(100));
  if (seconds === undefined) return 'Done.';
  const from = await turn.step('look at the clock', Date.now);
  await turn.sleep('nap', { seconds });
  return `${Date.now() - from - 1000 * seconds}`;
}

const work = tool({ name: 'work', description: 'Takes steps.', input, run });

export default defineAgent({
  name: 'stepper',
  description: 'Works in execute or, in a context whose id starts with "tool", in a tool.',
  factory: ({ contextId }) =>
    contextId.startsWith('tool')
      ? { tools: [work] }
      : { execute: (turn) => run(input.parse(turn.parts[0].data ?? {}), turn) },
});
