// An AI SDK agent on any server with OpenAI's Chat Completions API. A crash never makes it pay a refund twice.
// It needs: npm install ai @ai-sdk/openai-compatible
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { fromAiSdk } from 'a2a-cdk/ai-sdk';
import { defineAgent } from 'a2a-cdk/runtime';
import { tool, ToolLoopAgent } from 'ai';
import * as z from 'zod';

const provider = createOpenAICompatible({
  name: 'chat',
  baseURL: process.env.OPENAI_BASE_URL ?? 'http://127.0.0.1:11434/v1',
  apiKey: process.env.OPENAI_API_KEY,
  // Without this the server may report no tokens, and limits.tokens would not hold.
  includeUsage: true,
});

const inputSchema = z.object({ order: z.string() });

const orders = new ToolLoopAgent({
  model: provider(process.env.MODEL_ID ?? 'qwen3'),
  instructions: 'You look up orders, and refund those that were lost.',
  tools: {
    find_order: tool({
      description: 'Look up the status of an order.',
      inputSchema,
      execute: ({ order }) => ({ order, status: 'lost' }),
    }),
    refund: tool({
      description: 'Refund an order.',
      inputSchema,
      needsApproval: true,
      execute: ({ order }) => `Refunded ${order}.`,
    }),
  },
});

export default defineAgent({
  name: 'ai-sdk',
  description: 'Looks up orders and refunds them.',
  execute: fromAiSdk(orders, { idempotent: ['find_order'] }),
});
