import { fromLangGraph } from 'a2a-cdk/langgraph';
import { defineAgent } from 'a2a-cdk/runtime';
import { createAgent, initChatModel, tool } from 'langchain';
import { baseURL, card, notify, order, sideEffect } from './shop.ts';

// LangChain finds @langchain/openai from this name, as it runs.
const model = await initChatModel('openai:scripted', { apiKey: 'test', configuration: { baseURL } });

const refund = tool(() => sideEffect('refund'), { name: 'refund', description: 'Refunds.', schema: order });

export default defineAgent({
  ...card,
  tools: [notify],
  execute: fromLangGraph(({ tools }) => createAgent({ model, tools: [refund, ...tools] })),
});
