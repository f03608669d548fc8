import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openAiServer, textOf } from '../../adapters/support/openai-server.ts';
import { folderInCheckout, root, write } from '../../docs/markdown.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { cli } from '../run-cli.ts';

const SHOP = join(import.meta.dirname, 'shop.ts');

function project(files: Record<string, string> = {}): string {
  const folder = folderInCheckout();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) write(join(folder, name), content);
  return folder;
}

function start(cwd: string, args: string[], env = {}) {
  const command = ['--import', import.meta.resolve('tsx'), join(root, 'bin/a2a-cdk.ts'), 'eval', ...args];
  const child = spawn(process.execPath, command, { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const printed = { out: '', err: '' };
  child.stdout.on('data', (chunk) => (printed.out += chunk));
  child.stderr.on('data', (chunk) => (printed.err += chunk));
  return { child, printed, ended: once(child, 'close').then(([code]) => ({ code, ...printed })) };
}

const casesOf = (...turns: object[]) =>
  JSON.stringify({ cases: turns.map((turn, n) => ({ name: `Case ${n}`, turns: [turn] })) });
const agentOf = (name: string, execute: string, top = '') => `
  import { defineAgent } from 'a2a-cdk/runtime';
  ${top}
  export default defineAgent({ name: '${name}', description: 'For tests.', execute: ${execute} });`;

it("passes the cases that init writes, and the example's", async () => {
  const folder = project();
  await cli(['init', folder, '--from', 'https://git.example/team/a2a-cdk.git']);

  expect(await start(folder, ['evals']).ended).toMatchObject({
    code: 0,
    out: expect.stringContaining('1 of 1 run passed'),
  });
  const example = await start(root, ['examples/order-status.cases.yaml', 'examples/order-status.ts']).ended;
  expect(example.code).toBe(0);
});

it("gives a check an entry's tool calls, and names a failure's cause and a sleep", async () => {
  const folder = project({
    'evals/checks.ts': `
      import assert from 'node:assert/strict';
      import type { AgentResult } from 'a2a-cdk/runtime';
      import * as z from 'zod';
      enum Tool { Find = 'find_order' }
      export function found({ toolCalls = [] }: AgentResult) {
        assert.deepEqual(toolCalls.map(({ name, outcome, text }) => [name, outcome, text]), [[Tool.Find, 'succeeded', 'A shipped']]);
        z.object({ id: z.literal(process.env.ORDER!) }).parse(toolCalls[0].input);
      }`,
    'evals/old.cjs': 'exports.never = () => false;',
    'evals/c.json': casesOf(
      { send: 'find_order A', expect: { check: './checks.ts#found' } },
      { send: 'Hi', expect: { check: 'old.cjs#never' } },
      { send: 'crash' },
    ),
    'evals/nap.yaml': 'cases: [{ name: Naps, timeout: 5, turns: [send: nap A] }]',
    '.env': 'ORDER=A',
  });

  const { code, out } = await start(folder, ['evals', SHOP]).ended;

  expect(code).toBe(1);
  expect(out).toMatch(/^pass .* Case 0$/m);
  expect(out).toContain('The check old.cjs#never returned false.');
  expect(out).toMatch(/Cause: .*The secret is out.*\n.*caused by .*A leak/);
  expect(out).toContain('so its task was canceled. It was waiting for the sleep "nap"');
});

it('verifies every check before it loads the agent', async () => {
  const folder = project({
    'good.ts': 'export const one = () => true; export const two = 2;',
    'broken.ts': 'export const = 1;',
    'throws.js': 'throw new Error("No key.");',
    'c.json': casesOf({ send: 'Hi', expect: { check: ['good.ts#two', 'broken.ts#x', 'throws.js#x'] } }),
  });

  const { code, err } = await start(folder, ['c.json']).ended;

  expect(code).toBe(2);
  expect(err).toMatch(/c\.json:1:\d+: good.ts exports no function named two. After the #, name one of one\./);
  expect(err).toMatch(/broken.ts does not build.*broken.ts:1:14/);
  expect(err).toMatch(/throws.js failed as it loaded.*No key/);
});

it('serves several entries to a named caller, keeps their output from the JSON, and ends despite their timers', async () => {
  const front = `async (turn) => {
    console.log('Noise');
    void Promise.reject(new Error('Dropped'));
    const { text } = await A2AAgent.connected('back').invoke('Hi', { parent: turn });
    return [turn.caller.id, turn.caller.claims.role, text].join(' ');
  }`;
  const folder = project({
    'front.ts': agentOf(
      'front',
      front,
      "import { A2AAgent } from 'a2a-cdk/client'; setInterval(() => {}, 1000);",
    ),
    'back.ts': agentOf('back', "() => 'here'"),
    'c.json': casesOf({ send: 'Hi', expect: { text: 'ann staff here', tools: [] } }),
  });

  const flags = ['--caller', 'ann', '--claims', '{"role":"staff"}', '--json'];
  const { code, out, err } = await start(folder, ['c.json', 'front.ts', 'back.ts', ...flags]).ended;

  expect([code, JSON.parse(out).passed]).toEqual([0, 1]);
  expect(err).toContain('Noise');
});

it("acts for an end user, with one server as the agent's model and the judge, and counts each token once", async () => {
  const model = await openAiServer(({ messages, tools }) =>
    tools
      ? messages.some(({ role }) => role === 'tool')
        ? { text: textOf(messages.find(({ role }) => role === 'tool')) }
        : { toolCalls: [{ name: 'pay', input: {} }] }
      : { text: '{"reason":"Yes.","pass":true}', usage: { input: 7, output: 1 } },
  );
  onTestFinished(() => model.close());
  const turns = [
    { send: 'Pay', expect: { state: 'input-required', tools: [] } },
    { approve: true, expect: { text: 'Paid for kim', tools: ['pay'], judge: 'It paid' } },
  ];
  const folder = project({
    'agent.ts': `
      import { defineAgent, tool } from 'a2a-cdk/runtime';
      import * as z from 'zod';
      const run = (_, { caller }) => 'Paid for ' + caller.onBehalfOf.id;
      const pay = tool({ name: 'pay', description: 'Pays.', input: z.object({}), needsApproval: true, run });
      export default defineAgent({ name: 'pay', description: 'Pays.', tools: [pay], access: { delegates: () => true } });`,
    'c.json': JSON.stringify({ cases: [{ name: 'Pays', turns }] }),
  });

  const flags = [
    '--caller',
    'front',
    '--on-behalf-of',
    'kim',
    '--model-url',
    model.url,
    '--model',
    'small',
    '--json',
  ];
  const { out } = await start(folder, ['c.json', ...flags]).ended;

  expect(JSON.parse(out)).toMatchObject({
    ok: true,
    usage: { inputTokens: 20, outputTokens: 10 },
    judgeUsage: { inputTokens: 7, outputTokens: 1 },
  });
});

it.each([
  ['an agent', '() => process.exit(0)', {}, 'The agent ended its process (exit code 0)'],
  ['a timer', "() => new Promise(() => setTimeout(() => { throw new Error('Late'); }))", {}, 'exit code 1'],
  ['an endless loop', '() => { for (;;); }', {}, 'The agent blocked its process'],
  ['a check', "() => 'Hi'", { check: 'quit.js' }, 'A check ended the process'],
])('is no success when %s ends the process', async (_, execute, expected, reason) => {
  const folder = project({
    'agent.ts': agentOf('one', execute),
    'quit.js': 'export default () => process.exit(0);',
    'c.json': casesOf({ send: 'Hi', expect: expected }),
  });

  expect(await start(folder, ['c.json', '--timeout', '5']).ended).toMatchObject({
    code: 1,
    err: expect.stringContaining(reason),
  });
});

it("counts another entry's tools, and keeps what an entry writes to its descriptor from the JSON", async () => {
  const pay =
    "{ name: 'pay_out', description: 'Pays.', input: z.object({}), run: () => writeSync(1, 'Paid') }";
  const folder = project({
    'front.ts': agentOf(
      'front',
      "async (turn) => (await A2AAgent.connected('back').invoke('Hi', { parent: turn })).text",
      "import { A2AAgent } from 'a2a-cdk/client';",
    ),
    'back.ts': agentOf(
      'back',
      `async (turn) => (await turn.callTool(${pay}, {})).text`,
      "import { writeSync } from 'node:fs'; import * as z from 'zod'; process.send?.('ready');",
    ),
    'c.json': casesOf(
      { send: 'Hi', expect: { notTools: 'payOut' } },
      { send: 'Hi', expect: { tools: [{ name: 'pay_out', outcome: 'succeeded' }] } },
      { send: 'Hi', expect: { tools: [{ name: 'pay_out', outcome: 'failed' }] } },
    ),
  });

  const { out } = await start(folder, ['c.json', 'front.ts', 'back.ts', '--json']).ended;

  expect(JSON.parse(out).cases.map(({ runs }) => runs[0].turns[0].problems)).toEqual([
    ['The tool payOut ran, and was not to.'],
    [],
    ['The outcome of the tool pay_out is succeeded, and not failed.'],
  ]);
});

it('takes a model that cannot be reached for an error, even where a failure is expected', async () => {
  const model = await openAiServer(() => ({ text: 'Hi' }));
  await model.close();
  const folder = project({
    'agent.ts': agentOf('one', 'undefined'),
    'c.json': casesOf({ send: 'Hi', expect: { state: 'failed' } }),
  });

  const { code, out } = await start(folder, ['c.json', '--model-url', model.url, '--model', 'm']).ended;

  expect([code, out]).toEqual([
    1,
    expect.stringMatching(/^ERROR .*could not use its model.*Nothing answers at/s),
  ]);
});

it.each(['SIGINT', 'SIGTERM'] as const)('exits with 130 on %s, and leaves no data behind', async (signal) => {
  const temporary = scratchFolder();
  const folder = project({
    'agent.ts': agentOf(
      'slow',
      "async (turn) => { console.log('Begun'); await turn.sleep('long', { seconds: 600 }); }",
    ),
    'c.json': casesOf({ send: 'Hi' }),
  });
  const { child, printed, ended } = start(folder, ['c.json'], { TMPDIR: temporary });
  await expect.poll(() => printed.err, { timeout: 90_000 }).toContain('Begun');

  child.kill(signal);

  expect((await ended).code).toBe(130);
  expect(readdirSync(temporary).filter((name) => name.startsWith('a2a-'))).toEqual([]);
});
