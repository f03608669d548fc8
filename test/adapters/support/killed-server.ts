// node --import tsx killed-server.ts FRAMEWORK DATA_DIR MODEL_URL PROBE_URL serves an agent, and prints its URL.
import { defineAgent, serve } from 'a2a-cdk/runtime';
import type { Framework } from './framework.ts';

const [name, dataDir, url, probeUrl] = process.argv.slice(2) as [string, string, string, string];
const framework: Framework = (await import(`./${name}.ts`)).default;

/** Runs until the test finishes it. */
const run = async ({ order }, signal) => {
  const body = JSON.stringify({ label: order, pid: process.pid });
  return (await fetch(probeUrl, { method: 'POST', body, signal })).text();
};
const tools = [
  { name: 'refund', run },
  { name: 'lookup', run },
  { name: 'guarded', run, needsApproval: true },
];
const execute = framework({ url, tools, idempotent: ['lookup'] });
const agent = defineAgent({
  name: 'orders',
  description: 'Handles orders.',
  execute,
  limits: { historyTokens: 5000 },
});
console.log((await serve(agent, { dataDir, port: 0 })).url);
