import tls, { type TLSSocket } from 'node:tls';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { kindOfAddress } from '../../lambda/outbound/addresses.ts';
import { createOutbound, narrowPolicy, OutboundRefused } from '../../lambda/outbound/outbound.ts';
import { httpPushSender } from '../../lambda/tasks/push/push-sender.ts';
import { listen, selfSigned } from './listener.ts';

const toLoopback = async () => ['127.0.0.1'];
const local = createOutbound({ allowLoopback: true }, toLoopback);

afterEach(() => void vi.restoreAllMocks());

/** Takes over the time limit of this length, and gives a function that makes it run out. */
function timeLimit(ms: number): () => void {
  const limit = new AbortController();
  vi.spyOn(AbortSignal, 'timeout').mockImplementation((asked) =>
    asked === ms ? limit.signal : new AbortController().signal,
  );
  return () => limit.abort(new DOMException('Out of time.', 'TimeoutError'));
}

describe('addresses', () => {
  it.each([
    ['loopback', '127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1'],
    ['private', '0.0.0.0 10.1.2.3 100.64.0.1 169.254.0.1 172.16.0.1 172.31.255.255 192.168.0.1 198.19.0.1'],
    ['private', '224.0.0.1 255.255.255.255 :: fd00::1 fe80::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1'],
    ['private', '2002:a00:1:: 2001::1 2001:db8::1'],
    ['public', '11.0.0.1 100.128.0.1 172.15.255.255 172.32.0.1 223.255.255.255 2600::1 2001:4000::1'],
  ])('are %s: %s', (kind, addresses) => {
    expect(new Set(addresses.split(' ').map(kindOfAddress))).toEqual(new Set([kind]));
  });
});

describe('check', () => {
  it.each([
    ['http://example.com/', 'must start with https://'],
    ['file:///notes.txt', 'must start with https://'],
    ['example.com/hook', 'must start with https://'],
    ['https://user:secret@example.com/', 'user name or password'],
    ['https://localhost./', 'not a public address'],
    ['https://app.LOCALHOST/', 'not a public address'],
    ['https://0x7f.1/', 'not a public address'],
    ['https://2130706433/', 'not a public address'],
    ['https://[::ffff:a00:1]/', 'not a public address'],
    ['https://[fe80::1]/', 'not a public address'],
  ])('refuses %s', (url, problem) => {
    expect(() => createOutbound().check(url)).toThrow(problem);
  });

  it('keeps private addresses and plain HTTP closed when loopback is allowed', () => {
    expect(() => local.check('http://[::1]:80/')).not.toThrow();
    expect(() => local.check('https://10.0.0.1/')).toThrow(OutboundRefused);
    expect(() => local.check('http://example.com/')).toThrow(OutboundRefused);
  });

  it('holds hosts to the allow-list', () => {
    const outbound = createOutbound({ allowedHosts: ['Hooks.example.com', '*.example.org'] });
    for (const host of ['hooks.example.com', 'hooks.example.com.', 'a.b.example.org']) {
      expect(() => outbound.check(`https://${host}/`)).not.toThrow();
    }
    for (const host of ['example.org', 'notexample.org', 'hooks.example.com.example.net']) {
      expect(() => outbound.check(`https://${host}/`)).toThrow('not among the hosts');
    }
  });
});

describe('fetch', () => {
  it('never connects when a public-looking name resolves to loopback', async () => {
    const server = await listen();
    const call = createOutbound({}, toLoopback).fetch(`https://hooks.test:${server.port}/?secret=1`);
    await expect(call).rejects.toThrow(new OutboundRefused('hooks.test is not a public address.'));
    expect(server.connections()).toBe(0);
  });

  it('follows a redirect, without taking headers to another origin', async () => {
    const target = await listen((_, response) => response.setHeader('content-type', 'text/csv').end('a,b'));
    const first = await listen((_, response) =>
      response.writeHead(302, { location: `http://files.localhost:${target.port}/f` }).end(),
    );
    const { status, headers, body } = await local.fetch(first.url, { headers: { authorization: 'secret' } });
    expect([status, headers.get('content-type'), Buffer.from(body).toString()]).toEqual([
      200,
      'text/csv',
      'a,b',
    ]);
    expect(first.received[0].headers.authorization).toBe('secret');
    expect(target.received[0].headers.authorization).toBeUndefined();
  });

  it('checks where a redirect leads', async () => {
    const target = await listen();
    const first = await listen((_, response) =>
      response.writeHead(302, { location: `http://localhost:${target.port}/` }).end(),
    );
    const outbound = createOutbound({ allowLoopback: true, allowedHosts: ['127.0.0.1'] }, toLoopback);
    await expect(outbound.fetch(first.url)).rejects.toThrow('not among the hosts');
    expect(target.connections()).toBe(0);
  });

  it('ends a redirect loop', async () => {
    const server = await listen((_, response) => response.writeHead(307, { location: '/' }).end());
    await expect(local.fetch(server.url)).rejects.toThrow('redirected more than 5 times');
  });

  it('refuses a body over the limit without waiting for its end', async () => {
    const server = await listen((_, response) => response.write('x'.repeat(11)));
    await expect(local.fetch(server.url, { maxBytes: 10 })).rejects.toThrow('over the limit of 10 bytes');
  });

  it('refuses a body that is cut short', async () => {
    const server = await listen((_, response) => response.write('half', () => response.destroy()));
    await expect(local.fetch(server.url)).rejects.toThrow(OutboundRefused);
  });

  it("rejects with the signal's reason", async () => {
    const stop = new AbortController();
    const server = await listen(() => stop.abort(new Error('canceled')));
    await expect(local.fetch(server.url, { signal: stop.signal })).rejects.toThrow('canceled');
  });

  it.each([
    ['says nothing', () => {}],
    ['stalls in its body', (response) => new Promise((sent) => response.write('half', sent))],
  ])('gives up after 30 seconds on a server that %s, and hangs up', async (_, begin) => {
    const runOut = timeLimit(30_000);
    const hungUp = vi.fn();
    const server = await listen(async (_, response) => {
      await begin(response.on('close', hungUp));
      setImmediate(() => setImmediate(runOut));
    });
    await expect(local.fetch(server.url)).rejects.toThrow('127.0.0.1 did not answer within 30 seconds.');
    await vi.waitFor(() => expect(hungUp).toHaveBeenCalled());
  });

  it('counts a name that never resolves against the same limit', async () => {
    const runOut = timeLimit(30_000);
    const stuck = createOutbound({}, () => new Promise(() => setImmediate(runOut)));
    await expect(stuck.fetch('https://hooks.test/')).rejects.toThrow('did not answer within 30 seconds');
  });

  it('does not wait for ever on a server that switches protocols', async () => {
    const server = await listen((_, response) =>
      response.writeHead(101, { connection: 'upgrade', upgrade: 'websocket' }).flushHeaders(),
    );
    await expect(local.fetch(server.url)).rejects.toThrow('gave no usable response');
  });
});

