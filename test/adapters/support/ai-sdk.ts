import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { fromAiSdk } from 'a2a-cdk/ai-sdk';
import { tool } from 'ai';
import * as z from 'zod';
import { type Framework, INSTRUCTIONS, MODEL } from './framework.ts';

export const modelAt = (baseURL: string, id = MODEL) =>
  createOpenAICompatible({ name: 'test', baseURL, apiKey: 'test', includeUsage: true })(id);

const aiSdk: Framework = ({ url, tools = [], idempotent }) => {
  const entries = tools.map(({ name, run, needsApproval }) => [
    name,
    tool({
      description: `Does ${name}.`,
      inputSchema: z.object({ order: z.string() }),
      needsApproval,
      execute: async (input, { abortSignal }) => run(input, abortSignal),
    }),
  ]);
  return fromAiSdk(
    { model: modelAt(url), instructions: INSTRUCTIONS, tools: Object.fromEntries(entries) },
    { idempotent },
  );
};
export default aiSdk;
