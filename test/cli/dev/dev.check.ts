import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { A2AAgent } from 'a2a-cdk/client';
import { expect, it, onTestFinished } from 'vitest';
import { sendInBackground } from '../../../cli/remote/background.ts';
import { resultOf } from '../../../lambda/core/contracts/invokable.ts';
import { listen } from '../../rig/loopback.ts';
import { scratchFolder } from '../../support/scratch.ts';
import { cli } from '../run-cli.ts';
import { ROOT, startDev } from './start-dev.ts';

const ORDER_STATUS = join(ROOT, 'examples/order-status.ts');

const agentSource = (body: string) => `
  import { defineAgent } from 'a2a-cdk/runtime';
  import { word } from './word';
  export default defineAgent({ name: 'words', description: 'Says a word.', execute: async (turn) => { ${body} } });`;

it('serves the order example with a curl line that works, and explains a busy port and folder', async () => {
  const folder = scratchFolder();
  const dev = await startDev(folder, [
    ORDER_STATUS,
    '--api-key',
    "alice=it's=$key",
    '--api-key',
    'bob=other',
    '--cors',
    'http://LOCALHOST:5173/',
  ]);
  const as = (key: string) => new A2AAgent({ endpoint: dev.url, auth: { type: 'apiKey', key } });

  const { stdout } = await promisify(execFile)('sh', ['-c', /curl .*/.exec(dev.output())![0]]);
  const { task } = JSON.parse(stdout).result;
  expect(task.artifacts[0].parts[0].text).toBe('Order A-1001: shipped');
  expect((await as('other').invoke(' A-1003\n')).text).toBe('Order A-1003: delivered');
  expect((await as('other').invoke('constructor')).text).toBe('Send an order id, such as A-1001.');
  await expect(as('other').getTask(task.id)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });

  const statusWith = async (headers) =>
    (await once(get(`${dev.url}.well-known/agent-card.json`, { headers }), 'response'))[0].resume()
      .statusCode;
  expect(await statusWith({ host: 'localhost' })).toBe(200);
  expect(await statusWith({ host: 'rebound.example' })).toBe(403);
  expect(await statusWith({ origin: 'https://other.example' })).toBe(403);
  const fromPage = (path: string) => fetch(dev.url + path, { headers: { origin: 'http://localhost:5173' } });
  const card = await fromPage('.well-known/agent-card.json');
  expect([card.status, card.headers.get('access-control-allow-origin')]).toEqual([
    200,
    'http://localhost:5173',
  ]);
  expect([(await fetch(`${dev.url}console`)).status, (await fromPage('console')).status]).toEqual([200, 401]);

  const second = (port: string) =>
    cli(['dev', ORDER_STATUS, '--no-watch', '--port', port, '--data-dir', join(folder, '.a2a')]);
  expect(await second(new URL(dev.url).port)).toMatchObject({
    code: 1,
    err: expect.stringMatching(/Port \d+ is in use.*--port/),
  });
  expect(await second('0')).toMatchObject({
    code: 1,
    err: expect.stringMatching(/in use by another server.*--data-dir/),
  });

  rmSync(join(folder, '.a2a'), { recursive: true });
  await expect.poll(dev.output).toMatch(/was deleted.*Reloaded/s);
  expect((await as('other').listTasks()).tasks).toEqual([]);
  expect((await as('other').invoke('A-1003')).state).toBe('completed');
  expect(await dev.stop('SIGINT')).toBe(0);
});

