import { A2AAgent } from 'a2a-cdk/client';
import { tool } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { collectSpans } from '../../../lambda/telemetry/lifecycle.ts';
import { sendInBackground } from '../../../cli/remote/background.ts';
import { agentWith, serveConsole } from './served-console.ts';

const apiKeys = new Map([
  ['alice', ['a-key']],
  ['bob', ['b-key']],
]);

it("gives a task's traces to its caller alone, on either binding", async () => {
  const execute = () => 'Done.';
  const { url, server, close } = await serveConsole(agentWith({ execute }), { apiKeys });
  onTestFinished(close);
  const { taskId } = await new A2AAgent({ endpoint: url, auth: { type: 'apiKey', key: 'a-key' } }).invoke(
    'Hi',
  );
  const read = (headers) => fetch(`${url}console/traces?task=${taskId}`, { headers });
  const count = async (headers) => ((await (await read(headers)).json()) as any).traces.length;

  for (const binding of ['JSONRPC', 'HTTP+JSON']) {
    await server.serve(agentWith({ execute, bindings: [binding] }));
    expect(await count({ 'x-api-key': 'a-key' })).toBe(1);
    expect(await count({ 'x-api-key': 'b-key' })).toBe(0);
    expect(await count({})).toBe(0);
  }
  expect((await read({ 'x-api-key': 'a-key', origin: 'http://127.0.0.1:1' })).status).toBe(403);

  const redirect = await fetch(url, { headers: { accept: 'text/html' }, redirect: 'manual' });
  expect(redirect.headers.get('location')).toBe('/console');
});

const as = (endpoint: string, key: string) => new A2AAgent({ endpoint, auth: { type: 'apiKey', key } });

async function served(agents, settings = {}) {
  const dev = await serveConsole(agents, { apiKeys, ...settings });
  onTestFinished(dev.close);
  const ask = (route: string, key = 'a-key', method = 'GET') =>
    fetch(`${dev.url}console/${route}`, { method, headers: { 'x-api-key': key } });
  return {
    ...dev,
    ask,
    read: async (route: string, key?: string): Promise<any> => (await ask(route, key)).json(),
  };
}

it("refuses another caller a task's details, waits and files", async () => {
  const { url, ask, read } = await served(
    agentWith({
      async execute(turn) {
        await turn.step('save', () => turn.workspace.write('note.txt', 'Private'));
        await turn.sleep('nap', { seconds: 3600 });
      },
    }),
  );
  const auth = { type: 'apiKey', key: 'a-key' } as const;
  const { taskId, contextId } = await sendInBackground({ endpoint: url, auth }, [{ text: 'Hi' }]);
  await expect.poll(async () => (await read(`insights?task=${taskId}`)).waits.length).toBe(1);
  const [{ target }] = (await read(`insights?task=${taskId}`)).waits;
  const [{ id: span }] = (await read(`traces?task=${taskId}`)).traces;
  const routes = [
    ['GET', `insights?task=${taskId}`],
    ['GET', `inspect?task=${taskId}`],
    ['GET', `span?task=${taskId}&span=${span}`],
    ['GET', `file?context=${contextId}&path=note.txt`],
    ['POST', `skip?task=${taskId}&sleep=${target}`],
  ];
  const statuses = async (key: string) => {
    const found: number[] = [];
    for (const [method, route] of routes) found.push((await ask(route, key, method)).status);
    return found;
  };

  expect(await statuses('b-key')).toEqual(Array(5).fill(404));
  expect(await statuses('wrong')).toEqual(Array(5).fill(401));
  expect((await ask('status', 'wrong')).status).toBe(401);
  expect(await read(`files?context=${contextId}`, 'b-key')).toEqual({ files: [] });
  expect(await read(`labels?task=${taskId}`, 'b-key')).toEqual({ tasks: [] });
  expect((await ask(`file?context=${contextId}&path=../../a2a.sqlite`)).status).toBe(400);
  expect(await statuses('a-key')).toEqual(Array(5).fill(200));
  expect((await ask(routes[4][1], 'a-key', 'POST')).status).toBe(404);
});

it("joins no other caller's request to a trace, even one that names a span of it as its parent", async () => {
  const { url, read } = await served(agentWith({ execute: (turn) => turn.step(turn.text, () => 'Done.') }));
  const { taskId } = await as(url, 'a-key').invoke('alice');
  const spansOf = async () => (await read(`traces?task=${taskId}`)).traces.flatMap(({ spans }) => spans);
  const before = await spansOf();

  for (const { traceId, spanId } of before) {
    const sent = await fetch(`${url}message:send`, {
      method: 'POST',
      headers: {
        'x-api-key': 'b-key',
        'a2a-version': '1.0',
        'content-type': 'application/json',
        traceparent: `00-${traceId}-${spanId}-01`,
      },
      body: JSON.stringify({ message: { messageId: spanId, role: 'ROLE_USER', parts: [{ text: 'bob' }] } }),
    });
    expect(await sent.text()).toContain('TASK_STATE_COMPLETED');
  }

  expect(before.map(({ name }) => name)).toContain('step alice');
  expect((await spansOf()).map(({ spanId }) => spanId)).toEqual(before.map(({ spanId }) => spanId));
});

