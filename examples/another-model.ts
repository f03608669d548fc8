// The kit's own loop on any server with OpenAI's Chat Completions API. By default that is Ollama, on this machine.
// It needs: npm install ai @ai-sdk/openai-compatible
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { aiSdkModel } from 'a2a-cdk/ai-sdk';
import { defineAgent, tool } from 'a2a-cdk/runtime';
import * as z from 'zod';

const provider = createOpenAICompatible({
  name: 'chat',
  baseURL: process.env.MODEL_URL ?? 'http://127.0.0.1:11434/v1',
  // Without this the server may report no tokens, and limits.tokens would not hold.
  includeUsage: true,
});

const orders = new Map([
  ['A-1001', 'shipped'],
  ['A-1002', 'processing'],
]);

const findOrder = tool({
  name: 'find_order',
  description: 'Look up the status of an order by its id.',
  input: z.object({ id: z.string() }),
  idempotent: true,
  run: ({ id }) => `Order ${id}: ${orders.get(id) ?? 'not found'}`,
});

export default defineAgent({
  name: 'another-model',
  description: 'Answers questions about orders.',
  model: aiSdkModel(provider(process.env.MODEL_ID ?? 'qwen3'), {
    maxOutputTokens: 4096,
    // Read for each call, so that a rotated key is used without a deployment.
    headers: () => ({ authorization: `Bearer ${process.env.MODEL_API_KEY ?? 'none'}` }),
  }),
  tools: [findOrder],
});
