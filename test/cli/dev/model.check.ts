// `dev --model-url` as its own process, on a machine that has no AWS account.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { A2AAgent } from 'a2a-cdk/client';
import { expect, it, onTestFinished } from 'vitest';
import { ollamaServer, WITH_TOOLS } from '../../adapters/support/ollama-server.ts';
import { type ChatRequest, textOf } from '../../adapters/support/openai-server.ts';
import { listen } from '../../rig/loopback.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { ROOT, startDev } from './start-dev.ts';

const IMPORTS = `
  import { bedrock, defineAgent, tool } from 'a2a-cdk/runtime';
  import * as z from ${JSON.stringify(join(ROOT, 'node_modules/zod/index.js'))};
  const lookUp = tool({
    name: 'look_up',
    description: 'Finds an order.',
    input: z.object({ id: z.string() }),
    run: ({ id }) => id + ' has shipped',
  });`;

const ordersWith = (options: string) =>
  `defineAgent({ name: 'orders', description: 'Finds orders.', tools: [lookUp], ${options} })`;

/** Calls the first tool that it knows of, and then repeats the result. */
function script({ messages, tools }: ChatRequest) {
  const last = messages.at(-1)!;
  if (last.role === 'tool') return { text: `I hear ${textOf(last)}` };
  const canLookUp = tools?.some((each) => each.function.name === 'look_up');
  return {
    toolCalls: [
      canLookUp ? { name: 'look_up', input: { id: 'A-1001' } } : { name: 'orders', input: { message: 'Go' } },
    ],
  };
}

async function serve(agent: string, flags: string[], files: Record<string, string> = {}) {
  const cwd = scratchFolder();
  for (const [name, text] of Object.entries({ 'agent.ts': `${IMPORTS}\nexport default ${agent};`, ...files }))
    writeFileSync(join(cwd, name), text);
  const toAws: unknown[] = [];
  const aws = await listen((request, response) => (toAws.push(request.url), response.writeHead(403).end()));
  onTestFinished(() => aws.close());
  const env = {
    ...Object.fromEntries(
      Object.keys(process.env).flatMap((name) =>
        /^(AWS|A2A|POWERTOOLS)_/.test(name) ? [[name, undefined]] : [],
      ),
    ),
    // No profile is found, and a call that is made all the same stays on this machine.
    AWS_CONFIG_FILE: join(cwd, 'none'),
    AWS_SHARED_CREDENTIALS_FILE: join(cwd, 'none'),
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: aws.url,
  };
  const { url, output } = await startDev(cwd, flags, env);
  return { client: new A2AAgent({ endpoint: url }), output, toAws };
}

it.each([
  ['the default model', ordersWith(''), 'I hear A-1001 has shipped', 2],
  ['a model id', ordersWith("model: 'us.amazon.nova-pro-v1:0'"), 'I hear A-1001 has shipped', 2],
  [
    'bedrock() and a sub-agent',
    `defineAgent({
      name: 'front',
      description: 'Asks another.',
      model: bedrock({ modelId: 'us.amazon.nova-pro-v1:0', maxTokens: 500 }),
      tools: [${ordersWith('')}.asTool()],
    })`,
    'I hear I hear A-1001 has shipped',
    4,
  ],
])('answers in the place of %s, with a tool call and its tokens', async (_, agent, text, calls) => {
  const { url, requests } = await ollamaServer(script);
  const dev = await serve(agent, ['--model-url', url, '--model', WITH_TOOLS]);

  expect(await dev.client.invoke('Where is A-1001?')).toMatchObject({
    state: 'completed',
    text,
    usage: { inputTokens: 10 * calls, outputTokens: 5 * calls },
  });
  expect(requests.map(({ model }) => model)).toEqual(Array(calls).fill(WITH_TOOLS));
  expect(dev.toAws).toEqual([]);
});

it('sends the key from .env and the query, and logs the fix for a model that is not pulled', async () => {
  const { url, requests } = await ollamaServer(script);
  const flags = ['--model-url', `${url}/v1/chat/completions?team=blue`, '--model', 'llama9'];
  const dev = await serve(ordersWith(''), flags, { '.env': 'A2A_MODEL_API_KEY=sesame\n' });

  expect(await dev.client.invoke('Where is A-1001?')).toMatchObject({
    state: 'failed',
  });
  await expect.poll(dev.output).toContain('ollama pull llama9');
  expect(requests).toMatchObject([
    { path: '/v1/chat/completions?team=blue', authorization: 'Bearer sesame' },
  ]);
  expect(dev.output()).not.toContain('sesame');
});
