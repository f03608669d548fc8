// Values that JSON can write and that a double, or UTF-8, cannot hold.
import canonicalize from 'canonicalize';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { keyOf } from '../../../lambda/core/keys.ts';
import { digestOf } from '../../../lambda/tasks/send/message-digest.ts';
import { BINDINGS, envelope, startApp, userMessage } from '../harness.ts';

const HALF = 'Thanks \ud83d';
const legacyMessage = (parts: object[], fields = {}) => ({ messageId: 'm', role: 'user', parts, ...fields });
const DIALECTS = ['JSONRPC', 'HTTP+JSON', 'v0.3'] as const;

/** Sends a data part whose JSON is given as text, and gives the reply as text. */
async function sendData(dialect: (typeof DIALECTS)[number], json: string, fields = {}) {
  const { request } = startApp({ enableV03Compat: true });
  const params = { message: userMessage('', { parts: [{ data: '@' }] }), ...fields };
  const legacy = { message: legacyMessage([{ kind: 'data', data: '@' }]), ...fields };
  const [route, body, version] = {
    JSONRPC: ['POST /', envelope('SendMessage', params), '1.0'] as const,
    'HTTP+JSON': ['POST /message:send', params, '1.0'] as const,
    'v0.3': ['POST /', envelope('message/send', legacy), '0.3'] as const,
  }[dialect];
  const text = JSON.stringify(body).replaceAll('"@"', () => json);
  return (await request(route, text, { 'a2a-version': version })).text();
}

