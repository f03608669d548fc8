import * as fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { LIMITS } from '../../../lambda/http/requests/limits.ts';
import { BINDINGS, envelope, KEYS, type Method, startApp, userMessage } from '../harness.ts';

const withMessage = (fields: object) => ({ message: userMessage('hi', fields) });
const withPart = (part: unknown) => withMessage({ parts: [{ text: 'fine' }, part] });
const withConfiguration = (configuration: object) => ({ ...withMessage({}), configuration });
const nested = (depth: number): object => (depth === 1 ? {} : { a: nested(depth - 1) });

describe('a JSON-RPC envelope', () => {
  it.each([
    ['', -32700, null],
    ['{"jsonrpc":"2.0",}', -32700, null],
    [Buffer.from('\ufeff{}', 'utf16le'), -32700, null],
    ['null', -32600, null],
    [[envelope('ListTasks')], -32600, null],
    [{ id: 7, method: 'ListTasks' }, -32600, 7],
    [{ ...envelope('ListTasks'), id: {} }, -32600, null],
    [{ jsonrpc: '2.0', id: 'x' }, -32600, 'x'],
    [envelope('constructor'), -32601, 1],
    [envelope('message/send'), -32601, 1],
    [envelope('ListTasks', 'x'), -32602, 1],
    [{ ...envelope('GetTask', []), id: 0 }, -32602, 0],
  ])('%j gives %i', async (body, code, id) => {
    const response = await startApp().request('POST /', body);
    expect([response.status, await response.json()]).toMatchObject([
      200,
      { jsonrpc: '2.0', id, error: { code } },
    ]);
  });

  it('keeps an id of 0', async () => {
    const response = await startApp().request('POST /', { ...envelope('ListTasks'), id: 0 });
    expect(await response.json()).toMatchObject({ id: 0, result: { tasks: [] } });
  });
});

describe('an HTTP+JSON request', () => {
  it.each([
    ['GET /nothing', undefined, 404],
    ['GET /', undefined, 405],
    ['GET /message:send', undefined, 405],
    ['PUT /tasks/a', '{}', 405],
    ['GET /tasks/%E0', undefined, 400],
    ['POST /message:send', '{', 400],
    ['POST /message:send', '[]', 400],
    ['POST /message:send', '{"metadata":{"n":1e999}}', 400],
  ])('%s %s gives %i', async (route, body, status) => {
    const response = await startApp().request(route, body);
    expect([response.status, await response.json()]).toMatchObject([status, { error: { code: status } }]);
  });
});

it('does not count an upload that the client broke off as a server error', async () => {
  const client = new AbortController();
  const body = new ReadableStream({
    pull(controller) {
      client.abort();
      controller.error(new Error('aborted'));
    },
  });
  const init = {
    method: 'POST',
    headers: { 'x-api-key': KEYS.alice },
    body,
    signal: client.signal,
    duplex: 'half' as const,
  };
  expect((await startApp().app.fetch(new Request('https://agent.test/message:send', init))).status).toBe(400);
});

