import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { StoreUnavailable } from '../../lambda/core/errors.ts';
import { tool } from '../../lambda/core/tools/define-tool.ts';
import { log } from '../../lambda/telemetry/log.ts';
import { BINDINGS, METHODS, startApp, userMessage } from './harness.ts';

describe.each(BINDINGS)('%s', (binding) => {
  const sending = { message: userMessage('hi') };

  it('authenticates every operation before it looks at the request', async () => {
    const { open } = startApp().over(binding);
    for (const method of METHODS) {
      const response = await open(
        method,
        {},
        { 'x-api-key': 'wrong', 'a2a-version': '9.9', 'content-type': 'text/plain' },
      );
      expect([response.status, response.headers.has('www-authenticate')]).toEqual([401, true]);
    }
  });

  it('answers an outage with a retryable 503, and never as a missing task', async () => {
    const { over, backend } = startApp();
    const { open, send } = over(binding);
    const { id } = await send('hi');
    for (const read of ['lastEntry', 'entriesFrom', 'entriesAt'] as const) {
      vi.spyOn(backend.tasks, read).mockRejectedValue(new Error('arn:aws:dynamodb:secret'));
    }
    const response = await open('GetTask', { id });
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, '1']);
    expect(await response.text()).not.toContain('secret');
  });

  it('keeps an unexpected error from the caller', async () => {
    const { open } = startApp({ extendedCard: () => Promise.reject(new Error('secret')) }).over(binding);
    const response = await open('GetExtendedAgentCard');
    expect(response.status).toBe(500);
    expect(await response.text()).not.toContain('secret');
  });

  it.each([
    ['SendMessage', ' '],
    ['SendStreamingMessage', ': keep-alive\n\n'],
  ] as const)('keeps a quiet %s alive', async (method, filler) => {
    const work = Promise.withResolvers<string>();
    const { open, read } = startApp({ execute: () => work.promise }, { keepAliveSeconds: 0.01 }).over(
      binding,
    );
    const response = await open(method, sending);
    let fillers = 0;
    for await (const chunk of response.clone().body!) {
      if (Buffer.from(chunk).toString() === filler && ++fillers === 3) work.resolve('done');
    }
    expect(JSON.stringify(await read(response))).toContain('TASK_STATE_COMPLETED');
  });

  it('sends a failure that comes after the status in the body', async () => {
    const { over, service } = startApp({}, { keepAliveSeconds: 0.01 });
    const { open, read } = over(binding);
    const answer = Promise.withResolvers<never>();
    vi.spyOn(service, 'sendMessage').mockReturnValue(answer.promise);
    vi.spyOn(service, 'streamMessage').mockResolvedValue({
      [Symbol.asyncIterator]: () => ({ next: () => answer.promise }),
    });
    const responses = [await open('SendMessage', sending), await open('SendStreamingMessage', sending)];
    answer.reject(new StoreUnavailable('Could not read the task.'));
    for (const response of responses) {
      expect(response.status).toBe(200);
      await expect(read(response)).rejects.toMatchObject({ reason: 'UNAVAILABLE' });
    }
  });

  it.each(['aborts', 'stops reading'])('ends the call and not the task when the client %s', async (how) => {
    const work = Promise.withResolvers<string>();
    const { over, service } = startApp({ execute: () => work.promise });
    const { open, call } = over(binding);
    const streaming = vi.spyOn(service, 'streamMessage');
    const client = new AbortController();
    const response = await open('SendStreamingMessage', sending, {}, client.signal);
    if (how === 'aborts') client.abort();
    else await response.body!.cancel();
    expect(streaming.mock.calls[0][1].signal?.aborted).toBe(true);
    work.resolve('done');
    await expect
      .poll(async () => (await call('ListTasks', { status: 'TASK_STATE_COMPLETED' })).totalSize)
      .toBe(1);
  });
});

it('reveals no path to a caller with no key', async () => {
  const { request } = startApp();
  for (const route of [
    'GET /',
    'GET /v1/agents',
    'GET /nothing',
    'OPTIONS /',
    'POST /.well-known/agent-card.json',
  ]) {
    expect((await request(route, undefined, { 'x-api-key': undefined })).status).toBe(401);
  }
});

it('lists downstream agents once each, though one source is down', async () => {
  const orders = { name: 'orders', description: 'Finds orders.', url: 'https://orders.test/' };
  const billing = { name: 'billing', description: 'Bills.', url: 'https://billing.test/' };
  const calling = (name: string, downstream: () => Promise<(typeof orders)[]>) =>
    tool({ name, description: 'Calls an agent.', input: z.object({}), run: () => '', downstream });
  const { request } = startApp({
    execute: undefined,
    tools: [calling('a', async () => [orders]), calling('b', () => Promise.reject(new Error('down')))],
    downstream: async () => [billing, orders],
  });
  expect(await (await request('GET /v1/agents')).json()).toEqual({ agents: [orders, billing] });
});

it("lists the agents behind a factory's tools only when `downstream` names them", async () => {
  const orders = { name: 'orders', description: 'Finds orders.', url: 'https://orders.test/' };
  const downstream = async () => [orders];
  const calling = tool({ name: 'a', description: 'Calls.', input: z.object({}), run: () => '', downstream });
  const listed = async (options = {}) => {
    const { request } = startApp({ execute: undefined, factory: () => ({ tools: [calling] }), ...options });
    return (await request('GET /v1/agents')).json();
  };
  expect(await listed()).toEqual({ agents: [] });
  expect(await listed({ downstream })).toEqual({ agents: [orders] });
});

it('logs why a caller was refused, and not its credential', async () => {
  const info = vi.spyOn(log, 'info');
  await startApp().request('GET /tasks', undefined, { 'x-api-key': 'mistyped' });
  expect(info).toHaveBeenCalledWith('Refused a caller.', {
    status: 401,
    reason: 'The API key is not valid.',
  });
  info.mockRestore();
});

describe('CORS', () => {
  const origin = 'https://app.test';
  const preflight = {
    origin,
    'x-api-key': undefined,
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'x-api-key',
  };
  const allowed = (response: Response) => response.headers.get('access-control-allow-origin');

  it('is off by default', async () => {
    expect(allowed(await startApp().request('OPTIONS /', undefined, preflight))).toBeNull();
  });

  it('opens to the listed origins alone, errors included', async () => {
    const { request } = startApp({}, { cors: { allowOrigins: [`${origin}/`] } });
    const response = await request('OPTIONS /', undefined, preflight);
    expect([response.status, allowed(response)]).toEqual([200, origin]);
    expect(response.headers.get('access-control-allow-headers')).toBe('x-api-key');
    expect(allowed(await request('GET /tasks', undefined, { origin, 'x-api-key': 'wrong' }))).toBe(origin);
    for (const other of ['https://other.test', 'null']) {
      expect(allowed(await request('GET /tasks', undefined, { origin: other }))).toBeNull();
    }
  });
});
