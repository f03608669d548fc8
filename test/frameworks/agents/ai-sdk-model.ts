import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { aiSdkModel } from 'a2a-cdk/ai-sdk';
import { defineAgent, tool } from 'a2a-cdk/runtime';
import { baseURL, card, notify, order, sideEffect } from './shop.ts';

const model = createOpenAICompatible({ name: 'scripted', baseURL })('scripted');

const refund = tool({
  name: 'refund',
  description: 'Refunds.',
  input: order,
  run: () => sideEffect('refund'),
});

export default defineAgent({ ...card, model: aiSdkModel(model), tools: [refund, notify] });
