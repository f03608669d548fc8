import { ProtocolError, type Tool as McpTool } from '@modelcontextprotocol/client';
import type { Turn } from '../../core/contracts/turn.ts';
import { withNotes } from '../common/result-text.ts';
import { asSent, type Connection } from './connection.ts';
import type { JsonObject } from './json.ts';
import { resultText } from './result.ts';
import type { NamedServer } from './server.ts';
import { inSession } from './session.ts';
import { isOffered, type ListedTool, readTools } from './tool-list.ts';

export { endSession, release } from './session.ts';

/** The server did not run the call, because its headers do not repeat the arguments that the schema marks. */
const HEADER_MISMATCH = -32_020;

/** From each server's latest list: the schemas, by tool, that mark arguments to be sent as headers too. */
const headerSchemas = new WeakMap<NamedServer, Map<string, unknown>>();

export function listTools(server: NamedServer, turn: Turn, notes: Set<string>): Promise<ListedTool[]> {
  return inSession(server, 'list', turn, notes, (connection) => list(server, connection, notes));
}

export function callTool(server: NamedServer, name: string, args: JsonObject, turn: Turn): Promise<string> {
  return withNotes(async (notes) => {
    if (!isOffered(server, name))
      throw new Error(`${server.name} offers only these tools: ${server.tools?.join(', ')}.`);
    const result = await inSession(server, 'call', turn, notes, (connection) =>
      call(server, connection, name, args).catch(async (error: unknown) => {
        const isModern = connection.client.getProtocolEra() === 'modern';
        if (!(isModern && error instanceof ProtocolError && error.code === HEADER_MISMATCH)) throw error;
        await list(server, connection, new Set());
        return call(server, connection, name, args);
      }),
    );
    const text = resultText(result, turn);
    if (result.isError === true) throw new Error(text || 'The tool failed, and gave no reason.');
    return text || '(no output)';
  });
}

async function list(server: NamedServer, connection: Connection, notes: Set<string>): Promise<ListedTool[]> {
  const tools = await readTools(server, connection, notes);
  const marked = tools.filter(({ inputSchema }) => JSON.stringify(inputSchema)?.includes('"x-mcp-header"'));
  headerSchemas.set(server, new Map(marked.map(({ name, inputSchema }) => [name, inputSchema])));
  return tools;
}

async function call(
  server: NamedServer,
  { client, options }: Connection,
  name: string,
  args: JsonObject,
): Promise<JsonObject> {
  // With no outputSchema in it, a result that the tool has already worked for is never refused over its shape.
  const toolDefinition = { name, inputSchema: headerSchemas.get(server)?.get(name) ?? {} } as McpTool;
  return asSent(await client.callTool({ name, arguments: args }, { ...options, toolDefinition }));
}
