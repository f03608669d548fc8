import { tool } from '@langchain/core/tools';
import { ChatOpenAI } from '@langchain/openai';
import { fromLangGraph } from 'a2a-cdk/langgraph';
import { createAgent, humanInTheLoopMiddleware } from 'langchain';
import * as z from 'zod';
import { type Framework, INSTRUCTIONS, MODEL, type PlainTool } from './framework.ts';

export const modelAt = (baseURL: string, more = {}) =>
  new ChatOpenAI({ model: MODEL, apiKey: 'test', maxRetries: 0, configuration: { baseURL }, ...more });

export const toolOf = (plain: PlainTool) =>
  tool(async (input, { signal }) => plain.run(input, signal), {
    name: plain.name,
    description: `Does ${plain.name}.`,
    schema: z.object({ order: z.string() }),
  });

const langGraph: Framework = ({ url, tools = [], idempotent }) => {
  const guarded = tools.filter(({ needsApproval }) => needsApproval).map(({ name }) => [name, true]);
  const middleware =
    guarded.length > 0 ? [humanInTheLoopMiddleware({ interruptOn: Object.fromEntries(guarded) })] : [];
  const model = modelAt(url);
  return fromLangGraph(
    (own) =>
      createAgent({
        model,
        systemPrompt: INSTRUCTIONS,
        tools: [...tools.map(toolOf), ...own.tools],
        middleware,
      }),
    { idempotent },
  );
};
export default langGraph;