it("keeps a tool's input and its error from the caller's task, and from every exporter", async () => {
  const exported: unknown[] = [];
  onTestFinished(await collectSpans((span) => exported.push(span)));
  const run = () => Promise.reject(new Error('the-real-cause'));
  const { url, read } = await served(
    agentWith({
      tools: [tool({ name: 'look', description: 'Looks.', input: z.object({ id: z.string() }), run })],
      model: scriptedModel([{ tool: 'look', input: { id: 'the-input' } }, new Error('the-real-cause')]),
    }),
  );

  const result = await as(url, 'a-key').invoke('Hi');

  expect(JSON.stringify([result, exported])).toMatch(/failed.*execute_tool look/);
  expect(JSON.stringify([result, exported])).not.toMatch(/the-input|the-real-cause/);
  expect(await read(`inspect?task=${result.taskId}`)).toMatchObject({
    states: ['failed'],
    toolCalls: [{ tool: 'look', input: { id: 'the-input' }, outcome: 'failed' }],
    errors: [{ name: 'Error', message: 'the-real-cause' }],
  });
});

it.for([{}, { publicUrl: 'https://agents.example/team' }, { apiKeys: new Map() }])(
  'has each agent call the others under its own name: %j',
  async (settings) => {
    const relay = (name: string, next: string) =>
      agentWith({
        name,
        execute: async (turn) =>
          `${name} for ${turn.caller.id}, ${(await A2AAgent.connected(next).invoke('Hi', { parent: turn })).text}`,
      });
    const last = agentWith({ name: 'Último Paso', execute: ({ caller }) => `last for ${caller.id}` });
    const { url, read } = await served([relay('front', 'middle'), relay('middle', 'end'), last], {
      aliases: new Map([['end', 'Último Paso']]),
      ...settings,
    });
    const reply = await fetch(`${url}message:send`, {
      method: 'POST',
      headers: { 'x-api-key': 'a-key', 'a2a-version': '1.0', 'content-type': 'application/json' },
      body: JSON.stringify({ message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'Hi' }] } }),
    });
    const { task } = (await reply.json()) as any;

    expect(task.artifacts[0].parts[0].text).toMatch(/^front for \S+, middle for front, last for middle$/);
    const { traces } = await read(`traces?task=${task.id}`);
    expect(
      traces.map(({ spans }) => spans.flatMap(({ name }) => /^invoke_agent (.*)/.exec(name)?.[1] ?? [])),
    ).toEqual([['front', 'middle', 'Último Paso']]);
  },
);

it('lets a skipped sleep win its race with a question', async () => {
  const { url, ask, read } = await served(
    agentWith({
      execute: (turn) =>
        Promise.race([
          turn.ask('day', 'When?').then(() => 'Answered'),
          turn.sleep('patience', { seconds: 3600 }).then(() => 'Too late'),
        ]),
    }),
  );
  const client = as(url, 'a-key');
  const { taskId, contextId } = await client.invoke('Hi');
  const [{ target }] = (await read(`insights?task=${taskId}`)).waits;
  await ask(`skip?task=${taskId}&sleep=${target}`, 'a-key', 'POST');
  const skippedAt = Date.now();
  await expect.poll(Date.now).toBeGreaterThan(skippedAt);

  expect((await client.invoke('Monday', { taskId, contextId })).text).toBe('Too late');
});

it.for([false, true])(
  "finds another agent's sleep with no trace of the call; on behalf: %s",
  async (onBehalfOf) => {
    const back = A2AAgent.connected('back', { durable: true, onBehalfOf });
    const { url, read } = await served([
      agentWith({ name: 'front', execute: async (turn) => (await back.invoke('Hi', { parent: turn })).text }),
      agentWith({
        name: 'back',
        access: { delegates: () => true },
        execute: (turn) => turn.sleep('nap', { seconds: 3600 }),
      }),
    ]);
    const sent = await fetch(`${url}message:send`, {
      method: 'POST',
      headers: {
        'x-api-key': 'a-key',
        'a2a-version': '1.0',
        'content-type': 'application/json',
        traceparent: `00-${'1'.repeat(32)}-${'2'.repeat(16)}-00`,
      },
      body: JSON.stringify({
        message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'Hi' }] },
        configuration: { returnImmediately: true },
      }),
    });
    const { id } = ((await sent.json()) as any).task;

    await expect
      .poll(async () => (await read(`insights?task=${id}`)).waits)
      .toMatchObject([{ agent: 'back', name: 'nap' }]);
    expect(await read(`traces?task=${id}`)).toEqual({ traces: [] });
  },
);

it('names the sub-agent that failed, and each error of a step that was retried', async () => {
  const inner = agentWith({ name: 'inner', execute: () => Promise.reject(new Error('Broken')) });
  let attempts = 0;
  const flaky = () => (attempts++ === 0 ? Promise.reject(new Error('Busy')) : 'Done.');
  const { url, read } = await served(
    agentWith({
      async execute(turn) {
        await inner.invoke('Hi', { parent: turn });
        return turn.step('flaky', flaky, { idempotent: true, retries: 1 });
      },
    }),
  );
  const { taskId } = await as(url, 'a-key').invoke('Hi');

  expect((await read(`insights?task=${taskId}`)).problems).toMatchObject([
    { agent: 'inner', fault: { message: 'Broken' } },
    { agent: 'sample', message: 'A step threw, and runs again (step=flaky)', fault: { message: 'Busy' } },
  ]);
});

it('refuses two agents with one address, and a connection to an agent that is not served', async () => {
  const named = (...names: string[]) => names.map((name) => agentWith({ name, execute: () => 'Hi' }));
  const { server } = await served(named('front', 'Back office'), {
    aliases: new Map([['b', 'Back office']]),
  });

  await expect(server.serve(...named('back-office'))).rejects.toThrow(/Two agents have a name like/);
  await expect(server.serve(...named('front', 'other'))).rejects.toThrow(
    /--connect b takes .*: front, other/,
  );
});
