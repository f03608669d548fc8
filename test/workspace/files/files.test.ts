import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { workspaceClient } from '../../../lambda/workspace/client.ts';
import { CHUNK_BYTES, MAX_ENTRIES, MAX_FILE_BYTES, MIB } from '../../../lambda/workspace/limits.ts';
import { localWorkspaces } from '../../../lambda/workspace/local.ts';
import { serveRequest } from '../../../lambda/workspace/operations.ts';
import { temporaryRoot } from '../temporary-root.ts';

const text = (bytes) => bytes && Buffer.from(bytes).toString();

/** A workspace whose every request passes through `around`. */
function watched(root, around) {
  return workspaceClient('one', (request) =>
    around(request, () => serveRequest({ root, quotaBytes: 100 * MIB }, request)),
  );
}

describe('a workspace', () => {
  it('writes, lists, reads and removes, apart from other contexts', async () => {
    const open = localWorkspaces(temporaryRoot());
    const workspace = open('one');
    await workspace.write('notes/予算 #2.txt', 'é');
    await workspace.write('./notes//empty', new Uint8Array());
    await workspace.write('a', new Uint8Array([1, 2, 3]).subarray(1));

    expect(await workspace.list()).toEqual([
      { path: 'a', size: 2 },
      { path: 'notes/empty', size: 0 },
      { path: 'notes/予算 #2.txt', size: 2 },
    ]);
    expect(await workspace.list('notes/')).toHaveLength(2);
    expect(await workspace.read('a')).toEqual(new Uint8Array([2, 3]));
    expect(await workspace.read('notes/empty')).toEqual(new Uint8Array());
    expect(await open('two').list()).toEqual([]);
    expect(await open('two').read('a')).toBeUndefined();

    await workspace.remove('notes');
    await workspace.remove('notes');
    expect(await workspace.list()).toEqual([{ path: 'a', size: 2 }]);
  });

  it('makes no folder until something is written', async () => {
    const root = temporaryRoot();
    const workspace = localWorkspaces(root)('one');
    await Promise.all([workspace.read('a'), workspace.list(), workspace.remove('a'), workspace.keepAlive()]);
    expect(readdirSync(root)).toEqual([]);
  });

  it.each([
    ['../two/a', '".."'],
    ['a/../../two/a', '".."'],
    ['/a', 'absolute'],
    ['..\\two', 'backslash'],
    ['a\0b', 'control character'],
    ['.a2a/used', 'reserved'],
    ['./.A2A/used', 'reserved'],
    ['é'.repeat(128), '255 bytes'],
    ['a/'.repeat(300), '512 bytes'],
  ])('refuses the path %j', async (path, cause) => {
    const workspace = localWorkspaces(temporaryRoot())('one');
    await expect(workspace.read(path)).rejects.toThrow(cause);
    await expect(workspace.write(path, 'x')).rejects.toThrow(cause);
    await expect(workspace.list(path)).rejects.toThrow(cause);
    await expect(workspace.remove(path)).rejects.toThrow(cause);
  });

  it('names the cause when a path is the wrong kind of thing', async () => {
    const open = localWorkspaces(temporaryRoot());
    const workspace = open('one');
    await workspace.write('folder/file', 'kept');
    await expect(workspace.read('folder')).rejects.toThrow('is a folder');
    await expect(workspace.write('folder', 'x')).rejects.toThrow('is a folder');
    await expect(workspace.write('folder/file/deeper', 'x')).rejects.toThrow('beneath a file');
    await expect(workspace.remove('.')).rejects.toThrow('empty');
    await expect(workspace.write('huge', new Uint8Array(MAX_FILE_BYTES + 1))).rejects.toThrow(
      'at most 64 MiB',
    );
    await expect(open('../one').list()).rejects.toThrow('context key');
    expect(text(await workspace.read('folder/file'))).toBe('kept');
  });

  it('follows no link', async () => {
    const root = temporaryRoot();
    for (const name of ['one', 'outside']) mkdirSync(join(root, name));
    writeFileSync(join(root, 'outside/canary'), 'secret');
    symlinkSync(join(root, 'outside'), join(root, 'one/folder'));
    symlinkSync(join(root, 'outside/canary'), join(root, 'one/file'));
    const workspace = localWorkspaces(root)('one');

    for (const path of ['file', 'folder/canary']) {
      await expect(workspace.read(path)).rejects.toThrow('link');
      await expect(workspace.write(path, 'x')).rejects.toThrow('link');
      await expect(workspace.remove(path)).rejects.toThrow('link');
    }
    await expect(workspace.list('folder')).rejects.toThrow('link');
    expect(await workspace.list()).toEqual([]);
    expect(readFileSync(join(root, 'outside/canary'), 'utf8')).toBe('secret');
  });
});