describe('half of a surrogate pair', () => {
  it.each(BINDINGS)('is kept in content, and a repeat meets its task, over %s', async (binding) => {
    const { call } = startApp().over(binding);
    const metadata = { [HALF]: ['\ude00'] };
    const parts = [{ text: HALF, metadata }, { data: metadata }];
    const message = userMessage('', { parts, metadata });
    const { task } = await call('SendMessage', { message, metadata });
    expect(task).toMatchObject({ history: [{ parts, metadata }], artifacts: [{ parts }] });
    expect((await call('SendStreamingMessage', { message }))[0].task.id).toBe(task.id);
    const other = { ...message, metadata: { [HALF]: ['\ude01'] } };
    expect((await call('SendMessage', { message: other })).task.id).not.toBe(task.id);
  });

  it('is kept over v0.3', async () => {
    expect(await sendData('v0.3', JSON.stringify({ [HALF]: HALF }))).toContain(
      `"data":${JSON.stringify({ [HALF]: HALF })}`,
    );
  });

  it('is refused in a name, with the field', async () => {
    const { call } = startApp().over('JSONRPC');
    const webhook = { taskId: 't', url: 'https://hooks.test/' };
    const send = (fields: object) => ['SendMessage', { message: userMessage('hi', fields) }] as const;
    for (const [field, [method, params]] of Object.entries({
      'message.messageId': send({ messageId: HALF }),
      'message.parts[0].filename': send({ parts: [{ raw: '', filename: HALF }] }),
      'message.extensions[0]': send({ extensions: [HALF] }),
      pageToken: ['ListTasks', { pageToken: HALF }],
      tenant: ['ListTasks', { tenant: HALF }],
      id: ['GetTask', { id: HALF }],
      url: ['CreateTaskPushNotificationConfig', { ...webhook, url: webhook.url + HALF }],
      token: ['CreateTaskPushNotificationConfig', { ...webhook, token: HALF }],
    } as const)) {
      const message = expect.stringContaining('half of a surrogate pair');
      await expect(call(method, params)).rejects.toMatchObject({ code: -32602, field, message });
    }
  });

  it("is stored and streamed when it is the agent's own", async () => {
    const { call } = startApp({
      async execute(turn) {
        await turn.state.set(HALF, HALF);
        await turn.publish({ name: HALF, parts: [{ text: HALF }, { data: { [HALF]: HALF } }] });
        return HALF;
      },
    }).over('JSONRPC');
    const events = await call('SendStreamingMessage', { message: userMessage('hi') });
    expect(events.at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
    expect((await call('GetTask', { id: events[0].task.id })).artifacts).toMatchObject([
      { name: HALF, parts: [{ text: HALF }, { data: { [HALF]: HALF } }] },
      { parts: [{ text: HALF }] },
    ]);
  });

  it('leaves the digest of every other message as RFC 8785 gives it', async () => {
    await fc.assert(
      fc.property(fc.jsonValue({ stringUnit: 'binary' }), (data: any) => {
        const parts = [{ data }, { data: { 10: 1, 9: -0, '': 1e21, toJSON: 1 } }];
        const message: any = { ...userMessage('', { parts }), taskId: undefined };
        expect(digestOf(message)).toBe(keyOf(canonicalize(message)!));
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe('a number', () => {
  it.each([
    '9007199254740993',
    '-9007199254740993',
    '9007199254740993.0',
    '9.007199254740993e15',
    '1152921504606846976', // A double holds it, but prints it as 1152921504606847000.
    '123456789012345678901234567890',
    '3.14159265358979323846',
    '1.000000000000000001',
    '1e999',
    '-1E+0999',
    '1e-999',
    '3e-324',
  ])('%s is refused, since it would change', async (number) => {
    const { error } = JSON.parse(await sendData('JSONRPC', `{"rows":[0,{"id":${number}}]}`));
    expect(error).toMatchObject({
      code: -32602,
      message: expect.stringMatching(/^message\.parts\[0]\.data\.rows\[1]\.id .* as a string\.$/),
    });
  });

  it.each([
    ['1.0', '1'],
    ['1e3', '1000'],
    ['0.1', '0.1'],
    ['0.10000000000000001', '0.1'],
    ['1.000000000000000056e-01', '0.1'],
    ['0.30000000000000005', '0.30000000000000004'],
    ['1.50000000000000000000000', '1.5'],
    ['9007199254740992', '9007199254740992'],
    ['1152921504606847000', '1152921504606847000'],
    ['1e21', '1e+21'],
    ['1000000000000000000000', '1e+21'],
    ['9.9999999999999992e+22', '1e+23'],
    ['4.9E-324', '5e-324'],
    ['-0', '0'],
    ['0e-999', '0'],
    ['"9007199254740993"', '"9007199254740993"'],
  ])('%s passes, and comes back as %s', async (sent, kept) => {
    expect(await sendData('HTTP+JSON', `{"n":${sent}}`)).toContain(`"data":{"n":${kept}}`);
  });

  it('is told from digits in a string, whatever escapes come before', async () => {
    const strings = String.raw`"a":"\"1e999","b\\":"\\\" 9007199254740993\\"`;
    expect(await sendData('HTTP+JSON', `{${strings}}`)).toContain(`"data":{${strings}}`);
    expect(await sendData('HTTP+JSON', `{${strings},"n":1e999}`)).toContain('data.n is a number');
  });

  it('is refused when it fills the whole body', async () => {
    expect(await sendData('HTTP+JSON', `0.1${'0'.repeat(6_000_000)}1`)).toContain('data is a number');
  });

  it('passes as any double that was printed in a usual way', async () => {
    const doubles = await fc.sample(fc.double({ noNaN: true, noDefaultInfinity: true }), {
      seed: 1,
      numRuns: 1000,
    });
    const printed = doubles.flatMap((each) => [String(each), each.toExponential(16), each.toExponential(18)]);
    expect(await sendData('HTTP+JSON', `[${printed.join()}]`)).toContain('TASK_STATE_COMPLETED');
  });

  it.each(DIALECTS)('is named in data and in metadata over %s', async (dialect) => {
    const big = '{"id":9007199254740993}';
    expect(await sendData(dialect, big)).toContain('"message.parts[0].data.id is a number');
    const message = dialect === 'v0.3' ? legacyMessage([{ kind: 'text', text: 'a' }]) : userMessage('a');
    expect(await sendData(dialect, big, { message, metadata: '@' })).toContain('"metadata.id is a number');
    expect(await sendData(dialect, '1e999', { message, configuration: '@' })).toContain('must be an object');
    expect(await sendData(dialect, big, { message, unknown: '@' })).toMatch(/completed/i);
  });

  it('keeps its digits as the id of a JSON-RPC request', async () => {
    const { request } = startApp();
    for (const method of ['SendMessage', 'SendStreamingMessage', 'NoSuchMethod']) {
      const body = JSON.stringify(envelope(method, { message: userMessage('hi') }));
      const reply = await request('POST /', body.replace('"id":1', '"id":9007199254740993'));
      expect(await reply.text()).toContain('"jsonrpc":"2.0","id":9007199254740993,');
    }
  });
});

it.each(DIALECTS)('keeps __proto__ as a key, and the last of two equal keys, over %s', async (dialect) => {
  const reply = await sendData(dialect, '{"__proto__":{"n":0.10000000000000001},"a":1e999,"a":2}');
  expect(reply).toContain('"data":{"__proto__":{"n":0.1},"a":2}');
  expect(await sendData(dialect, '{"__proto__":{"n":1e-999}}')).toContain('data.__proto__.n is a number');
});
