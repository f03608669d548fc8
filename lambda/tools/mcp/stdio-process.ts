import { randomUUID } from 'node:crypto';
import { type Client, ProtocolError, SdkError, SdkErrorCode } from '@modelcontextprotocol/client';
import { abandonOnAbort, systemClock } from '../../core/clock.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { type Connection, explainedError, isTimeout, openClient } from './connection.ts';
import { secondsOf, type StdioServer } from './server.ts';
import { ChildTransport } from './stdio-transport.ts';

/** One timeout may be a slow tool. After this many in a row, the process is taken to be stuck. */
const MAX_TIMEOUTS = 2;

/** One run of a stdio server, which starts at its first use. */
export class ServerProcess {
  readonly id = randomUUID();
  readonly #server: StdioServer;
  #client?: Promise<Client>;
  #transport?: ChildTransport;
  #started = false;
  #ended = false;
  #timeouts = 0;

  constructor(server: StdioServer) {
    this.#server = server;
  }

  get usable(): boolean {
    return !this.#ended && !(this.#started && this.#transport?.problem);
  }

  async use<Result>(
    server: StdioServer,
    turn: Turn,
    work: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    // The start does not heed this turn's signal, because other contexts may be waiting for it too.
    const client = await abandonOnAbort(systemClock, turn.signal, 0, (this.#client ??= this.#start(turn)));
    try {
      const result = await work({
        client,
        options: { timeout: secondsOf(server) * 1000, signal: turn.signal },
      });
      this.#timeouts = 0;
      return result;
    } catch (error) {
      this.#timeouts = isTimeout(error) ? this.#timeouts + 1 : 0;
      if (this.#timeouts >= MAX_TIMEOUTS) this.#ended = true;
      if (!isClosed(error)) throw error;
      throw explainedError(`${this.#transport?.problem} The call may still have taken effect.`);
    }
  }

  async end(): Promise<void> {
    this.#ended = true;
    await this.#transport?.close();
  }

  async #start(turn: Turn): Promise<Client> {
    const { env } = this.#server;
    try {
      const variables = typeof env === 'function' ? await env(turn) : env;
      // Many older servers exit or fall silent if asked for their revision, so only one that refuses to initialize is asked.
      return await this.#open('legacy', variables).catch((error: unknown) =>
        error instanceof ProtocolError ? this.#open('auto', variables) : Promise.reject(error),
      );
    } catch (error) {
      this.#ended = true;
      if (isTimeout(error))
        throw explainedError(
          `it did not start within ${secondsOf(this.#server)} seconds, which is its timeoutSeconds.`,
        );
      throw isClosed(error)
        ? explainedError(`${this.#transport?.problem} The log has what it wrote to stderr.`)
        : error;
    }
  }

  async #open(mode: 'auto' | 'legacy', env: NodeJS.ProcessEnv | undefined): Promise<Client> {
    await this.#transport?.close();
    if (this.#ended) throw explainedError('its process was stopped.');
    this.#transport = new ChildTransport(this.#server, env);
    const client = await openClient(this.#transport, mode, { timeout: secondsOf(this.#server) * 1000 });
    this.#started = true;
    return client;
  }
}

function isClosed(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed;
}
