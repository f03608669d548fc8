import { A2AAgent } from 'a2a-cdk/client';
import { defineAgent } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { onTestFinished } from 'vitest';
import { createHttpApp } from '../../lambda/http/app.ts';
import { openAuthenticator } from '../../lambda/http/auth/open.ts';
import { memoryService } from './memory-backend.ts';

/** Serves an agent on in-memory stores, with no socket, and gives a client of it. */
export function served(agent, options?, whenFinished = onTestFinished) {
  const { service } = memoryService(agent, options);
  const app = createHttpApp({ agent, tasks: service, authenticator: openAuthenticator() });
  whenFinished(() => service.close(0));
  const fetch = async (url, init?) => app.fetch(new Request(url, init));
  return Object.assign(new A2AAgent({ endpoint: 'https://agent.invalid', name: agent.name, fetch }), {
    fetch,
  });
}

export const executing = (name, execute) => defineAgent({ name, description: 'For a test.', execute });

/** An agent whose model hands each message to one tool, and answers with what that says. */
export function relaying(tool, options = {}) {
  const model = scriptedModel(({ messages, lastText }) => {
    const result = messages.at(-1).content.find(({ type }) => type === 'tool-result');
    if (!result) return { tool: tool.name, input: { message: lastText } };
    return result.content.map(({ text, bytes }) => text ?? Buffer.from(bytes).toString()).join('\n');
  });
  return defineAgent({ name: 'relay', description: 'Passes messages on.', model, tools: [tool], ...options });
}