it('reloads, survives a syntax error, and after kill -9 resumes a turn without waiting for its lease', async () => {
  const folder = scratchFolder({
    '.env': 'GREETING=Hello\nAWS_REGION=from-the-file',
    'word.ts': `export const word: string = 'one';`,
    'agent.ts': agentSource(`
      const { GREETING, AWS_REGION, AWS_EC2_METADATA_DISABLED, A2A_CONNECTIONS, HANG } = process.env;
      if (turn.text === 'settings') return [{ data: [AWS_REGION, AWS_EC2_METADATA_DISABLED, JSON.parse(A2A_CONNECTIONS)] }];
      if (turn.text === 'work' && HANG) await new Promise(() => console.log('hanging'));
      return GREETING + ' ' + word;`),
  });
  const connect = ['--connect', 'orders=localhost:9001', '--connect-key', 'orders=k=='];
  // The lease outlasts the test, so only voiding it lets the turn resume.
  const dev = await startDev(folder, connect, {
    HANG: '1',
    A2A_LEASE_SECONDS: '600',
    AWS_EC2_METADATA_DISABLED: undefined,
  });
  const agent = new A2AAgent({ endpoint: dev.url });
  const first = await agent.invoke('hi');
  expect(first.text).toBe('Hello one');
  expect((await agent.invoke('settings')).parts[0].data).toEqual([
    'us-west-2',
    'true',
    { orders: { url: 'http://localhost:9001/', auth: { type: 'apiKey', value: 'k==' } } },
  ]);

  writeFileSync(join(folder, 'word.ts'), 'export const word = ;');
  await expect.poll(dev.output).toMatch(/word.ts:1:20.*Not reloaded/s);
  expect((await agent.invoke('hi')).text).toBe('Hello one');

  writeFileSync(join(folder, 'word.ts'), `export const word = 'two';`);
  await expect.poll(dev.output).toContain('Reloaded agent.ts');
  writeFileSync(join(folder, '.env'), 'GREETING=Hi');
  await expect.poll(dev.output).toMatch(/Reloaded.*Reloaded/s);
  expect((await agent.invoke('hi')).text).toBe('Hi two');

  const { taskId } = await sendInBackground({ endpoint: dev.url }, [{ text: 'work' }]);
  await expect.poll(dev.output).toContain('hanging');
  await dev.stop('SIGKILL');

  const again = new A2AAgent({ endpoint: (await startDev(folder, ['--no-watch'])).url });
  expect((await resultOf(again.watchTask(taskId))).text).toBe('Hi two');
  expect((await again.getTask(first.taskId!)).text).toBe('Hello one');
});

it('gives up a load that never ends for the next save, and for Ctrl-C', async () => {
  const hanging = (mark: string) =>
    `export const word = ''; console.log('${mark}'); await new Promise(() => {});`;
  const folder = scratchFolder({
    'word.ts': "export const word = 'one';",
    'agent.ts': agentSource('return word;'),
  });
  const dev = await startDev(folder, []);

  writeFileSync(join(folder, 'word.ts'), hanging('First wait'));
  await expect.poll(dev.output).toContain('First wait');
  writeFileSync(join(folder, 'word.ts'), "export const word = 'two';");
  await expect.poll(dev.output).toContain('Reloaded');
  writeFileSync(join(folder, 'word.ts'), hanging('Second wait'));
  await expect.poll(dev.output).toContain('Second wait');

  expect((await new A2AAgent({ endpoint: dev.url }).invoke('Hi')).text).toBe('two');
  expect(await dev.stop('SIGINT')).toBe(0);
  expect(dev.output()).not.toContain('Not reloaded');
});

it('follows a later agent through a clash of names, a new name and a deleted folder', async () => {
  const named = (name: string) => agentSource('return word;').replace("'words'", `'${name}'`);
  const folder = scratchFolder({
    'word.ts': "export const word = 'Hi';",
    'a.ts': named('a'),
    'b.ts': named('b'),
  });
  const dev = await startDev(folder, ['a.ts', 'b.ts']);

  writeFileSync(join(folder, 'b.ts'), named('a'));
  await expect.poll(dev.output).toContain("Two agents have a name like 'a'");
  writeFileSync(join(folder, 'a.ts'), named('z'));
  await expect.poll(dev.output).toContain(`Reloaded b.ts. It is now at ${dev.url}agents/a/`);
  rmSync(join(folder, '.a2a/agents'), { recursive: true });
  await expect.poll(dev.output).toMatch(/agents.a was deleted.*Reloaded b.ts/s);

  expect((await new A2AAgent({ endpoint: `${dev.url}agents/a/` }).invoke('Hi')).text).toBe('Hi');
});

