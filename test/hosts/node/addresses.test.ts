import { describe, expect, it } from 'vitest';
import { mountOf } from '../../../lambda/hosts/node/mount.ts';
import { refuseOtherSites } from '../../../lambda/hosts/node/origin-guard.ts';

describe('the mount', () => {
  const origin = 'http://127.0.0.1:9000';

  it.each([
    [{}, '/tasks', `${origin}/`, '/tasks'],
    [{ mountPath: 'agent/' }, '/agent', `${origin}/agent/`, '/'],
    [{ mountPath: '/agent' }, '/agents/tasks', `${origin}/agent/`, undefined],
    [{ mountPath: '/café' }, '/caf%C3%A9/tasks', `${origin}/caf%C3%A9/`, '/tasks'],
    [{ publicUrl: 'https://example.com/a/b' }, '/a/b/tasks', 'https://example.com/a/b/', '/tasks'],
    [{ publicUrl: 'https://example.com/a/b' }, '/tasks', 'https://example.com/a/b/', undefined],
    [
      { publicUrl: 'https://example.com/a/', serveAtRoot: true },
      '/tasks',
      'https://example.com/a/',
      '/tasks',
    ],
    [
      { publicUrl: 'https://example.com/a/', mountPath: '/b' },
      '/b/tasks',
      'https://example.com/a/',
      '/tasks',
    ],
    [{ scheme: 'https' as const }, '/', 'https://127.0.0.1:9000/', '/'],
  ])('with %j takes %s', (options, path, baseUrl, relative) => {
    const mount = mountOf(options);

    expect(mount.baseUrl(origin)).toBe(baseUrl);
    expect(mount.relative(new URL(origin + path))?.pathname).toBe(relative);
  });

  it.each(['example.com', 'ftp://example.com', 'https://user:pw@example.com', 'https://example.com/?a=1'])(
    'refuses the public URL %s',
    (publicUrl) => expect(() => mountOf({ publicUrl })).toThrow(/must start with https:/),
  );
});

describe('the guard against other sites', () => {
  const passes = (url: string, headers: Record<string, string>, method = 'POST') =>
    !refuseOtherSites(new Request(url, { method, headers }), 'https://agent.example.com/');

  it.each([
    ['http://127.0.0.1:9000/', {}],
    ['http://[::1]:9000/', {}],
    ['http://localhost:9000/', { origin: 'http://localhost:9000', 'sec-fetch-site': 'same-origin' }],
    ['http://agent.example.com/', { origin: 'https://agent.example.com' }],
    ['http://127.0.0.1:9000/', { origin: 'https://agent.example.com' }],
  ])('lets %s with %j through', (url, headers) => expect(passes(url, headers)).toBe(true));

  it.each([
    ['http://rebound.example:9000/', {}],
    [
      'http://rebound.example:9000/',
      { origin: 'http://rebound.example:9000', 'sec-fetch-site': 'same-origin' },
    ],
    ['http://localhost.example:9000/', {}],
    ['http://127.0.0.1:9000/', { origin: 'https://other.example' }],
    ['http://127.0.0.1:9000/', { origin: 'http://127.0.0.1:3000' }],
    ['http://127.0.0.1:9000/', { origin: 'null' }],
    ['http://127.0.0.1:9000/', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' }],
  ])('refuses %s with %j', (url, headers) => expect(passes(url, headers)).toBe(false));

  it('lets a link be followed, but no frame or image be loaded', () => {
    const from = (dest: string) =>
      passes('http://127.0.0.1:9000/', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': dest }, 'GET');

    expect(['document', 'iframe', 'image'].map(from)).toEqual([true, false, false]);
  });
});
