// What needs neither bubblewrap nor Python's packages.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { specOf } from '../../lambda/core/tools/schemas.ts';
import { linuxSandbox, pythonRepl, shell } from '../../lambda/tools/index.ts';
import { CHUNK_BYTES } from '../../lambda/workspace/limits.ts';
import { inSeatbelt } from '../../lambda/workspace/linux/local/seatbelt.ts';
import { batchesOf } from '../../lambda/workspace/linux/transfer.ts';
import { temporaryRoot } from '../workspace/temporary-root.ts';
import { conversation } from './conversation.ts';

afterEach(() => void (vi.unstubAllEnvs(), vi.restoreAllMocks()));

describe('the tools', () => {
  it('take `show` only with a Linux sandbox', () => {
    const fields = (tool) => Object.keys(specOf(tool).inputSchema.properties!);
    expect(fields(shell())).toEqual(['command', 'reset', 'publish']);
    expect(fields(shell({ sandbox: linuxSandbox() }))).toEqual(['command', 'reset', 'publish', 'show']);
  });

  it("tell the model of the stack's packages and network", () => {
    expect(pythonRepl({ sandbox: linuxSandbox() }).description).toContain('There is no network');
    vi.stubEnv('A2A_LINUX_SANDBOX', JSON.stringify({ network: 'internet', packages: ['scipy'] }));
    expect(pythonRepl({ sandbox: linuxSandbox() }).description).toMatch(
      /openpyxl, scipy.*can reach the internet/,
    );
  });

  it.each(['2GB', '0', '-1'])('refuse a memory limit of %s at start-up', (setting) => {
    vi.stubEnv('A2A_SANDBOX_MEMORY_MIB', setting);
    expect(() => linuxSandbox()).toThrow(`A2A_SANDBOX_MEMORY_MIB is "${setting}", but must be a number`);
  });

  it('say where options go, and what a sandbox is', () => {
    expect(() => (linuxSandbox as any)({ packages: ['scipy'] })).toThrow(
      'the linuxSandbox prop of A2AServer',
    );
    for (const sandbox of [linuxSandbox, 'linux', true] as any[])
      expect(() => shell({ sandbox })).toThrow('sandbox must be the result of linuxSandbox()');
  });
});

describe('a machine that cannot confine code', () => {
  function withPython(version: number[] | undefined) {
    const folder = temporaryRoot();
    const described = { version, executable: join(folder, 'python3'), prefixes: [folder, folder] };
    if (version)
      writeFileSync(described.executable, `#!/bin/sh\necho '${JSON.stringify(described)}'`, { mode: 0o755 });
    vi.stubEnv('PATH', folder);
  }

  it.each([
    ['linux', [3, 13], /needs bubblewrap.*apt install bubblewrap/],
    ['linux', [3, 9], /needs Python 3.10 or later, and the first python3 on PATH is 3.9/],
    ['linux', undefined, /no working python3 on PATH/],
    ['darwin', [3, 13], /npm install --save-dev @anthropic-ai\/sandbox-runtime/],
    ['win32', [3, 13], /install WSL 2/],
  ] as const)(
    'on %s with Python %j runs nothing, and says what to install',
    async (platform, version, advice) => {
      withPython(version && [...version]);
      vi.spyOn(process, 'platform', 'get').mockReturnValue(platform);
      const { bash, files } = conversation();
      expect(await bash('touch ran')).toMatch(advice);
      expect(await files()).toEqual([]);
    },
  );
});

it("on macOS, closes the network and people's files, and opens only the sandbox's own folders", async () => {
  const project = temporaryRoot();
  const library = join(project, 'node_modules/@anthropic-ai/sandbox-runtime');
  mkdirSync(library, { recursive: true });
  writeFileSync(join(library, 'index.js'), '');
  const python = { executable: '/opt/bin/python3', readable: ['/opt/lib'], environment: { PATH: '/bin' } };
  const launch = await inSeatbelt(
    { python, kit: '/kit', hidden: ['/data'], diskBytes: 1 },
    join(project, 'a.js'),
  );
  onTestFinished(() => rmSync(launch.folder!, { recursive: true }));

  const [, program, , settings, ...guest] = launch.command;
  expect([program, ...guest.slice(0, 2)]).toEqual([join(library, 'cli.js'), '--', python.executable]);
  expect(JSON.parse(readFileSync(settings, 'utf8'))).toMatchObject({
    network: { allowedDomains: [] },
    filesystem: {
      denyRead: expect.arrayContaining(['/Users', '/data', join(launch.folder!, '..')]),
      allowWrite: ['work', 'state', 'tmp'].map((name) => join(launch.folder!, name)),
    },
  });
  expect(launch.environment).toEqual({ PATH: '/bin', HOME: launch.folder });
});

it('cuts files into batches that fit a request, and cover each byte once', async () => {
  const size = fc.oneof(fc.constantFrom(undefined, 0, CHUNK_BYTES), fc.nat(100), fc.nat(3 * CHUNK_BYTES));
  await fc.assert(
    fc.property(fc.array(size, { maxLength: 20 }), (sizes) => {
      const reached = sizes.map((): number | undefined => undefined);
      for (const batch of batchesOf(sizes.map((size, n) => ({ path: String(n), size })))) {
        expect(batch.reduce((sum, { length }) => sum + length, 0)).toBeLessThanOrEqual(CHUNK_BYTES);
        for (const { index, offset, length } of batch) {
          expect(offset).toBe(reached[index] ?? 0);
          reached[index] = offset + length;
        }
      }
      expect(reached).toEqual(sizes);
    }),
    { seed: 21 },
  );
});

it.each(['work/../repl/state.pickle', 'other/a', 'work', '/etc/passwd', 'work/./'])(
  'keeps nothing of a sandbox that claims to have written %j',
  async (path) => {
    const { direct, workspace } = conversation();
    const ask = async (operation, input) =>
      ((await direct({ format: 1, contextKey: 'one', operation, input })) as any).result;
    const { ledgerId } = await ask('openCall', {
      callKey: 'a',
      program: {},
      spare: { ticket: 't', plan: { kind: 'local' } },
    });
    const result = await ask('closeCall', {
      standing: { ledgerId, ticket: 't', serial: 1, isStarted: false },
      result: { output: '', exitCode: 0, cwd: '/work' },
      changes: {
        removed: [],
        written: [{ path, size: 1 }],
        pieces: [{ index: 0, offset: 0, base64: 'eA==' }],
      },
    });
    expect(result.stopped).toMatch(/outside the sandbox's folders|may not contain/);
    expect(await workspace.list()).toEqual([]);
  },
);