it.each([
  ['export default {', /does not build.*Expected identifier/s],
  ['export const agent = 1;', /default export of .* is not an agent/],
  [`import 'not-installed';`, /Could not resolve.*npm install/s],
  ['throw new Error("No config.");', /failed as it loaded.\nNo config/],
])('exits 1 when it starts on %s', async (source, reason) => {
  const folder = scratchFolder({ 'agent.ts': source });

  const result = await cli([
    'dev',
    join(folder, 'agent.ts'),
    '--port',
    '0',
    '--data-dir',
    join(folder, '.a2a'),
  ]);

  expect(result).toMatchObject({ code: 1, err: expect.stringMatching(reason) });
});

it('finds an --external package beside the entry, wherever the data folder is', async () => {
  const folder = scratchFolder({
    'agent.ts': `import word from 'native'; throw new Error(word);`,
    'node_modules/native/index.js': `module.exports = 'Found it.';`,
  });
  const flags = ['--port', '0', '--external', 'native', '--data-dir', scratchFolder()];

  expect((await cli(['dev', join(folder, 'agent.ts'), ...flags])).err).toContain('Found it.');
});

it("loads an unbundled package afresh on each load, and names the agent's own line in an error", async () => {
  const folder = scratchFolder({
    'node_modules/models/index.js': `exports.folder = __dirname; exports.registered = [];`,
    'tools/register.ts': `import { registered } from 'models';\nthrow new Error('Models: ' + registered.push('Order'));`,
    'agent.ts': `import './tools/register';`,
  });
  const load = `
    const { AgentLoader } = await import(${JSON.stringify(join(ROOT, 'cli/dev/agent-loader.ts'))});
    const loader = new AgentLoader('agent.ts', ${JSON.stringify(scratchFolder())}, {});
    for (const _ of [1, 2]) await loader.load().catch((error) => console.log(error.message));`;
  const flags = ['--experimental-strip-types', '--enable-source-maps', '--input-type=module'];

  const { stdout } = await promisify(execFile)(process.execPath, [...flags, '-e', load], { cwd: folder });

  expect(stdout.match(/Models: \d/g)).toEqual(['Models: 1', 'Models: 1']);
  expect(stdout).toContain(`${folder}/tools/register.ts:2:7`);
});

it.each([
  [['--jwt-issuer', 'https://issuer.example'], 'Give --jwt-audience or --jwt-client-id'],
  [
    ['--jwt-issuer', 'issuer.example', '--jwt-audience', 'a'],
    "--jwt-issuer is 'issuer.example'; give an https",
  ],
  [['--jwt-scope', 'read'], 'need --jwt-issuer'],
  [['--cors', 'http://*.example.com'], 'one origin with no wildcard'],
  [['--model', 'qwen3'], '--model-url and --model go together'],
  [['--connect', 'orders=order-status'], '--connect orders must be a URL'],
  [[ORDER_STATUS], 'is given twice'],
])('refuses %j', async (args, reason) => {
  expect(
    await cli(['dev', ORDER_STATUS, ...args, '--port', '0', '--data-dir', scratchFolder()]),
  ).toMatchObject({
    code: 2,
    err: expect.stringContaining(reason),
  });
});

it('explains an --aws-endpoint that is no emulator', async () => {
  const other = await listen((_request, response) => response.writeHead(404).end());
  onTestFinished(() => other.close());

  const result = await cli([
    'dev',
    ORDER_STATUS,
    '--port',
    '0',
    '--data-dir',
    scratchFolder(),
    '--aws-endpoint',
    other.url,
  ]);

  expect(result).toMatchObject({ code: 1, err: expect.stringContaining('needs a running emulator') });
});
