// The sandbox on this machine: which Python it runs, what it sees, and how long it lives.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { MAX_LOCAL_SANDBOXES } from '../../lambda/workspace/linux/local/local-machines.ts';
import { localWorkspaces } from '../../lambda/workspace/local.ts';
import { folderInCheckout } from '../docs/markdown.ts';
import { describeLinux, putFirstOnPath, python as systemPython } from '../support/linux-programs.ts';
import { temporaryRoot } from '../workspace/temporary-root.ts';
import { conversation, printed } from './conversation.ts';

/** A virtual environment at `folder`, with a package of its own. Gives its site-packages. */
function makeEnvironment(folder: string, base = systemPython!) {
  execFileSync(base, ['-m', 'venv', '--without-pip', folder]);
  const packages = join(folder, 'lib', readdirSync(join(folder, 'lib'))[0], 'site-packages');
  writeFileSync(join(packages, 'own_package.py'), 'word = "installed"');
  putFirstOnPath(join(folder, 'bin/python3'));
  return packages;
}

/** Another process with the same workspaces, which makes one shell call. */
function otherProcess(root: string, callId: string, command: string) {
  const child = spawn(process.execPath, [join(import.meta.dirname, 'one-call.ts'), root, callId, command]);
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

const processesRunning = (words: string) =>
  readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(words.replaceAll(' ', '\0'));
    } catch {
      return false;
    }
  });

describeLinux('the local Linux sandbox', () => {
  beforeEach(() => putFirstOnPath());
  afterEach(() => void vi.unstubAllEnvs());

  it('runs a virtual environment in both tools, and shows nothing of the project that holds it', async () => {
    const project = temporaryRoot();
    writeFileSync(join(project, '.env'), 'canary');
    // As `python3 -m venv .` makes it, through a link that lies elsewhere.
    const link = join(temporaryRoot(), 'python3');
    symlinkSync(realpathSync(systemPython!), link);
    makeEnvironment(project, link);
    const { python, bash } = conversation();
    const code = 'import own_package, sys; print(own_package.word, sys.prefix)';
    expect([await python(code), await bash(`python3 -c '${code}'`)]).toEqual(
      Array(2).fill(`installed ${project}`),
    );
    expect(await bash(`cat '${project}/.env'; touch '${project}/lib/a'`)).toMatch(
      /No such file.*\n.*Read-only/,
    );
  });

  it('runs a virtual environment in this project, wherever the project lies', async () => {
    const folder = folderInCheckout();
    onTestFinished(() => rmSync(folder, { recursive: true }));
    makeEnvironment(folder);
    const command = `python3 -c 'import own_package, socket; print(own_package.word, socket.gethostbyname("localhost"))'; whoami`;
    expect(await conversation().bash(command)).toBe('installed 127.0.0.1\nsandbox');
  });

  it('hides a data folder that lies among the libraries', async () => {
    const data = join(makeEnvironment(temporaryRoot()), 'app/data');
    const root = join(data, 'workspaces');
    await localWorkspaces(root)('other').write('secret', 'canary');
    writeFileSync(join(data, 'tasks.db'), 'canary');
    expect(await conversation({ root }).bash(`find '${data}' -type f`)).toBe('[No output.]');
  });

  it('finds the packages of `pip install --user`, and nothing else of the home folder', async () => {
    const home = temporaryRoot();
    vi.stubEnv('HOME', home);
    const packages = execFileSync(systemPython!, ['-c', 'import site; print(site.getusersitepackages())'])
      .toString()
      .trim();
    mkdirSync(packages, { recursive: true });
    writeFileSync(join(packages, 'own_package.py'), 'word = "installed"');
    writeFileSync(join(homedir(), '.netrc'), 'canary');
    const { python, bash } = conversation();
    expect(await python('import own_package; print(own_package.word)')).toBe('installed');
    expect(await bash(`ls -A '${home}'`)).toBe('.local');
  });

  it('can write only to its own folders', async () => {
    const command =
      'for place in / /dev /usr/bin /kit/linux/guest /etc /work /tmp; do touch $place/a 2>/dev/null && echo $place; done';
    expect(await conversation().bash(command)).toBe('/work\n/tmp');
  });

  it('passes on the words of a bubblewrap that may not make namespaces, and runs nothing', async () => {
    const folder = temporaryRoot();
    const script =
      '#!/bin/sh\n[ "$1" = --help ] && exit 0\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1';
    writeFileSync(join(folder, 'bwrap'), script, { mode: 0o755 });
    putFirstOnPath(join(folder, 'bwrap'));
    const { bash, files } = conversation();
    expect(await bash('touch ran')).toMatch(/could not confine.*Ubuntu 24.04.*uid map: Permission denied/);
    expect(await files()).toEqual([]);
  });

  it('ends the idlest to make room, and gives it its variables back', async () => {
    const root = temporaryRoot();
    const contexts = Array.from({ length: MAX_LOCAL_SANDBOXES + 2 }, (_, n) =>
      conversation({ root, key: `key${n}` }),
    );
    await Promise.all(contexts.map(({ bash }, n) => bash(`WORD=${n}`)));
    const results: string[] = [];
    for (const { bash } of contexts) results.push(await bash('echo $WORD'));
    expect(results.map(printed)).toEqual(contexts.map((_, n) => String(n)));
    expect(results.filter((result) => result.includes('new sandbox')).length).toBeGreaterThanOrEqual(2);
  });

  it('dies with its server, and the call is not run again', async () => {
    const { root, bash, files } = conversation();
    const command = 'touch ran; sleep 612';
    const server = otherProcess(root, 'call#0', command);
    await expect.poll(() => processesRunning('sleep 612')).toHaveLength(1);
    server.kill('SIGKILL');
    await expect.poll(() => processesRunning('sleep 612')).toHaveLength(0);
    expect(await bash(command, { callId: 'call' })).toContain(
      'The sandbox was lost during this call, which was not run again.',
    );
    expect(await files()).toEqual([]);
  });

  it("waits for another process's call, and lets that process end", async () => {
    const { root, bash } = conversation();
    const server = otherProcess(root, 'first', 'sleep 1.012; WORD=theirs');
    const exit = once(server, 'exit');
    await expect.poll(() => processesRunning('sleep 1.012')).toHaveLength(1);
    expect(printed(await bash('echo $WORD'))).toBe('theirs');
    expect(await exit).toEqual([0, null]);
  });
});