describe('a file larger than one request', () => {
  const large = randomBytes(CHUNK_BYTES + 10);

  it('arrives whole when every request is delivered twice', async () => {
    const root = temporaryRoot();
    const repeated = new Set();
    const workspace = watched(root, async ({ operation, input }, serve) => {
      const key = `${operation} ${input.offset}`;
      if (!repeated.has(key)) await serve();
      repeated.add(key);
      return serve();
    });
    await workspace.write('large', large);
    expect(large.equals((await workspace.read('large'))!)).toBe(true);
  });

  it('leaves the old content when its upload breaks off', async () => {
    const workspace = watched(temporaryRoot(), ({ input }, serve) =>
      input.offset > 0 ? Promise.reject(new Error('cut')) : serve(),
    );
    await workspace.write('large', 'old');
    await expect(workspace.write('large', large)).rejects.toThrow('cut');
    expect(text(await workspace.read('large'))).toBe('old');
    expect(await workspace.list()).toEqual([{ path: 'large', size: 3 }]);
  });

  it('is never read as a mix of two versions', async () => {
    const root = temporaryRoot();
    const writer = localWorkspaces(root)('one');
    await writer.write('large', large);
    const reader = watched(root, async ({ input }, serve) => {
      if (input.offset > 0) await writer.write('large', 'new');
      return serve();
    });
    expect(text(await reader.read('large'))).toBe('new');
  });
});

describe('the quota', () => {
  it('refuses growth, keeps the old file, and allows a replacement that fits', async () => {
    const workspace = localWorkspaces(temporaryRoot(), 100)('one');
    await workspace.write('a', 'x'.repeat(90));
    await expect(workspace.write('a', 'y'.repeat(101))).rejects.toThrow('The workspace is full');
    await expect(workspace.write('b', 'y'.repeat(11))).rejects.toThrow('The workspace is full');
    expect(text(await workspace.read('a'))).toBe('x'.repeat(90));
    await workspace.write('a', 'z'.repeat(100));
    expect(await workspace.list()).toEqual([{ path: 'a', size: 100 }]);
  });

  it('holds against writers that race', async () => {
    const workspace = localWorkspaces(temporaryRoot(), 100)('one');
    await Promise.allSettled(
      Array.from({ length: 12 }, (_, name) => workspace.write(`${name}`, 'x'.repeat(40))),
    );
    expect((await workspace.list()).length).toBeLessThanOrEqual(2);
  });

  it('lets a workspace over a lowered quota shrink', async () => {
    const root = temporaryRoot();
    await localWorkspaces(root)('one').write('a', 'x'.repeat(90));
    await localWorkspaces(root, 10)('one').write('a', 'x'.repeat(50));
    expect(await localWorkspaces(root)('one').list()).toEqual([{ path: 'a', size: 50 }]);
  });

  it('counts files and folders', async () => {
    const root = temporaryRoot();
    mkdirSync(join(root, 'one'));
    for (let name = 1; name < MAX_ENTRIES; name++) writeFileSync(join(root, `one/${name}`), '');
    await expect(localWorkspaces(root)('one').write('folder/file', '')).rejects.toThrow(
      '5000 files and folders',
    );
  });

  it('names a setting that is no number', () => {
    vi.stubEnv('A2A_WORKSPACE_QUOTA_MIB', '1GB');
    expect(() => localWorkspaces('.')).toThrow('A2A_WORKSPACE_QUOTA_MIB is "1GB"');
    vi.unstubAllEnvs();
  });
});
