import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { tool as checkTool } from '../../lambda/core/tools/define-tool.ts';
import { specOf } from '../../lambda/core/tools/schemas.ts';
import { mcpClient, mcpTools } from '../../lambda/tools/mcp-client.ts';
import { listen } from '../rig/loopback.ts';
import { PIXEL, startMcpServer } from './support/mcp-server.ts';
import { toolContext } from './support/tool-context.ts';

const server = await startMcpServer();
afterAll(() => server.close());
beforeEach(() => {
  server.sessions.clear();
  server.requests.length = server.events.length = 0;
});

const url = `${server.url}/mcp`;
const client = (options = {}) => mcpClient({ servers: { counter: { url, ...options } } });
const use = (tool: string, args = {}) => ({ action: 'call_tool', server: 'counter', tool, arguments: args });
const add = use('add', { amount: 1 });
const list = { action: 'list_tools', server: 'counter' };

describe('mcpClient', () => {
  it('opens one session for parallel calls, resumes it, and never repeats a request id in it', async () => {
    const { call } = toolContext();
    expect(await Promise.all([1, 2, 3].map(() => call(client(), add)))).toEqual([
      'total 1',
      'total 2',
      'total 3',
    ]);
    expect(JSON.parse(await call(client(), list))[0]).toMatchObject({
      name: 'add',
      inputSchema: { required: ['amount'] },
    });
    expect(server.sessions.size).toBe(1);
    const resumed = server.requests.filter(({ body }) => body.method.startsWith('tools/'));
    expect(new Set(resumed.map(({ body }) => body.id)).size).toBe(4);
    expect(resumed.at(-1)!.headers.get('mcp-protocol-version')).toBe('2025-11-25');
  });

  it('says when the session has expired, and ends it on disconnect', async () => {
    const { call } = toolContext();
    await call(client(), add);
    server.sessions.clear();
    expect(await call(client(), add)).toMatch(/session with counter has expired.*\ntotal 1$/);
    await call(client(), { action: 'disconnect', server: 'counter' });
    expect(server.sessions.size).toBe(0);
    expect(await call(client(), add)).toBe('total 1');
  });

  it('speaks the 2026 revision, which has no session to keep', async () => {
    const { call, state } = toolContext();
    const modern = client({ url: `${server.url}/modern` });
    expect(await call(modern, list)).toContain('Adds to a total.');
    expect(await call(modern, add)).toBe('total 1');
    expect(state.size).toBe(0);
  });

  it('cancels a call at its time limit or with its turn, and keeps the session', async () => {
    const { call } = toolContext();
    await call(client(), add);
    await expect(call(client({ timeoutSeconds: 1 }), use('hang'))).rejects.toThrow(
      'did not answer within 1 seconds',
    );
    await expect.poll(() => server.events).toEqual(['hanging', 'canceled']);

    const turn = new AbortController();
    const outcome = call(client(), use('hang'), { signal: turn.signal }).catch((error) => error);
    await expect.poll(() => server.events).toHaveLength(3);
    turn.abort(new Error('Canceled'));
    expect(await outcome).toBe(turn.signal.reason);
    await expect.poll(() => server.events).toHaveLength(4);
    expect(await call(client(), add)).toBe('total 2');
  });

  it('passes on images, structured results and errors, and bounds what it reads', async () => {
    const { call, shown } = toolContext();
    await call(client(), use('pictures.pixel'));
    expect(shown).toMatchObject([{ raw: Buffer.from(PIXEL, 'base64'), mediaType: 'image/png' }]);
    expect(await call(client(), use('find', { id: '7' }))).toBe('{"query":{"id":"7"}}');
    await expect(call(client(), use('add', { amount: 'one' }))).rejects.toThrow('amount');
    await expect(call(client(), use('subtract'))).rejects.toThrow('subtract not found');
    expect(await call(client(), use('repeat', { times: 60_000 }))).toContain('[10000 characters left out]');
    await expect(call(client(), use('repeat', { times: 27e6 }))).rejects.toThrow('over 26214400 bytes');
  });

  it("reaches only the listed servers and tools, with the caller's headers", async () => {
    const { call } = toolContext();
    const limited = client({
      tools: ['add'],
      headers: async ({ caller }) => ({ authorization: `Bearer ${caller.id}` }),
    });
    await expect(call(limited, { ...add, server: url })).rejects.toThrow('server: Invalid');
    await expect(call(limited, use('hang'))).rejects.toThrow('offers only these tools: add');
    expect(server.requests).toEqual([]);
    expect(JSON.parse(await call(limited, list))).toMatchObject([{ name: 'add' }]);
    expect(new Set(server.requests.map(({ headers }) => headers.get('authorization')))).toEqual(
      new Set(['Bearer alice']),
    );
  });

  it('follows a paged list, and cuts an endless one short', async () => {
    const { call } = toolContext();
    const paged = (last: number) =>
      client({
        async fetch(target, init) {
          const { id, method, params } = JSON.parse(init.body);
          if (method !== 'tools/list') return fetch(target, init);
          const page = Number(params.cursor ?? 1);
          const tools = [{ name: `tool${page}`, inputSchema: { type: 'object' } }];
          return Response.json({
            jsonrpc: '2.0',
            id,
            result: { tools, nextCursor: page < last ? String(page + 1) : undefined },
          });
        },
      });
    expect(JSON.parse(await call(paged(2), list))).toMatchObject([{ name: 'tool1' }, { name: 'tool2' }]);
    expect(await call(paged(Infinity), list)).toMatch(/over 50 pages long.\n.*"tool50"/);
  });

  it('names the server that refuses, hangs up or stays silent, without its URL', async () => {
    const { call } = toolContext();
    await expect(call(client({ url: `${server.url}/locked` }), add)).rejects.toThrow(
      /counter failed: .*HTTP 401/,
    );
    const broken = await listen(
      (request, response) => request.url!.startsWith('/silent') || response.destroy(),
    );
    await expect(call(client({ url: `${broken.url}/?key=secret` }), add)).rejects.toThrow(
      /^MCP server counter failed: (?!.*secret)/,
    );
    await expect(call(client({ url: `${broken.url}/silent`, timeoutSeconds: 1 }), add)).rejects.toThrow(
      'within 1 seconds',
    );
    await broken.close();
  });

  it('refuses bad options at once', () => {
    expect(() => mcpClient({ servers: {} })).toThrow('list a server');
    expect(() => client({ url: 'npx some-server' })).toThrow('must start with https://');
    expect(() => client({ url: undefined })).toThrow('must start with https://');
    expect(() => client({ timeoutSeconds: 0 })).toThrow('timeoutSeconds is 0');
    expect(() => mcpTools({ name: 'two words', url })).toThrow('a name is');
  });
});

describe('mcpTools', () => {
  it("gives tools that Bedrock accepts, in the context's one session", async () => {
    const { call, turn } = toolContext();
    const tools = await mcpTools({ name: 'counter', url, needsApproval: ['hang'] }).load(turn);
    expect(tools.map(({ name, needsApproval = false }) => [name, needsApproval])).toEqual([
      ['counter_add', false],
      [expect.stringMatching(/^counter_pictures_pixel_\w{6}$/), false],
      ['counter_repeat', false],
      ['counter_find', false],
      ['counter_hang', true],
    ]);
    expect(() => checkTool({ ...tools[0], approvedBy: 'managers' })).not.toThrow();
    expect(specOf(tools[3]).inputSchema).toEqual({
      type: 'object',
      description: 'Give the arguments ["id"] or ["email"].',
      properties: { id: { type: 'string' }, email: { type: 'string' } },
    });
    expect(await call(tools[1], {})).toBe('[image/png]');
    expect(await call(tools[0], { amount: 2 })).toBe('total 2');
    expect(await call(client(), add)).toBe('total 3');
  });
});
