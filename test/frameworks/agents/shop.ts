import { tool } from 'a2a-cdk/runtime';
import * as z from 'zod';

export const baseURL = process.env.MODEL_URL!;

export const card = { name: 'refunds', description: 'Refunds orders.' };

export const order = z.object({ order: z.string() });

/** Does something that the check can count, in whichever process. */
export async function sideEffect(label: string): Promise<string> {
  await fetch(`${process.env.EFFECTS_URL}/${label}`, { method: 'POST' });
  return `${label} done`;
}

export const notify = tool({
  name: 'notify',
  description: 'Tells the customer.',
  input: order,
  run: () => sideEffect('notify'),
});
