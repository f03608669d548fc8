import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import { log } from '../../telemetry/log.ts';
import { explainedError, MAX_RESPONSE_BYTES } from './connection.ts';
import { Lines, withoutNullFields } from './null-fields.ts';
import type { StdioServer } from './server.ts';
import { logStderr } from './stderr-log.ts';

/** How long a child gets to end by itself once its input is closed, and again after SIGTERM. */
const GRACE_MS = 1000;
/** The last words of a child arrive after its exit, but a process that it started can hold its pipes for ever. */
const DRAIN_MS = 200;

const running = new Set<ChildProcess>();
const endAll = (): void => running.forEach((child) => child.kill());

/** The SDK's own transport hides its child, which would then keep a script alive, and does not say why it ended. */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the child can no longer be used. */
  problem?: string;
  readonly #server: StdioServer;
  readonly #env: NodeJS.ProcessEnv;
  readonly #logFields: Record<string, unknown>;
  #child?: ChildProcessWithoutNullStreams;
  #gone?: Promise<void>;

  constructor(server: StdioServer, env: NodeJS.ProcessEnv = {}) {
    this.#server = server;
    this.#env = { ...getDefaultEnvironment(), ...env };
    // The child outlives the task that starts it, whose ids its lines would otherwise carry.
    const context = server.shared ? { contextId: undefined } : {};
    this.#logFields = { mcpServer: server.name, taskId: undefined, traceId: undefined, ...context };
  }

  async start(): Promise<void> {
    const { command, args = [], cwd } = this.#server;
    const child = spawn(command, args, { env: this.#env, cwd, windowsHide: true });
    if (child.pid === undefined) {
      const [error] = (await once(child, 'error')) as [NodeJS.ErrnoException];
      throw explainedError(startProblem(this.#server, error));
    }
    this.#child = child;
    if (running.size === 0) process.once('exit', endAll);
    running.add(child);
    // While a request waits, its timer keeps the agent's process alive.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket).unref();
    // What matters of a broken pipe or a failed signal shows in the child's exit.
    for (const emitter of [child, child.stdin]) emitter.on('error', () => {});
    const lines = new Lines();
    child.stdout.setEncoding('utf8').on('data', (piece: string) => this.#read(lines, piece));
    logStderr(child.stderr, this.#logFields);
    this.#gone = this.#watch(child);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  /** Resolves once the child is gone. */
  async close(): Promise<void> {
    this.problem ??= 'its process was stopped.';
    this.#child?.stdin.end();
    const timers = (['SIGTERM', 'SIGKILL'] as const).map((signal, index) =>
      setTimeout(() => this.#child?.kill(signal), (index + 1) * GRACE_MS),
    );
    this.#child?.ref();
    await this.#gone;
    timers.forEach(clearTimeout);
  }

  #read(lines: Lines, piece: string): void {
    if (lines.rest.length + piece.length > MAX_RESPONSE_BYTES) {
      this.problem ??= `the response is over ${MAX_RESPONSE_BYTES} bytes.`;
      this.#child?.stdout.destroy();
      return void this.close();
    }
    for (const line of lines.add(piece)) {
      try {
        this.onmessage?.(deserializeMessage(withoutNullFields(line)));
      } catch {
        // Some servers print their own logs among the messages.
        if (line.includes('"jsonrpc"'))
          log.warnOnce(`The MCP server ${this.#server.name} sent a malformed message.`);
      }
    }
  }

  async #watch(child: ChildProcessWithoutNullStreams): Promise<void> {
    const closed = new Promise((resolve) => child.once('close', resolve));
    await new Promise((resolve) => child.once('exit', resolve));
    running.delete(child);
    if (running.size === 0) process.off('exit', endAll);
    if (!this.problem) {
      const how = child.signalCode ?? `exit code ${child.exitCode}`;
      this.problem = `its process ended with ${how}.`;
      log.warn("An MCP server's process ended by itself", { ...this.#logFields, how });
    }
    const timer = setTimeout(() => [child.stdout, child.stderr].forEach((pipe) => pipe.destroy()), DRAIN_MS);
    await closed;
    clearTimeout(timer);
    this.onclose?.();
  }
}

function startProblem({ command, cwd }: StdioServer, { code }: NodeJS.ErrnoException): string {
  if (cwd && !existsSync(cwd)) return `its cwd, ${cwd}, does not exist.`;
  // What follows a space could be an argument that holds a key.
  const [program, ...rest] = command.split(' ');
  if (code !== 'ENOENT') return `the command ${program} could not be started (${code}).`;
  if (rest.length > 0) return `the command "${program} ..." was not found. Put its arguments in args.`;
  return process.env.AWS_LAMBDA_FUNCTION_NAME
    ? `the command ${program} was not found. On Lambda, ship it in the bundle or in a layer.`
    : `the command ${program} was not found. Install it, or give its full path.`;
}