describe.each(BINDINGS)('%s', (binding) => {
  it('names the field at fault', async () => {
    const { call } = startApp().over(binding);
    const webhook = { taskId: 't', url: 'https://hooks.test/' };
    const cases: [string, Method, object][] = [
      ['message', 'SendMessage', {}],
      ['message.messageId', 'SendMessage', withMessage({ messageId: '' })],
      ['message.role', 'SendMessage', withMessage({ role: 'user' })],
      ['message.contextId', 'SendMessage', withMessage({ contextId: 'x'.repeat(LIMITS.nameLength + 1) })],
      ['message.contextId', 'SendMessage', withMessage({ contextId: '\ud800' })],
      ['message.metadata', 'SendMessage', withMessage({ metadata: [] })],
      ['message.referenceTaskIds', 'SendMessage', withMessage({ referenceTaskIds: Array(21).fill('t') })],
      ['message.parts', 'SendMessage', withMessage({ parts: [] })],
      ['message.parts', 'SendMessage', withMessage({ parts: Array(LIMITS.parts + 1).fill({ text: '' }) })],
      ['message.parts[1]', 'SendMessage', withPart({})],
      ['message.parts[1]', 'SendMessage', withPart({ text: 'a', data: {} })],
      ['message.parts[1].text', 'SendStreamingMessage', withPart({ text: { a: 1 } })],
      ['message.parts[1].raw', 'SendMessage', withPart({ raw: '!!!' })],
      ['message.parts[1].raw', 'SendMessage', withPart({ raw: 'data:text/plain;base64,aGk=' })],
      ['message.parts[1].url', 'SendMessage', withPart({ url: 'report.pdf' })],
      ['configuration.returnImmediately', 'SendMessage', withConfiguration({ returnImmediately: 'no' })],
      ['configuration.historyLength', 'SendMessage', withConfiguration({ historyLength: -1 })],
      ['historyLength', 'GetTask', { id: 't', historyLength: 1.5 }],
      ['pageSize', 'ListTasks', { pageSize: 0 }],
      ['pageSize', 'ListTasks', { pageSize: 101 }],
      ['pageToken', 'ListTasks', { pageToken: 'made-up' }],
      ['status', 'ListTasks', { status: 'completed' }],
      ['statusTimestampAfter', 'ListTasks', { statusTimestampAfter: '2026-02-30T00:00:00Z' }],
      ['url', 'CreateTaskPushNotificationConfig', { taskId: 't' }],
      ['token', 'CreateTaskPushNotificationConfig', { ...webhook, token: 'a\r\nb' }],
      ['authentication.scheme', 'CreateTaskPushNotificationConfig', { ...webhook, authentication: {} }],
    ];
    for (const [field, method, params] of cases) {
      await expect(call(method, params)).rejects.toMatchObject({
        code: binding === 'JSONRPC' ? -32602 : 400,
        field,
      });
    }
  });

  it('refuses a body that is not declared as JSON', async () => {
    const { call } = startApp().over(binding);
    await expect(
      call('SendMessage', withMessage({}), { 'content-type': 'text/plain' }),
    ).rejects.toMatchObject({
      code: binding === 'JSONRPC' ? -32005 : 415,
    });
  });

  it('takes a body just inside the limits, and refuses one beyond them', async () => {
    const { open, send } = startApp({ execute: (turn) => String(turn.parts[0].raw?.length) }).over(binding);
    const raw = (length: number) => ({ parts: [{ raw: 'A'.repeat(length) }] });
    const fits = LIMITS.bodyBytes - 400;
    expect((await send('', raw(fits))).artifacts[0].parts[0].text).toBe(String((fits / 4) * 3));
    expect((await open('SendMessage', withMessage(raw(LIMITS.bodyBytes)))).status).toBe(413);
    expect(await send('hi', { metadata: nested(LIMITS.nesting - 3) })).toHaveProperty('id');
    await expect(send('hi', { metadata: nested(LIMITS.nesting) })).rejects.toThrow(
      'nests more than 64 levels',
    );
  });
});

