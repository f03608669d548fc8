// An agent behind an adapter, which leaves saved model calls, tool calls in each state, and a summary.
import { defineAgent, serve, tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import * as z from 'zod';
import type { Framework } from '../adapters/support/framework.ts';
import { openAiServer } from '../adapters/support/openai-server.ts';
import { calls, replies, wordsIn } from '../adapters/support/scripts.ts';
import { Caller } from '../rig/caller.ts';

/** A context's first message names the tool that is called after `refund`. Where `crashes`, `hang` never ends. */
export async function startAdapted(framework: string, dataDir: string, crashes = false) {
  const build: Framework = (await import(`../adapters/support/${framework}.ts`)).default;
  const runs: string[] = [];
  const model = await openAiServer((request, more) => {
    const [, second] = /use (\w+), go/.exec(wordsIn(request)) ?? [];
    if (!second) return { text: 'Noted.' };
    return replies(calls('refund', 'A1', 'Refunding.'), calls(second), { text: 'Done.' })(request, more);
  });
  const plain = (name: string) => ({
    name,
    needsApproval: name === 'theirs',
    run: () => (runs.push(name), name === 'hang' && crashes ? new Promise(() => {}) : `ran ${name}`),
  });
  const agent = defineAgent({
    name: 'adapted',
    description: 'Handles orders.',
    execute: build({ url: model.url, tools: ['refund', 'theirs', 'hang'].map(plain) }),
    tools: [tool({ ...plain('ours'), description: 'Ours.', input: z.object({}), needsApproval: true })],
    model: scriptedModel(() => 'The caller is Ada.'),
    history: { summarize: true },
    limits: { historyTokens: 1000 },
  });
  const server = await serve(agent, { port: 0, dataDir, handleSignals: false });
  const close = () => Promise.all([server.close(), model.close()]);
  return { runs, requests: model.requests, caller: new Caller(server.url), close };
}
