// The agent of peers/strands.mjs, under our adapter.
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { Agent, BedrockModel } from '@strands-agents/sdk';
import { defineAgent } from 'a2a-cdk/runtime';
import { fromStrands } from 'a2a-cdk/strands';

const model = new BedrockModel({
  modelId: 'global.anthropic.claude-sonnet-5-6',
  clientConfig: { requestHandler: new NodeHttpHandler() },
});

export default defineAgent({
  name: 'strands',
  description: 'A Strands agent with no tools.',
  execute: fromStrands(() => new Agent({ model, printer: false })),
});
