import { expect, it, onTestFinished, vi } from 'vitest';
import { Bridge } from '../../lambda/adapters/shared/bridge.ts';
import { agentWith } from '../support/agents.ts';

it("spends nothing on the console's view of a model call, outside dev", async () => {
  const input = vi.fn(() => ({ messages: [] }));
  const run = async () => ({ reply: 'Hi', usage: { inputTokens: 1, outputTokens: 1 } });
  const agent = agentWith({
    execute: (turn) => Bridge.run(turn, {}, (bridge) => bridge.callModel({ model: { id: 'm' }, input, run })),
  });
  onTestFinished(() => agent.close());

  expect((await agent.invoke('go')).text).toBe('Hi');
  expect(input).not.toHaveBeenCalled();
});
