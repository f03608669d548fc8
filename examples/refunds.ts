// Refunds an order once, for the customer who owns it, after a manager approves. refunds-front.ts calls it.
// docs/recipes/approve-a-refund.md shows how to run the pair.
import { defineAgent, tool, type Turn } from 'a2a-cdk/runtime';
import * as z from 'zod';

const DAY_SECONDS = 86_400;

/** Stands for your own services. */
export const shop = {
  orders: [
    { id: 'A-1001', customer: 'customer-17', dollars: 40 },
    { id: 'A-1002', customer: 'customer-42', dollars: 25 },
  ],
  async refund(order: string, customer: string): Promise<void> {
    console.log(`Refunded ${order} to ${customer}.`);
  },
};

/** The customer comes from the request, and never from the model. */
function ownOrder(id: string, { caller }: Turn) {
  const order = shop.orders.find((each) => each.id === id && each.customer === caller.onBehalfOf?.id);
  if (!order) throw new Error(`This customer has no order ${id}.`);
  return order;
}

const refund = tool({
  name: 'refund',
  description: 'Refunds an order in full.',
  input: z.object({ order: z.string().describe('Such as A-1001') }),
  approvedBy: 'managers',
  approvalTimeoutSeconds: 2 * DAY_SECONDS,
  // It runs first, so no manager is asked about someone else's order.
  onceBy: ({ order }, turn) => ownOrder(order, turn).id,
  async run({ order }, turn) {
    const { id, customer, dollars } = ownOrder(order, turn);
    await shop.refund(id, customer);
    return `Refunded $${dollars} for ${id}.`;
  },
});

export default defineAgent({
  name: 'refunds',
  description: "Refunds a customer's order. Give it the id of the order.",
  systemPrompt: 'You handle refunds. Say what the refund tool said, and promise nothing more.',
  tools: [refund],
  access: {
    // The stack sets the variable. Under dev, an agent calls under its own name.
    delegates: ({ id }) => id === (process.env.FRONT_CALLER_ID ?? 'front'),
    approvers: { managers: ({ id }) => id.startsWith('manager-') },
    // Each customer behind the front agent has limits of their own.
    perCaller: { messagesPerMinute: 10, activeTasks: 3, tokensPerDay: 200_000 },
  },
});
