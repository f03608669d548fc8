// Runs `dev --model-url` against a server that calls a tool and then repeats its result.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { A2AAgent } from 'a2a-cdk/client';
import { listen } from './listen.mjs';

for (const name of ['ai', '@ai-sdk'])
  assert.ok(!existsSync(`node_modules/${name}`), `The project has ${name}, so this would prove nothing.`);

const server = await listen((request, body, response) => {
  if (request.url !== '/v1/chat/completions') return response.writeHead(404).end('404 page not found');
  const { model, messages } = JSON.parse(body);
  const last = messages.at(-1);
  const call = { id: 'call_1', index: 0, type: 'function', function: { name: 'look_up', arguments: '{}' } };
  const choice =
    last.role === 'tool'
      ? { delta: { content: `${model} says ${last.content}` }, finish_reason: 'stop' }
      : { delta: { tool_calls: [call] }, finish_reason: 'tool_calls' };
  const chunk = { choices: [choice], usage: { prompt_tokens: 10, completion_tokens: 5 } };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  return response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
});

writeFileSync(
  'dev-model.ts',
  `import { defineAgent, tool } from 'a2a-cdk/runtime';
  import * as z from 'zod';

  const lookUp = tool({ name: 'look_up', description: 'Finds it.', input: z.object({}), run: () => 'shipped' });
  export default defineAgent({ name: 'orders', description: 'Finds orders.', tools: [lookUp] });`,
);
const flags = ['--model-url', server, '--model', 'local', '--port', '0', '--json'];
const dev = spawn('node_modules/.bin/a2a-cdk', ['dev', 'dev-model.ts', ...flags], {
  stdio: ['ignore', 'pipe', 'inherit'],
  timeout: 300_000,
});
const exited = once(dev, 'exit');
try {
  const { value: line } = await createInterface({ input: dev.stdout })[Symbol.asyncIterator]().next();
  assert.ok(line, 'dev did not start with --model-url.');
  const { text } = await new A2AAgent({ endpoint: JSON.parse(line).url }).invoke('Where is it?');
  assert.equal(text, 'local says shipped');
} finally {
  dev.kill();
  await exited;
}
