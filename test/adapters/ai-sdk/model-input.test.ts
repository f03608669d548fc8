import { expect, it } from 'vitest';
import { inputOf } from '../../../lambda/adapters/ai-sdk/model-input.ts';

it("leaves provider options, and files' bytes and URLs, out of what the console shows", () => {
  const providerOptions = { some: { token: 'secret' } };
  const file = { type: 'file', mediaType: 'image/png', providerOptions } as const;
  const signed = { ...file, data: { type: 'url', url: new URL('https://example.com/?secret') } } as const;
  const result = { type: 'tool-result', toolCallId: '1', toolName: 'draw' } as const;
  const shown = { type: 'file', mediaType: 'image/png' };

  expect(
    inputOf({
      prompt: [
        { role: 'system', content: 'Be brief.', providerOptions },
        {
          role: 'user',
          content: [{ ...file, data: { type: 'data', data: new Uint8Array(9) } }],
          providerOptions,
        },
        {
          role: 'tool',
          content: [{ ...result, output: { type: 'content', value: [signed] }, providerOptions }],
        },
      ],
      tools: [{ type: 'function', name: 'draw', inputSchema: {}, providerOptions }],
    }),
  ).toEqual({
    system: 'Be brief.',
    messages: [
      { role: 'user', content: [shown] },
      { role: 'tool', content: [{ ...result, output: { type: 'content', value: [shown] } }] },
    ],
    tools: ['draw'],
  });
});
