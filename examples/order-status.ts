// An agent with no model, so it runs with no AWS account: npm start
import { defineAgent } from 'a2a-cdk/runtime';

const orders = new Map([
  ['A-1001', 'shipped'],
  ['A-1002', 'processing'],
  ['A-1003', 'delivered'],
]);

export default defineAgent({
  name: 'order-status',
  description: 'Tells the status of an order.',
  skills: [
    {
      id: 'order_status',
      name: 'Order status',
      description: 'Name orders by id to learn whether each is processing, shipped or delivered.',
      tags: ['orders'],
      examples: ['A-1001'],
    },
  ],
  execute(turn) {
    const ids = new Set(turn.text.toUpperCase().match(/\bA-\d+\b/g));
    if (ids.size === 0) return 'Send an order id, such as A-1001.';
    return [...ids].map((id) => `Order ${id}: ${orders.get(id) ?? 'not found'}`).join('\n');
  },
});
