import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { onAbort } from '../../../core/clock.ts';
import { MAX_REPLY_BYTES } from '../limits.ts';
import { SandboxLost, SandboxRefused } from '../machines.ts';
import type { Launch } from './launch.ts';

/** The guest answers within ten seconds, even while code runs. */
const REPLY_MS = 60_000;
/** The id of the line with which the guest begins. */
const READY = 0;

/** A confined guest program on this machine, reached through its standard streams. It keeps Node alive only while asked. */
export class GuestProcess {
  /** Resolves once nothing of it is left. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #waiting = new Map<number, PromiseWithResolvers<unknown>>();
  #failure: Error | undefined;
  #lastId = READY;

  /** Resolves once the guest says that it is ready, so that a failure to confine it is a refusal. */
  static async start(launch: Launch): Promise<GuestProcess> {
    const guest = new GuestProcess(launch);
    await guest.#replyTo(READY);
    return guest;
  }

  private constructor({ command: [program, ...words], environment, advice, cwd = '/', folder }: Launch) {
    // Detached, so that Ctrl-C lets the server finish its calls. The guest ends when its input does.
    const child = spawn(program!, words, { env: environment, cwd, detached: true });
    this.#child = child;
    let [complaint, lineBytes] = ['', 0];
    const complain = (text: string): void => void (complaint = (complaint + text).slice(-500));
    child.on('error', ({ message }) => complain(message));
    child.stderr.on('data', (text: Buffer) => complain(text.toString()));
    child.stdin.on('error', () => {}); // A guest that is gone is reported by its end.
    child.stdout.on('data', (data: Buffer) => {
      lineBytes = data.includes('\n') ? 0 : lineBytes + data.length;
      if (lineBytes > MAX_REPLY_BYTES) this.#kill();
    });
    createInterface({ input: child.stdout }).on('line', (line) => this.#receive(line));
    for (const handle of this.#handles) handle.unref();

    this.ended = new Promise((resolve) => child.once('close', resolve)).then(async () => {
      this.#failure = this.#waiting.has(READY)
        ? new SandboxRefused(`${advice} (${complaint.trim()})`)
        : new SandboxLost('It has ended.');
      for (const { reject } of this.#waiting.values()) reject(this.#failure);
      if (folder) await Promise.allSettled([rm(folder, { recursive: true, force: true })]);
    });
  }

  get isBusy(): boolean {
    return this.#waiting.size > 0;
  }

  send(request: object, signal: AbortSignal): Promise<unknown> {
    signal.throwIfAborted();
    if (this.#failure) throw this.#failure;
    const id = ++this.#lastId;
    this.#child.stdin.write(`${JSON.stringify({ id, request })}\n`);
    return this.#replyTo(id, signal);
  }

  end(): Promise<void> {
    for (const handle of this.#handles) handle.ref();
    this.#kill();
    return this.ended;
  }

  get #handles(): Pick<Socket, 'ref' | 'unref'>[] {
    const { stdin, stdout, stderr } = this.#child;
    return [this.#child, stdin, stdout, stderr] as Socket[];
  }

  async #replyTo(id: number, signal?: AbortSignal): Promise<unknown> {
    const reply = Promise.withResolvers<unknown>();
    this.#waiting.set(id, reply);
    const timer = setTimeout(() => this.#kill(), REPLY_MS);
    const stopListening = onAbort(signal, reply.reject);
    try {
      return await reply.promise;
    } finally {
      clearTimeout(timer);
      stopListening();
      this.#waiting.delete(id);
    }
  }

  #receive(line: string): void {
    try {
      const { id, reply } = JSON.parse(line) as { id: number; reply: unknown };
      this.#waiting.get(id)?.resolve(reply);
    } catch {
      this.#kill();
    }
  }

  #kill(): void {
    this.#child.stdin.destroy();
    this.#child.kill('SIGKILL');
  }
}
