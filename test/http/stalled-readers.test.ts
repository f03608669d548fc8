import { once } from 'node:events';
import { connect } from 'node:net';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { listen } from '../../lambda/hosts/node/listen.ts';
import { DiskFileStore } from '../../lambda/stores/embedded/disk-file-store.ts';
import { envelope, KEYS, startApp, userMessage } from './harness.ts';

const LONG_ANSWER = 'x'.repeat(1_000_000);
const sending = (method: string) => envelope(method, { message: userMessage('go') });

afterEach(() => void vi.useRealTimers());

async function startReading(method: string) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  const { request } = startApp({ execute: () => LONG_ANSWER });
  const reader = (await request('POST /', sending(method))).body!.getReader();
  const dropped = vi.fn();
  reader.closed.catch(dropped);
  return { reader, dropped };
}

it.each(['SendStreamingMessage', 'SendMessage'])(
  'drops a reader of %s that takes nothing for 45 seconds',
  async (method) => {
    const { reader, dropped } = await startReading(method);
    await reader.read();
    await vi.advanceTimersByTimeAsync(44_000);
    expect(dropped).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(2000);
    expect(dropped.mock.calls[0][0].message).toContain('stopped reading');
  },
);

it.each(['SendStreamingMessage', 'SendMessage'])('waits for a slow reader of %s', async (method) => {
  const { reader } = await startReading(method);
  let text = '';
  for (let next; !(next = await reader.read()).done; await vi.advanceTimersByTimeAsync(30_000))
    text += Buffer.from(next.value).toString();
  expect(text.includes(`"${LONG_ANSWER}"`)).toBe(true);
});

it("closes the socket of a reader that is stalled at the stream's limit", async () => {
  const { app } = startApp({
    limits: { streamSeconds: 1 },
    async execute(turn) {
      for (let part = 0; part < 20; part++) await turn.publish({ parts: LONG_ANSWER });
    },
  });
  const reported = vi.spyOn(console, 'error').mockImplementation(() => {});
  const server = await listen((request) => app.fetch(request), '127.0.0.1', 0);
  onTestFinished(() => server.close(async () => reported.mockRestore()));
  const body = JSON.stringify(sending('SendStreamingMessage'));
  const socket = connect(Number(new URL(server.origin).port), '127.0.0.1').on('error', () => {});
  socket.write(
    `POST / HTTP/1.1\r\nhost: a\r\na2a-version: 1.0\r\nx-api-key: ${KEYS.alice}\r\n` +
      `content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
  );
  await expect.poll(() => reported.mock.calls.length).toBe(1);
  await once(socket.resume(), 'close');
  expect(socket.bytesRead).toBeLessThan(20_000_000);
});

it("drops a reader of an embedded server's download that takes nothing", async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  const files = new DiskFileStore({} as any, 'secret', () => 'http://127.0.0.1/');
  vi.spyOn(files, 'get').mockResolvedValue(Buffer.from(LONG_ANSWER));
  const response = await files.download(new URL(await files.url('a/b', {})));
  await vi.advanceTimersByTimeAsync(46_000);
  await expect(response!.body!.getReader().read()).rejects.toThrow('stopped reading');
});
