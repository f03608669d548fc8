// The client, the HTTP app, the task service and the agent loop together.
import { json, text } from 'node:stream/consumers';
import { afterAll, beforeEach, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { defineAgent } from '../../lambda/agent/define-agent.ts';
import { A2AAgent } from '../../lambda/client/index.ts';
import { tool } from '../../lambda/core/tools/define-tool.ts';
import { createHttpApp } from '../../lambda/http/app.ts';
import { apiKeyAuthenticator } from '../../lambda/http/auth/api-key.ts';
import { bedrock } from '../../lambda/models/bedrock/bedrock-model.ts';
import { memorySessionStore } from '../../lambda/stores/memory/memory-session-store.ts';
import type { FinishedSpan } from '../../lambda/telemetry/finished-span.ts';
import { collectSpans, flushTelemetry } from '../../lambda/telemetry/lifecycle.ts';
import { scriptedModel, type ScriptStep } from '../../lambda/testing/index.ts';
import { inOrder, startBedrockMock } from '../rig/bedrock/bedrock-mock.ts';
import { listen } from '../rig/loopback.ts';
import { memoryService } from '../support/memory-backend.ts';

const MARKER = 'plum-marker';
const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';

let spans: FinishedSpan[] = [];
let exported = '';
let logged = '';
let pushes: { traceparent: unknown; event: any }[] = [];

const collector = await listen(async (request, response) => {
  exported += await text(request);
  response.end();
});
const webhook = await listen(async (request, response) => {
  pushes.push({ traceparent: request.headers.traceparent, event: await json(request) });
  response.writeHead(request.url?.includes(MARKER) ? 500 : 200).end(MARKER);
});
afterAll(() => Promise.all([collector.close(), webhook.close()]));

vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', collector.url).stubEnv('POWERTOOLS_LOG_LEVEL', 'DEBUG');
vi.spyOn(console, 'error').mockImplementation((_, line) => (logged += `${line}\n`));
await collectSpans((span) => spans.push(span));
beforeEach(async () => {
  await flushTelemetry();
  [spans, pushes, exported, logged] = [[], [], '', ''];
});

const look = tool({
  name: 'look',
  description: 'Looks.',
  input: z.object({ at: z.string() }),
  run: ({ at }) => (at === MARKER ? Promise.reject(new RangeError(`No ${at}.`)) : 'seen'),
  idempotent: true,
});

/** Wake-ups wait in a list, so that only stored state can carry a trace to them. */
function startServer(script: ScriptStep[], sessions = memorySessionStore()) {
  const agent = defineAgent({
    name: 'orders',
    description: 'Finds orders.',
    model: scriptedModel(script),
    tools: [look],
    outbound: { allowLoopback: true },
  });
  const wakeUps: string[] = [];
  const queue = { send: async (message: string) => void wakeUps.push(message) };
  const { service, backend } = memoryService(agent, { backend: { queue, sessions } });
  const app = createHttpApp({
    agent,
    tasks: service,
    authenticator: apiKeyAuthenticator({ alice: `${MARKER}-0123456789` }),
  });
  return {
    app,
    async send(parts: object[], configuration: object) {
      const headers = {
        'content-type': 'application/json',
        'a2a-version': '1.0',
        'x-api-key': `${MARKER}-0123456789`,
        'user-agent': MARKER,
        traceparent: `00-${TRACE_ID}-00f067aa0ba902b7-01`,
      };
      const params = {
        message: { messageId: 'm1', role: 'ROLE_USER', parts, metadata: { note: MARKER } },
        configuration,
      };
      const body = JSON.stringify({ jsonrpc: '2.0', id: MARKER, method: 'SendMessage', params });
      const response = await app.fetch(
        new Request(`http://127.0.0.1/?q=${MARKER}`, { method: 'POST', headers, body }),
      );
      const { result }: any = await response.json();
      await service.idle();
      return result.task;
    },
    /** Delivers the waiting wake-ups, each to a new instance. */
    async wake() {
      for (const message of wakeUps.splice(0)) {
        const worker = memoryService(agent, { backend }).service;
        await worker.wake(message, {});
        await worker.idle();
      }
    },
  };
}

const named = (name: string) => spans.filter((span) => span.name === name);
const parentOf = (child: FinishedSpan) => spans.find((span) => span.spanId === child.parentSpanId)?.name;

it('nests server, agent, model and tool spans beneath the client span', async () => {
  const { app } = startServer([{ tool: 'look', input: { at: 'A-1' } }, 'Shipped.']);
  const client = new A2AAgent({
    endpoint: 'http://127.0.0.1/',
    auth: { type: 'apiKey', key: `${MARKER}-0123456789` },
    fetch: (...request) => app.fetch(new Request(...request)),
  });
  expect((await client.invoke(MARKER)).text).toBe('Shipped.');
  await expect.poll(() => named('invoke_agent orders')).toHaveLength(1);
  const [turn] = named('invoke_agent orders');
  await expect.poll(() => parentOf(turn)).toBe('a2a.server SendStreamingMessage');
  expect(parentOf(spans.find((span) => span.spanId === turn.parentSpanId)!)).toMatch(/^a2a\.client /);
  expect([...named('chat scripted'), ...named('execute_tool look')].map(parentOf)).toEqual(
    Array(3).fill(turn.name),
  );
  expect(named('chat scripted')[0].attributes).toMatchObject({
    'gen_ai.usage.input_tokens': 10,
    'gen_ai.usage.output_tokens': 5,
  });
  expect(JSON.stringify(spans)).not.toContain(MARKER);
});

it('gives the attributes of the GenAI conventions', async () => {
  const usage = { inputTokens: 3, outputTokens: 4, cacheReadInputTokens: 5, cacheWriteInputTokens: 6 };
  const mock = await startBedrockMock(inOrder([{ tool: 'look', input: { at: 'A' } }, { usage }], 'Done.'));
  const settings = {
    endpoint: mock.url,
    maxTokens: 99,
    stopSequences: ['END'],
    guardrail: { id: 'g1', version: '1' },
  };
  for (const sampling of [{ temperature: 0.5 }, { topP: 0.9 }]) {
    const model = bedrock({ ...settings, ...sampling });
    await defineAgent({ name: 'orders', description: 'Orders.', model, tools: [look] }).invoke('go');
  }
  await defineAgent({ name: 'plain', description: 'No model.', execute: () => 'ok' }).invoke('go');
  await mock.close();

  const chats = spans.filter(({ name }) => name.startsWith('chat '));
  expect(chats[0].attributes).toMatchObject({
    'gen_ai.request.stream': true,
    'gen_ai.request.max_tokens': 99,
    'gen_ai.request.temperature': 0.5,
    'gen_ai.request.stop_sequences': ['END'],
    'gen_ai.response.time_to_first_chunk': expect.any(Number),
    'gen_ai.usage.input_tokens': 14,
    'gen_ai.usage.cache_read.input_tokens': 5,
    'gen_ai.usage.cache_write.input_tokens': 6,
    'gen_ai.usage.cache_creation.input_tokens': 6,
    'aws.bedrock.guardrail.id': 'g1',
    'server.address': '127.0.0.1',
    'server.port': Number(new URL(mock.url).port),
  });
  expect(chats[2].attributes['gen_ai.request.top_p']).toBe(0.9);
  expect(named('execute_tool look')[0].attributes).toMatchObject({
    'gen_ai.tool.type': 'function',
    'gen_ai.tool.description': 'Looks.',
  });
  const providerOf = (agent: string) => named(`invoke_agent ${agent}`)[0].attributes['gen_ai.provider.name'];
  expect([providerOf('orders'), providerOf('plain')]).toEqual(['aws.bedrock', 'a2a-cdk']);
});

it('continues one trace across the queue, a resume on another instance, and a push', async () => {
  const store = memorySessionStore();
  let writes = 0;
  const failingOnce: typeof store = {
    read: (key) => store.read(key),
    write: (...write) => (++writes === 2 ? Promise.reject(new Error('Down.')) : store.write(...write)),
  };
  const server = startServer([{ tool: 'look', input: { at: 'A-1' } }, 'Shipped.'], failingOnce);
  const task = await server.send([{ text: 'A-1' }], {
    returnImmediately: true,
    taskPushNotificationConfig: { url: webhook.url },
  });
  expect(named('invoke_agent orders')).toEqual([]);
  for (let round = 0; round < 4; round++) await server.wake();

  expect(pushes.at(-1)?.event.statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
  expect(named('invoke_agent orders').map((span) => [span.failed, parentOf(span)])).toEqual([
    [true, 'a2a.server SendMessage'],
    [false, 'a2a.server SendMessage'],
  ]);
  expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set([TRACE_ID]));
  expect(pushes.map((push) => push.traceparent)).toEqual(
    named('push').map((span) => `00-${TRACE_ID}-${span.spanId}-01`),
  );
  expect(logged).toContain(task.id);
});

it('records a marker from text, headers, URLs and exceptions in no span or log', async () => {
  const server = startServer([
    { text: MARKER, calls: [{ tool: 'look', input: { at: MARKER } }, { tool: MARKER }] },
    new TypeError(MARKER),
  ]);
  const task = await server.send([{ text: MARKER }, { raw: btoa(MARKER), filename: `${MARKER}.txt` }], {
    taskPushNotificationConfig: { url: `${webhook.url}/${MARKER}?key=${MARKER}`, token: MARKER },
  });
  await server.wake();
  await (await server.app.fetch(new Request(`http://127.0.0.1/${MARKER}`))).text();
  await flushTelemetry();

  expect(task.status.state).toBe('TASK_STATE_FAILED');
  for (const type of ['RangeError', 'TypeError', 'OutboundRefused']) {
    expect(exported).toContain(type);
    expect(logged).toContain(type);
  }
  expect(logged).toContain(`traceId=${TRACE_ID} taskId=${task.id} contextId=${task.contextId}`);
  expect(exported + logged).not.toContain(MARKER);
});
