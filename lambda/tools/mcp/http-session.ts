import { hash } from 'node:crypto';
import { SdkHttpError } from '@modelcontextprotocol/client';
import type { Turn } from '../../core/contracts/turn.ts';
import { connect, type HttpConnection, type McpSession } from './http-connection.ts';
import type { HttpServer } from './server.ts';

// With the URL in the key, a session's id is never sent to another server that takes over the name.
export const sessionKey = ({ name, url }: HttpServer): string =>
  `a2a-cdk/mcp:${name}:${hash('sha256', url).slice(0, 12)}`;

export async function inHttpSession<Result>(
  server: HttpServer,
  turn: Turn,
  notes: Set<string>,
  work: (connection: HttpConnection) => Promise<Result>,
): Promise<Result> {
  const saved = turn.state.get<McpSession>(sessionKey(server));
  if (saved) {
    try {
      return await connected(server, saved, turn, work);
    } catch (error) {
      if (!isUnknownSession(error)) throw error;
      notes.add(
        `Note: the earlier session with ${server.name} has expired, and what the server kept in it is gone.`,
      );
    }
  }
  return connected(server, undefined, turn, async (connection) => {
    const { session } = connection;
    if (session || saved) await turn.state.set(sessionKey(server), session);
    return work(connection);
  });
}

export async function endHttpSession(server: HttpServer, turn: Turn): Promise<void> {
  const saved = turn.state.get<McpSession>(sessionKey(server));
  if (!saved) return;
  await connected(server, saved, turn, (connection) => connection.endSession()).catch((error: unknown) => {
    if (!(error instanceof SdkHttpError && [400, 404].includes(error.status))) throw error;
  });
  await turn.state.set(sessionKey(server), undefined);
}

async function connected<Result>(
  server: HttpServer,
  session: McpSession | undefined,
  turn: Turn,
  work: (connection: HttpConnection) => Promise<Result>,
): Promise<Result> {
  const connection = await connect(server, session, turn);
  try {
    return await work(connection);
  } finally {
    await connection.close();
  }
}

// The specification says 404. Many servers follow the SDK's first examples, which answer 400.
function isUnknownSession(error: unknown): boolean {
  return (
    error instanceof SdkHttpError &&
    (error.status === 404 || (error.status === 400 && /session/i.test(error.message)))
  );
}
