// An order agent written with LangChain's createAgent, which asks before it refunds. It reads OPENAI_API_KEY, and
// OPENAI_BASE_URL for any other server with OpenAI's Chat Completions API.
// It needs: npm install langchain @langchain/core @langchain/langgraph @langchain/openai
import { ChatOpenAI } from '@langchain/openai';
import { fromLangGraph } from 'a2a-cdk/langgraph';
import { defineAgent } from 'a2a-cdk/runtime';
import { createAgent, humanInTheLoopMiddleware, tool } from 'langchain';
import * as z from 'zod';

const orders = new Map([
  ['A-1001', 'shipped'],
  ['A-1002', 'processing'],
]);
const schema = z.object({ order: z.string() });

const findOrder = tool(({ order }) => `Order ${order}: ${orders.get(order) ?? 'not found'}`, {
  name: 'find_order',
  description: 'Look up the status of an order by its id.',
  schema,
});

const refund = tool(
  ({ order }) => {
    if (!orders.has(order)) return `There is no order ${order}.`;
    orders.set(order, 'refunded');
    return `Refunded ${order}.`;
  },
  { name: 'refund', description: 'Refund an order.', schema },
);

export default defineAgent({
  name: 'orders',
  description: 'Looks up orders, and refunds them.',
  execute: fromLangGraph(
    // Built for each turn, so that a rotated key is used without a deployment.
    () =>
      createAgent({
        model: new ChatOpenAI({
          model: process.env.MODEL_ID ?? 'gpt-4.1',
          apiKey: process.env.OPENAI_API_KEY,
          configuration: { baseURL: process.env.OPENAI_BASE_URL },
        }),
        systemPrompt: 'You handle orders. Look an order up before you refund it.',
        tools: [findOrder, refund],
        middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
      }),
    // A lookup may run again after a crash. A refund may not.
    { idempotent: ['find_order'] },
  ),
});
