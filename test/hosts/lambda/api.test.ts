import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it, vi } from 'vitest';
import { apiHandler, type ApiOptions } from '../../../lambda/hosts/lambda/api.ts';
import * as metrics from '../../../lambda/telemetry/metrics.ts';
import { gatewayEvent } from './gateway-event.ts';

const SEPARATOR = '\0'.repeat(8);

// As in Lambda's runtime, the prelude goes out with the first write and not otherwise.
vi.stubGlobal('awslambda', {
  streamifyResponse: (handler) => handler,
  HttpResponseStream: {
    from(stream, prelude) {
      stream.write = (...chunk) => {
        delete stream.write;
        stream.write(JSON.stringify(prelude) + SEPARATOR);
        return stream.write(...chunk);
      };
      return stream;
    },
  },
});

function invoke(fetch: ApiOptions['fetch'], settle = vi.fn(async () => {})) {
  const stream = new PassThrough();
  const handler = apiHandler({ fetch, basePath: '', before: async () => {}, settle });
  const returned = Promise.resolve(
    handler(gatewayEvent(), stream as any, { getRemainingTimeInMillis: () => 60_000 } as any),
  );
  const reply = async () => {
    const [prelude, body] = (await text(stream)).split(SEPARATOR);
    return { ...JSON.parse(prelude), body };
  };
  return { stream, returned, reply, settle };
}

it("passes the app the request's mount and the invocation's deadline", async () => {
  const startedAt = Date.now();
  const { body, ...prelude } = await invoke(async (_, context) =>
    Response.json(context, { status: 201 }),
  ).reply();
  expect(prelude).toEqual({ statusCode: 201, headers: { 'content-type': 'application/json' } });
  expect(JSON.parse(body).baseUrl).toBe('https://agent.test/prod/');
  expect(JSON.parse(body).deadline).toBeGreaterThanOrEqual(startedAt + 60_000);
});

it('writes the prelude and one byte for a reply with no body', async () => {
  const headers = { etag: '"1"', 'content-length': '0' };
  expect(await invoke(async () => new Response(null, { status: 304, headers })).reply()).toEqual({
    statusCode: 304,
    headers: { etag: '"1"' },
    body: '\n',
  });
});

it('answers 500 with no detail when the app throws', async () => {
  const { reply, returned, settle } = invoke(() => Promise.reject(new Error('arn:secret')));
  expect(await reply()).toMatchObject({ statusCode: 500, body: expect.not.stringContaining('arn:secret') });
  await returned;
  expect(settle).toHaveBeenCalledOnce();
});

it('ends the response first, and returns only once running turns have settled', async () => {
  const turn = Promise.withResolvers<void>();
  const { reply, returned, settle } = invoke(
    async () => new Response('done'),
    vi.fn(() => turn.promise),
  );
  const hasReturned = vi.fn();
  void returned.then(hasReturned);
  expect((await reply()).body).toBe('done');
  await expect.poll(() => settle).toHaveBeenCalled();
  expect(hasReturned).not.toHaveBeenCalled();
  turn.resolve();
  await returned;
});

it('tells the app when the client has gone, and still waits for the turn', async () => {
  let signal: AbortSignal | undefined;
  const cancel = vi.fn();
  const { stream, returned, settle } = invoke(async (request) => {
    signal = request.signal;
    return new Response(new ReadableStream({ start: (body) => body.enqueue(Buffer.from('data')), cancel }));
  });
  await once(stream, 'data');
  stream.destroy();
  await returned;
  expect(signal?.aborted).toBe(true);
  expect(cancel).toHaveBeenCalledOnce();
  expect(settle).toHaveBeenCalledOnce();
});

it('drops the connection when a body fails while nobody reads, and still waits for the turn', async () => {
  let body: ReadableStreamDefaultController;
  const endless = new ReadableStream({
    pull: (controller) => (body = controller).enqueue(Buffer.alloc(100_000)),
  });
  const { stream, returned, settle } = invoke(async () => new Response(endless));
  await expect.poll(() => stream.writableNeedDrain).toBe(true);
  body!.error(new Error('The caller stopped reading.'));
  await returned;
  expect(stream.destroyed).toBe(true);
  expect(settle).toHaveBeenCalledOnce();
});

it('ends the response, and counts an error, when a body fails while it is being read', async () => {
  const record = vi.spyOn(metrics, 'record');
  async function* failing() {
    yield Buffer.from('half');
    throw new Error('Broken.');
  }
  const { reply, returned } = invoke(async () => new Response(ReadableStream.from(failing())));
  expect(await reply()).toMatchObject({ statusCode: 200, body: 'half' });
  await returned;
  expect(record.mock.calls).toEqual([['LateErrors']]);
});