describe('over TLS', () => {
  const pem = selfSigned('hooks.test');
  const connect = tls.connect;
  const trustTheCertificate = () =>
    vi.spyOn(tls, 'connect').mockImplementation((options: any) => connect({ ...options, ca: pem }));

  it('connects to the address that it checked, under the name in the URL', async () => {
    trustTheCertificate();
    const { port } = await listen(
      (_, response) => response.end((response.socket as TLSSocket).servername),
      pem,
    );
    const { status, body } = await local.fetch(`https://hooks.test:${port}/`);
    expect([status, Buffer.from(body).toString()]).toEqual([200, 'hooks.test']);
  });

  it.each([
    ['nobody vouches for', 'hooks.test', () => {}, 'DEPTH_ZERO_SELF_SIGNED_CERT'],
    ['is for another name', 'other.test', trustTheCertificate, 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ])('sends nothing to a certificate that %s', async (_, host, prepare, code) => {
    prepare();
    const { port, received } = await listen(undefined, pem);
    await expect(local.fetch(`https://${host}:${port}/`)).rejects.toThrow(`could not be reached (${code})`);
    expect(received).toEqual([]);
  });
});

describe('the push sender', () => {
  const event = { message: { messageId: 'm', role: 'ROLE_AGENT' as const, parts: [{ text: 'é' }] } };

  it('posts the event with the credentials', async () => {
    const { url, received } = await listen();
    const authentication = { scheme: 'Bearer', credentials: 'c' };
    await httpPushSender(local).send({ id: 'i', taskId: 't', url, token: 'k', authentication }, event);
    expect(received).toMatchObject([
      {
        method: 'POST',
        body: JSON.stringify(event),
        headers: {
          'content-type': 'application/a2a+json',
          'content-length': String(Buffer.byteLength(JSON.stringify(event))),
          authorization: 'Bearer c',
          'x-a2a-notification-token': 'k',
        },
      },
    ]);
  });

  it('gives a webhook 10 seconds', async () => {
    const { url } = await listen(timeLimit(10_000));
    await expect(httpPushSender(local).send({ id: 'i', taskId: 't', url }, event)).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  });

  it.each([307, 404, 500])('takes status %i as a failure, and follows nothing', async (status) => {
    const { url, received } = await listen((_, response) =>
      response.writeHead(status, { location: '/b' }).end(),
    );
    await expect(httpPushSender(local).send({ id: 'i', taskId: 't', url }, event)).rejects.toThrow(
      `status ${status}`,
    );
    expect(received).toHaveLength(1);
  });
});

it('narrows a policy to the hosts that both lists allow', () => {
  const outbound = createOutbound(
    narrowPolicy(
      { allowedHosts: ['*.example.com', 'a.example.org', 'outer.example.net'] },
      { allowedHosts: [' *.EU.example.com', '*.example.org', 'inner.example.net'], allowLoopback: true },
    ),
  );
  for (const host of ['a.eu.example.com', 'a.example.org'])
    expect(() => outbound.check(`https://${host}/`)).not.toThrow();
  for (const host of ['a.example.com', 'b.example.org', 'outer.example.net', 'inner.example.net'])
    expect(() => outbound.check(`https://${host}/`)).toThrow(OutboundRefused);
  expect(narrowPolicy({}, { allowLoopback: true }).allowLoopback).toBeFalsy();
});
