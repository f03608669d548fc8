// A Strands agent on any server with OpenAI's Chat Completions API. A crash never makes it pay a refund twice.
// It needs: npm install @strands-agents/sdk openai@6
import { Agent, tool } from '@strands-agents/sdk';
import { OpenAIModel } from '@strands-agents/sdk/models/openai';
import { HumanInTheLoop } from '@strands-agents/sdk/vended-interventions/hitl';
import { defineAgent } from 'a2a-cdk/runtime';
import { fromStrands } from 'a2a-cdk/strands';
import * as z from 'zod';

const inputSchema = z.object({ order: z.string() });

const findOrder = tool({
  name: 'find_order',
  description: 'Look up the status of an order.',
  inputSchema,
  callback: ({ order }) => ({ order, status: 'lost' }),
});

const refund = tool({
  name: 'refund',
  description: 'Refund an order.',
  inputSchema,
  callback: ({ order }) => `Refunded ${order}.`,
});

const orders = (): Agent =>
  new Agent({
    model: new OpenAIModel({
      api: 'chat',
      modelId: process.env.MODEL_ID ?? 'qwen3',
      // Read for each turn, so that a rotated key is used without a deployment.
      apiKey: process.env.OPENAI_API_KEY ?? 'none',
      clientConfig: { baseURL: process.env.OPENAI_BASE_URL ?? 'http://127.0.0.1:11434/v1' },
    }),
    systemPrompt: 'You look up orders, and refund those that were lost.',
    tools: [findOrder, refund],
    interventions: [new HumanInTheLoop({ allowedTools: ['find_order'] })],
  });

export default defineAgent({
  name: 'strands',
  description: 'Looks up orders and refunds them.',
  execute: fromStrands(orders, { idempotent: ['find_order'] }),
});
