import { Agent, tool } from '@strands-agents/sdk';
import { OpenAIModel } from '@strands-agents/sdk/models/openai';
import { defineAgent } from 'a2a-cdk/runtime';
import { fromStrands } from 'a2a-cdk/strands';
import { baseURL, card, notify, order, sideEffect } from './shop.ts';

const model = new OpenAIModel({
  api: 'chat',
  modelId: 'scripted',
  apiKey: 'test',
  clientConfig: { baseURL },
});

const refund = tool({
  name: 'refund',
  description: 'Refunds.',
  inputSchema: order,
  callback: () => sideEffect('refund'),
});

export default defineAgent({
  ...card,
  tools: [notify],
  execute: fromStrands(() => new Agent({ model, tools: [refund], printer: false })),
});
