import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { type IncomingMessage, type OutgoingHttpHeaders, request as send } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const PYTHON = '/usr/bin/python3';
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib64'];
const SETTINGS = ['alternatives', 'fonts', 'ld.so.cache', 'matplotlibrc'].map((name) => `/etc/${name}`);
/** The part of a container's usual set that the guest or the relay could use. */
const CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'KILL', 'SETGID', 'SETUID'];

export interface Contents {
  /** This machine's files and folders, by their paths in the VM. */
  files: Record<string, string>;
  /** The image's CMD, whose first word is a Python. */
  command: string[];
  environment?: Record<string, string>;
}

export interface GuestRequest {
  port: number;
  method: string;
  path: string;
  headers?: OutgoingHttpHeaders;
  body?: Buffer;
  signal?: AbortSignal;
}

/** The processes of one VM, in bubblewrap, with no network but their own loopback. */
export class Machine {
  /** What they printed. */
  output = '';
  readonly ended: Promise<void>;
  readonly #folder = mkdtempSync(join(tmpdir(), 'a2a-vm-'));
  readonly #bwrap: ChildProcess;
  readonly #stopped = new Set<number>();

  constructor({ files, command, environment }: Contents) {
    // Only root can become another user, and then only outside a user namespace.
    const root = process.getuid!() === 0;
    const bwrap = process.env.PATH!.split(':').map((folder) => join(folder, 'bwrap'));
    const words = command.slice(1).map((word) => (word === '0.0.0.0' ? '127.0.0.1' : word));
    const options = [
      ['--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts', '--as-pid-1'],
      ['--die-with-parent', '--new-session', '--cap-drop', 'ALL'],
      root ? CAPABILITIES.flatMap((name) => ['--cap-add', `CAP_${name}`]) : ['--unshare-user'],
      ['--dir', '/etc'],
      ...[...SYSTEM, ...SETTINGS].map((path) => ['--ro-bind-try', path, path]),
      ['--proc', '/proc', '--dev', '/dev', '--perms', '1777', '--tmpfs', '/dev/shm'],
      ...['/work', '/state', '/tmp'].map((path) => ['--tmpfs', path]),
      ...Object.entries(files).map(([to, from]) => ['--dir', join(to, '..'), '--ro-bind', from, to]),
      ['--bind', this.#folder, '/relay', '--ro-bind', join(import.meta.dirname, 'init.py'), '/init.py'],
      ['--chdir', '/', PYTHON, '-I', '/init.py', '/relay/socket'],
      [
        PYTHON,
        ...(root ? words : words.filter((word, index) => ![word, words[index - 1]].includes('--user'))),
      ],
    ];
    this.#bwrap = spawn(bwrap.find((path) => existsSync(path)) ?? 'bwrap', options.flat(), {
      env: { PATH: '/usr/bin:/bin', HOME: '/root', ...environment },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const stream of [this.#bwrap.stdout!, this.#bwrap.stderr!]) {
      stream.on('data', (chunk) => (this.output += chunk));
    }
    this.ended = once(this.#bwrap, 'close')
      .catch((error) => (this.output += error.message))
      .then(() => rmSync(this.#folder, { recursive: true, force: true }));
  }

  /** Rejects if nothing listens on that port. */
  async request({ port, body, ...options }: GuestRequest): Promise<IncomingMessage> {
    const createConnection = () => {
      const socket = connect(join(this.#folder, 'socket'));
      socket.write(Buffer.of(port >> 8, port & 0xff));
      return socket;
    };
    const outgoing = send({ ...options, createConnection });
    // Once a reply has begun, its stream reports the failure.
    outgoing.on('error', () => {});
    return (await once(outgoing.end(body), 'response'))[0];
  }

  /** By their ids on this machine. */
  processes(): number[] {
    const { pid, exitCode, signalCode } = this.#bwrap;
    if (pid === undefined || exitCode !== null || signalCode !== null) return [];
    const all = readdirSync('/proc').flatMap((name) =>
      /^\d+$/.test(name) ? [{ id: Number(name), parent: parentOf(name) }] : [],
    );
    const below = (above: number): number[] =>
      all.filter(({ parent }) => parent === above).flatMap(({ id }) => [id, ...below(id)]);
    return below(pid);
  }

  /** Where this machine sees a path of the VM's. */
  pathOf(path: string): string {
    return `/proc/${this.processes()[0]}/root${path}`;
  }

  freeze(): void {
    // One may fork before its signal arrives.
    for (let moving: number[]; (moving = this.processes().filter((id) => !this.#stopped.has(id))).length;) {
      for (const id of moving) this.#stopped.add(id);
      signal(moving, 'SIGSTOP');
    }
  }

  thaw(): void {
    signal([...this.#stopped], 'SIGCONT');
    this.#stopped.clear();
  }

  /** A namespace ends with its first process. Killing bwrap instead could orphan one that it has just made. */
  async kill(): Promise<void> {
    do signal(this.processes().slice(0, 1), 'SIGKILL');
    while (await Promise.race([this.ended.then(() => false), sleep(20, true)]));
  }
}

function parentOf(id: string): number | undefined {
  try {
    return Number(
      readFileSync(`/proc/${id}/stat`, 'utf8')
        .replace(/^.*\) /s, '')
        .split(' ')[1],
    );
  } catch {
    return undefined;
  }
}

function signal(ids: number[], name: NodeJS.Signals): void {
  for (const id of ids) {
    try {
      process.kill(id, name);
    } catch (error: any) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
}
