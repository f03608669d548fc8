import { defineAgent, tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import * as z from 'zod';

const input = z.object({ id: z.string(), options: z.json().optional() });
const options = { fast: true, tags: ['a', 'b'] };

const tools = [
  tool({ name: 'find_order', description: 'Finds.', input, run: ({ id }) => `${id} shipped` }),
  tool({
    name: 'refund',
    description: 'Refunds.',
    input,
    needsApproval: true,
    run: ({ id }) => `${id} refunded`,
  }),
  tool({ name: 'nap', description: 'Sleeps.', input, run: (_, turn) => turn.sleep('nap', { seconds: 600 }) }),
];

/** A message such as `refund A B` makes its model call that tool for each id. */
const step = ({ lastText, messages }: { lastText: string; messages: unknown[] }) => {
  const [name, ...ids] = lastText.split('\n').at(-1)!.split(' ');
  if (name === 'crash') throw new Error('The secret is out.', { cause: new Error('A leak.') });
  if (name === 'count') return `${messages.length}`;
  if (!tools.some((each) => each.name === name)) return lastText;
  return { calls: ids.map((id) => ({ tool: name, input: { id, options } })) };
};

export default defineAgent({
  name: 'shop',
  description: 'For tests.',
  model: scriptedModel(step),
  tools,
  directReply: ({ text }) => (text === 'ping' ? 'pong' : undefined),
  access: { operators: ({ id }) => id === 'operator' },
});
