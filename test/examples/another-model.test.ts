import { expect, it, onTestFinished, vi } from 'vitest';
import { openAiServer, textOf } from '../adapters/support/openai-server.ts';

it('answers with a tool on a Chat Completions server, and follows a rotated key', async () => {
  const server = await openAiServer(({ messages }) => {
    if (messages.at(-1)?.role === 'tool') return { text: textOf(messages.at(-1)) };
    vi.stubEnv('MODEL_API_KEY', 'second');
    return { toolCalls: [{ name: 'find_order', input: { id: 'A-1001' } }] };
  });
  onTestFinished(() => (vi.unstubAllEnvs(), server.close()));
  vi.stubEnv('MODEL_URL', server.url).stubEnv('MODEL_API_KEY', 'first');
  const { default: agent } = await import('../../examples/another-model.ts');

  const result = await agent.invoke('Where is A-1001?');

  expect(result).toMatchObject({
    text: 'Order A-1001: shipped',
    usage: { inputTokens: 20, outputTokens: 10 },
  });
  expect(server.headers.map(({ authorization }) => authorization)).toEqual(['Bearer first', 'Bearer second']);
});