describe('mutated requests', () => {
  const leaf = fc.oneof(
    fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
    fc.constantFrom(
      undefined,
      '',
      '\ud800',
      '__proto__',
      '../..',
      -1,
      2 ** 31,
      [[]],
      { length: 1 },
      'x'.repeat(9000),
    ),
  );
  const edits = fc.array(fc.record({ place: fc.nat(), value: leaf }), { minLength: 1, maxLength: 2 });

  function places(value: any): [any, string][] {
    if (typeof value !== 'object' || value === null) return [];
    return Object.keys(value).flatMap((key) => [[value, key] as [any, string], ...places(value[key])]);
  }

  it('never give a server error or hang, and write nothing when refused', async () => {
    const { request, over, backend, service } = startApp({
      enableV03Compat: true,
      deduplicateMessages: false,
      extendedCard: {},
      // A mutant that is still valid runs, so nothing in it may be called.
      outbound: { allowedHosts: [] },
      execute: () => 'ok',
    });
    const { id } = await over('JSONRPC').send('hi');
    await service.idle();
    const writes = [
      vi.spyOn(backend.tasks, 'appendEntry'),
      vi.spyOn(backend.tasks, 'writeLock'),
      vi.spyOn(backend.tasks, 'putSummary'),
      vi.spyOn(backend.pushConfigs, 'write'),
      vi.spyOn(backend.files, 'put'),
      vi.spyOn(backend.sessions, 'write'),
    ];
    const parts = [
      { text: 'a', metadata: {} },
      { raw: 'aGk=', filename: 'f', mediaType: 'text/plain' },
      { data: {} },
    ];
    const message = {
      messageId: 'm',
      role: 'ROLE_USER',
      contextId: 'c',
      taskId: '',
      parts,
      referenceTaskIds: [id],
    };
    const send = {
      tenant: '',
      message,
      configuration: { historyLength: 1, acceptedOutputModes: ['text/plain'] },
    };
    const webhook = { id: 'w', url: 'https://hooks.test/', token: 't', authentication: { scheme: 'Bearer' } };
    const filter = {
      contextId: 'c',
      status: 3,
      pageSize: 1,
      pageToken: '',
      statusTimestampAfter: '2026-01-01T00:00:00Z',
    };
    const legacyParts = [
      { kind: 'text', text: 'a', metadata: {} },
      { kind: 'file', file: { bytes: 'aGk=', name: 'f' } },
    ];
    const legacySend = {
      message: { messageId: 'm', role: 'user', parts: legacyParts },
      configuration: { historyLength: 1 },
    };
    const legacyHook = { ...webhook, authentication: { schemes: ['Bearer'] } };
    const originals: [route: string, body: object, version?: string][] = [
      ['POST /', envelope('SendMessage', send)],
      ['POST /', envelope('SendStreamingMessage', send)],
      ['POST /', envelope('GetTask', { id, historyLength: 1 })],
      ['POST /', envelope('ListTasks', filter)],
      ['POST /', envelope('CancelTask', { id })],
      ['POST /', envelope('SubscribeToTask', { id })],
      ['POST /', envelope('CreateTaskPushNotificationConfig', { taskId: id, ...webhook })],
      ['POST /', envelope('GetTaskPushNotificationConfig', { taskId: id, id: 'w' })],
      ['POST /', envelope('ListTaskPushNotificationConfigs', { taskId: id, pageSize: 1, pageToken: '' })],
      ['POST /', envelope('DeleteTaskPushNotificationConfig', { taskId: id, id: 'w' })],
      ['POST /', envelope('GetExtendedAgentCard', { tenant: '' })],
      ['POST /', envelope('message/send', legacySend), '0.3'],
      ['POST /', envelope('message/stream', legacySend), '0.3'],
      [
        'POST /',
        envelope('tasks/pushNotificationConfig/set', { taskId: id, pushNotificationConfig: legacyHook }),
        '0.3',
      ],
      ['POST /message:send', send],
      ['POST /message:stream', send],
      [`POST /tasks/${id}/pushNotificationConfigs`, webhook],
      [`GET /tasks/${id}`, { historyLength: 1 }],
      ['GET /tasks', filter],
    ];
    const outcomes = { refused: 0, served: 0 };
    const byteEdit = fc.option(fc.tuple(fc.nat(), fc.nat(255)), { freq: 2 });

    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(...originals),
        edits,
        byteEdit,
        async ([route, original, version], changes, byte) => {
          const mutant = structuredClone(original);
          for (const { place, value } of changes) {
            const all = places(mutant);
            const [parent, key] = all[place % all.length];
            parent[key] = structuredClone(value);
          }
          const bytes = Buffer.from(JSON.stringify(mutant));
          if (byte && byte[0] % 2) bytes[byte[0] % bytes.length] = byte[1];
          const query = Object.entries(mutant).map(([key, value]) => [
            key,
            typeof value === 'string' ? value : JSON.stringify(value),
          ]);
          for (const write of writes) write.mockClear();

          const response = await (route.startsWith('GET')
            ? request(`${route}?${new URLSearchParams(query).toString()}`)
            : request(route, bytes, { 'a2a-version': version ?? '1.0' }));
          const body = await response.text();
          await service.idle();

          expect(response.status).toBeLessThan(500);
          expect(body).not.toContain('event: error');
          const refused = !body.startsWith('data: ') && 'error' in JSON.parse(body);
          outcomes[refused ? 'refused' : 'served']++;
          expect(refused ? writes.flatMap((write) => write.mock.calls) : []).toEqual([]);
        },
      ),
      { seed: 4, numRuns: 2000, timeout: 20_000 },
    );
    expect(Math.min(outcomes.refused, outcomes.served)).toBeGreaterThan(100);
  });
});
