import { Agent, tool } from '@strands-agents/sdk';
import { OpenAIModel } from '@strands-agents/sdk/models/openai';
import { HumanInTheLoop } from '@strands-agents/sdk/vended-interventions/hitl';
import { fromStrands } from 'a2a-cdk/strands';
import * as z from 'zod';
import { type Framework, INSTRUCTIONS, MODEL } from './framework.ts';

export const modelAt = (baseURL: string, modelId = MODEL) =>
  new OpenAIModel({ api: 'chat', modelId, apiKey: 'test', clientConfig: { baseURL, maxRetries: 0 } });

const strands: Framework = ({ url, tools = [], idempotent }) => {
  const model = modelAt(url);
  const own = tools.map((plain) =>
    tool({
      name: plain.name,
      description: `Does ${plain.name}.`,
      inputSchema: z.object({ order: z.string() }),
      callback: async (input, context) => (await plain.run(input, context?.cancelSignal)) as string,
    }),
  );
  const allowedTools = ['*', ...tools.filter((each) => each.needsApproval).map(({ name }) => `!${name}`)];
  return fromStrands(
    () =>
      new Agent({
        model,
        systemPrompt: INSTRUCTIONS,
        tools: own,
        interventions: [new HumanInTheLoop({ allowedTools })],
      }),
    { idempotent },
  );
};
export default strands;
