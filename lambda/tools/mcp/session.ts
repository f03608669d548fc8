import { SdkHttpError } from '@modelcontextprotocol/client';
import type { Turn } from '../../core/contracts/turn.ts';
import { isControlFlow } from '../../core/errors.ts';
import { inOrder } from '../../core/in-order.ts';
import { shortened } from '../common/result-text.ts';
import { type Connection, isTimeout } from './connection.ts';
import { endHttpSession, inHttpSession, sessionKey } from './http-session.ts';
import { isStdio, type NamedServer, secondsOf } from './server.ts';
import { inProcess, leaveProcess, processKey } from './stdio-pool.ts';

/** Runs `work` in this context's session with the server, and starts one if there is none. */
export function inSession<Result>(
  server: NamedServer,
  purpose: 'list' | 'call',
  turn: Turn,
  notes: Set<string>,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  return exclusively(server, turn, () =>
    isStdio(server)
      ? inProcess(server, purpose, turn, notes, work)
      : inHttpSession(server, turn, notes, work),
  );
}

export function endSession(server: NamedServer, turn: Turn): Promise<void> {
  return exclusively(server, turn, async () => {
    if (!isStdio(server)) return endHttpSession(server, turn);
    await leaveProcess(server, turn.contextKey);
    await turn.state.set(processKey(server), undefined);
  });
}

/** For a context that leaves the warm pool. A session over HTTP stays, since any instance can resume it. */
export async function release(server: NamedServer, contextKey: string): Promise<void> {
  if (isStdio(server)) await leaveProcess(server, contextKey);
}

function exclusively<Result>(server: NamedServer, turn: Turn, work: () => Promise<Result>): Promise<Result> {
  const key = isStdio(server) ? processKey(server) : sessionKey(server);
  return inOrder(`${key} ${turn.contextKey}`, turn.signal, work).catch((cause: unknown) => {
    turn.signal.throwIfAborted();
    if (isControlFlow(cause)) throw cause;
    throw new Error(`MCP server ${server.name} failed: ${problemOf(cause as Error, server)}`, { cause });
  });
}

function problemOf(error: Error, server: NamedServer): string {
  if (error instanceof SdkHttpError) return `it answered with HTTP ${error.status}.`;
  if (isTimeout(error))
    return `it did not answer within ${secondsOf(server)} seconds. The call may still have taken effect.`;
  return shortened(error.message);
}
