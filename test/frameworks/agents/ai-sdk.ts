import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { fromAiSdk } from 'a2a-cdk/ai-sdk';
import { defineAgent } from 'a2a-cdk/runtime';
import { tool } from 'ai';
import { baseURL, card, notify, order, sideEffect } from './shop.ts';

const model = createOpenAICompatible({ name: 'scripted', baseURL })('scripted');

const refund = tool({ description: 'Refunds.', inputSchema: order, execute: () => sideEffect('refund') });

export default defineAgent({ ...card, tools: [notify], execute: fromAiSdk({ model, tools: { refund } }) });
