import { execFile } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { promisify } from 'node:util';
import { defineAgent } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { mcpClient, mcpTools } from 'a2a-cdk/tools';
import { afterEach, expect, it } from 'vitest';
import { logged } from './support/logged.ts';
import { toolContext } from './support/tool-context.ts';

const script = new URL('support/stdio-server.mjs', import.meta.url).pathname;
const plain = (...args: string[]) => ({ command: process.execPath, args: [script, ...args] });
const lines = logged();
const cleanups: (() => unknown)[] = [];
afterEach(() => Promise.all(cleanups.splice(0).map((cleanup) => cleanup())));

function conversation(options = {}) {
  const context = toolContext();
  const client = mcpClient({ servers: { local: { ...plain(), ...options } } });
  const act = (input: object, overrides = {}) =>
    context.call(client, { server: 'local', ...input }, overrides);
  const use = (tool: string, args = {}, overrides = {}) =>
    act({ action: 'call_tool', tool, arguments: args }, overrides);
  const leave = () => context.evict(client);
  cleanups.push(leave);
  return { ...context, act, use, leave, add: async () => JSON.parse(await use('add')) };
}

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

const RESTARTED = /^Note: local was started again.*\n\{"total":1,/;

it('gives each context a process of its own, which ends with it or on disconnect', async () => {
  const [first, second] = [conversation(), conversation()];
  const added = await Promise.all([first.add(), first.add(), second.add()]);
  expect(added.map(({ total }) => total)).toEqual([1, 2, 1]);
  await first.leave();
  expect(added.map(({ pid }) => isAlive(pid))).toEqual([false, false, true]);
  await second.act({ action: 'disconnect' });
  expect([isAlive(added[2].pid), second.state.size]).toEqual([false, 0]);
});

it('reads replies whose unused fields are null', async () => {
  expect((await conversation(plain('nulls')).add()).total).toBe(1);
});

it('keeps a shared process until its last context leaves, but never shares one across variables', async () => {
  const [first, second] = [conversation({ shared: true }), conversation({ shared: true })];
  const [{ pid }, other] = await Promise.all([first.add(), second.add()]);
  expect(other.pid).toBe(pid);
  expect((await conversation({ shared: true, env: { TOKEN: 'bob' } }).add()).total).toBe(1);
  await first.leave();
  expect(await second.add()).toEqual({ pid, total: 3 });
  await second.leave();
  expect(isAlive(pid)).toBe(false);
});

it("gives a child its own variables and words, and none of the agent's keys", async () => {
  const cwd = realpathSync(tmpdir());
  const { use, act } = conversation({
    ...plain('$HOME; two words'),
    cwd,
    env: async ({ caller }) => ({ TOKEN: caller.id, UNSET: undefined }),
  });
  const seen = JSON.parse(await use('surroundings'));
  expect(seen).toMatchObject({
    cwd,
    args: ['$HOME; two words'],
    env: { TOKEN: 'alice', PATH: process.env.PATH },
  });
  expect(Object.keys(seen.env).filter((name) => /AWS|UNSET|POWERTOOLS/.test(name))).toEqual([]);
  await expect(act({ action: 'list_tools', server: 'node' })).rejects.toThrow('server: Invalid');
});

it('starts a crashed or overflowing server again, and says that its memory is gone', async () => {
  const { use } = conversation();
  await expect(use('crash')).rejects.toThrow('local failed: its process ended with exit code 3.');
  expect(lines).toContainEqual(expect.objectContaining({ mcpServer: 'local', how: 'exit code 3' }));
  expect(await use('add')).toMatch(RESTARTED);
  await expect(use('repeat', { times: 27e6 })).rejects.toThrow('over 26214400 bytes');
  expect(await use('add')).toMatch(RESTARTED);
});

it('keeps a process through a cancel and one timeout, and replaces it after two', async () => {
  const { use, add, turn } = conversation();
  await add();
  const stop = new AbortController();
  const canceled = use('hang', {}, { signal: stop.signal }).catch((error) => error);
  await expect.poll(() => lines.map(({ stderr }) => stderr)).toContain('hanging');
  stop.abort(new Error('Canceled'));
  expect(await canceled).toBe(stop.signal.reason);
  const hasty = conversation({ timeoutSeconds: 1 });
  const hang = () => expect(hasty.use('hang', {}, turn)).rejects.toThrow('did not answer within 1 seconds');
  await hang();
  await hang();
  expect(await use('add')).toMatch(RESTARTED);
});

it('stays within maxProcesses: ends an idle one, an unused one first, and waits for a busy one', async () => {
  const [first, browsing, third, fourth] = [1, 2, 3, 4].map(() => conversation({ maxProcesses: 2 }));
  const { pid } = await first.add();
  await browsing.act({ action: 'list_tools' });
  await third.add();
  expect(isAlive(pid)).toBe(true);
  await fourth.add();
  expect(isAlive(pid)).toBe(false);

  const stop = new AbortController();
  const busy = [third, fourth].map(({ use }) => use('hang', {}, { signal: stop.signal }).catch(() => {}));
  await expect.poll(() => lines.filter(({ stderr }) => stderr === 'hanging')).toHaveLength(2);
  const waiting = first.use('add');
  await expect(conversation({ maxProcesses: 2, timeoutSeconds: 1 }).add()).rejects.toThrow(
    'all 2 of its processes stayed busy',
  );
  stop.abort();
  await Promise.all(busy);
  expect(await waiting).toMatch(RESTARTED);
});

it('logs what a child writes to stderr, within limits', async () => {
  const { use, leave } = conversation();
  await use('chatter', { lines: 300, width: 5000 });
  await leave();
  expect(lines.slice(0, 100).map(({ stderr }) => stderr)).toEqual(Array(100).fill(`${'y'.repeat(2000)}...`));
  expect(lines.slice(100)).toMatchObject([{ message: expect.stringContaining('over 100 lines') }]);
});

it.each([
  [{ command: 'no-such-program' }, 'the command no-such-program was not found'],
  [{ command: 'npx server --key=secret' }, 'the command "npx ..." was not found. Put its arguments in args.'],
  [{ command: script }, 'could not be started (EACCES)'],
  [{ cwd: '/no/such/folder' }, 'its cwd, /no/such/folder, does not exist'],
  [plain('broken'), 'ended with exit code 2'],
  [{ ...plain('silent'), timeoutSeconds: 1 }, 'did not start within 1 seconds'],
])('answers without a server that cannot start, and logs why: %#', async (options, fix) => {
  const tools = [mcpTools({ name: 'local', ...plain(), ...options })];
  const agent = defineAgent({ name: 'desk', description: 'Helps.', model: scriptedModel(['Hello.']), tools });
  expect(await agent.invoke('Hi')).toMatchObject({ state: 'completed', text: 'Hello.' });
  expect(lines.find(({ toolSet }) => toolSet).error.cause.fix).toContain(fix);
});

it('logs the last words of a server that fails as it starts', async () => {
  await expect(conversation(plain('broken')).add()).rejects.toThrow('The log has what it wrote');
  expect(lines.map(({ stderr }) => stderr)).toContain('API_KEY is not set');
});

it('kills a child that ignores both its closed input and SIGTERM when the agent closes', async () => {
  const agent = defineAgent({
    name: 'desk',
    description: 'Helps.',
    strictToolPolicy: true,
    model: scriptedModel([{ tool: 'local_add', input: {} }, ({ lastText }) => lastText]),
    tools: [mcpTools({ name: 'local', ...plain('stubborn') })],
  });
  const { pid } = JSON.parse((await agent.invoke('Add')).text);
  await agent.close();
  expect(isAlive(pid)).toBe(false);
});

it('lets a script end after invoke, and takes the child with it', async () => {
  const source = `
    import { defineAgent } from './lambda/agent/define-agent.ts';
    import { scriptedModel } from './lambda/testing/scripted-model.ts';
    import { mcpTools } from './lambda/tools/mcp-client.ts';
    const model = scriptedModel([{ tool: 'local_add', input: {} }, ({ lastText }) => lastText]);
    const tools = [mcpTools({ name: 'local', ...${JSON.stringify(plain('lingering'))} })];
    console.log((await defineAgent({ name: 'desk', description: 'Helps.', model, tools }).invoke('Add')).text);`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', source], {
    timeout: 60_000,
  });
  await expect.poll(() => isAlive(JSON.parse(stdout).pid)).toBe(false);
});

it('speaks to a server that takes only the 2026 revision', async () => {
  const source = `
    import { McpServer } from '@modelcontextprotocol/server';
    import { serveStdio } from '@modelcontextprotocol/server/stdio';
    serveStdio(() => {
      const server = new McpServer({ name: 'modern', version: '1' });
      server.registerTool('greet', {}, () => ({ content: [{ type: 'text', text: 'Hello.' }] }));
      return server;
    }, { legacy: 'reject' });`;
  expect(await conversation({ args: ['--input-type=module', '-e', source] }).use('greet')).toBe('Hello.');
});

it.each([
  [{ url: 'https://example.com' }, 'give url or command, not both'],
  [{ command: undefined }, 'command is the name or path of a program'],
  [{ args: '--stdio' }, 'args is a list of strings'],
  [{ env: ['A=1'] }, 'env is an object'],
  [{ headers: {} }, 'has no option headers'],
  [{ shared: 'no' }, 'shared is true or false'],
  [{ shared: true, env: () => ({}) }, "first caller's env"],
  [{ maxProcesses: 0 }, 'maxProcesses is 0'],
])('refuses %j at once', (options: any, problem) => {
  expect(() => mcpTools({ name: 'local', ...plain(), ...options })).toThrow(problem);
});
