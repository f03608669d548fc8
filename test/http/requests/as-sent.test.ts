// Requests as people and their tools really send them. Each must meet the task of the tidy request.
import { expect, it } from 'vitest';
import { envelope, startApp } from '../harness.ts';

const bytes = Buffer.alloc(61, 0xfb);
const part = { raw: bytes.toString('base64'), mediaType: 'image/png' };
const message = { messageId: 'm-1', role: 'ROLE_USER', contextId: 'c-1', parts: [{ text: 'Café' }, part] };
const tidy = JSON.stringify({ message });
const withRaw = (raw: string) => tidy.replace(part.raw, raw);
const SEND = 'POST /message:send';

it.each<[string, string, unknown, Record<string, string | undefined>?]>([
  ['a byte order mark', SEND, `\ufeff${tidy}`],
  ['Windows line ends', SEND, `${JSON.stringify({ message }, null, '\t').replaceAll('\n', '\r\n')}\r\n`],
  ['a charset', SEND, tidy, { 'content-type': 'Application/JSON; charset=UTF-8' }],
  ['the A2A media type', SEND, tidy, { 'content-type': 'application/a2a+json;charset=utf-8' }],
  ['another header case', SEND, tidy, { 'a2a-version': undefined, 'A2A-VERSION': '1.0' }],
  [
    'snake_case keys',
    SEND,
    tidy.replace(/(message|context|media)(Id|Type)/g, (_, a, b) => `${a}_${b.toLowerCase()}`),
  ],
  ['URL-safe, unpadded base64', SEND, withRaw(bytes.toString('base64url'))],
  ['wrapped base64', SEND, withRaw(part.raw.replace(/.{76}/, '$&\\n'))],
  ['a numeric role', SEND, { message: { ...message, role: 1 } }],
  [
    'v0.3 kinds left in',
    SEND,
    { message: { ...message, kind: 'message', parts: [{ kind: 'text', text: 'Café' }, part] } },
  ],
  [
    'nulls and empty strings for unset fields',
    SEND,
    {
      tenant: '',
      configuration: null,
      message: {
        ...message,
        taskId: '',
        metadata: null,
        parts: [{ text: 'Café', raw: null, data: null, filename: '' }, part],
      },
    },
  ],
  ['a trailing slash', `${SEND}/`, tidy],
  ['a doubled slash', 'POST //message:send', tidy],
  ['an encoded colon', 'POST /message%3Asend', tidy],
  ['a tenant in the path', 'POST /acme/message:send', tidy],
  ['JSON-RPC', 'POST /', envelope('SendMessage', { message })],
])('%s', async (_name, route, body, headers) => {
  const { request } = startApp();
  const { task }: any = await (await request(SEND, tidy)).json();
  const answer: any = await (await request(route, body, headers)).json();
  expect(task.history[0].parts).toEqual(message.parts);
  expect(answer.result ?? answer).toEqual({ task });
});

it('cancels with an empty body, and subscribes with GET', async () => {
  const { request, over } = startApp();
  const { id } = await over('HTTP+JSON').send('ask');
  const subscription = await request(`GET /tasks/${id}:subscribe`);
  expect((await request(`POST /tasks/${id}:cancel`, undefined, { 'content-type': undefined })).status).toBe(
    200,
  );
  expect(await subscription.text()).toContain('TASK_STATE_CANCELED');
});
