import { expect, it } from 'vitest';
import { createHandlers } from '../../../lambda/hosts/lambda/create-handlers.ts';
import { agentWith } from '../../support/agents.ts';

const handlersOf = (exported: unknown) => createHandlers(exported, async () => {}, {});

it('takes the agent of an entry that was compiled to CommonJS, and goes on to its settings', async () => {
  await expect(handlersOf({ default: agentWith({}) })).rejects.toThrow('A2A_QUEUE_URL');
  await expect(handlersOf({ default: {} })).rejects.toThrow('must come from defineAgent()');
});
