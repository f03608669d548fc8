import { isDeepStrictEqual } from 'node:util';
import { isDeeperThan, isObject } from '../../core/json-shape.ts';
import { log } from '../../telemetry/log.ts';
import { asSent, type Connection, explainedError } from './connection.ts';
import { type JsonObject, textOf } from './json.ts';
import type { NamedServer } from './server.ts';

export interface ListedTool {
  name: string;
  description?: string;
  /** As the server gave it, so it may be anything. */
  inputSchema: unknown;
}

const MAX_PAGES = 50;
const MAX_SCHEMA_DEPTH = 100;

export function isOffered({ tools }: NamedServer, name: string): boolean {
  return tools?.includes(name) ?? true;
}

export function reportLeftOut(
  server: NamedServer,
  tools: string[],
  reason: string,
  notes?: Set<string>,
): void {
  const names = tools.map((name) => name.slice(0, 128));
  log.warn('MCP tools were left out', {
    mcpServer: server.name,
    tools: names.slice(0, 1000),
    count: names.length,
    reason,
  });
  notes?.add(`Note: ${server.name}'s list leaves out ${names.slice(0, 20).join(', ')}. ${reason}`);
}

/** Every tool that can be called. The log and `notes` name the others. */
export async function readTools(
  server: NamedServer,
  connection: Connection,
  notes: Set<string>,
): Promise<ListedTool[]> {
  const { entries, cutShort } = await readPages(connection);
  if (cutShort) reportLeftOut(server, ['any later tools'], cutShort, notes);
  const tools = new Map<string, JsonObject>();
  const leftOut: [name: string, reason: string][] = [];
  for (const [index, entry] of entries.entries()) {
    if (!isObject(entry) || typeof entry.name !== 'string')
      leftOut.push([`entry ${index + 1}`, 'It has no name.']);
    else if (isOffered(server, entry.name)) {
      const reason = whyUnusable(entry, tools.get(entry.name));
      if (reason) leftOut.push([entry.name, reason]);
      else if (!tools.has(entry.name)) tools.set(entry.name, entry);
    }
  }
  const named = new Set(leftOut.map(([name]) => name));
  for (const name of server.tools ?? []) {
    if (!tools.has(name) && !named.has(name))
      leftOut.push([name, 'The tools option names it, but the server does not.']);
  }
  for (const [reason, group] of Map.groupBy(leftOut, ([, reason]) => reason)) {
    reportLeftOut(
      server,
      group.map(([name]) => name),
      reason,
      notes,
    );
  }
  return [...tools].map(([name, { description, title, inputSchema }]) => ({
    name,
    description: textOf(description) ?? textOf(title),
    inputSchema,
  }));
}

function whyUnusable(
  { inputSchema, execution }: JsonObject,
  namesake: JsonObject | undefined,
): string | undefined {
  if (isDeeperThan(MAX_SCHEMA_DEPTH, inputSchema))
    return `Its schema is nested over ${MAX_SCHEMA_DEPTH} levels deep.`;
  if (isObject(execution) && execution.taskSupport === 'required') return 'It runs only as an MCP task.';
  if (namesake && !isDeepStrictEqual(namesake.inputSchema, inputSchema))
    return 'It is listed again with another schema, and the first is used.';
  return undefined;
}

/** A list that breaks off still gives the pages that came before. */
async function readPages({
  client,
  options,
}: Connection): Promise<{ entries: unknown[]; cutShort?: string }> {
  const pages: unknown[][] = [];
  const cursors = new Set<string>();
  let cursor: string | undefined;
  const end = (cutShort?: string) => ({ entries: pages.flat(), cutShort });
  while (pages.length < MAX_PAGES) {
    let page: JsonObject;
    try {
      // After a resume, `client.listTools` gives nothing: it has not seen the server's capabilities.
      page = asSent(await client.request({ method: 'tools/list', params: { cursor } }, options));
      if (!Array.isArray(page.tools ?? [])) throw explainedError('its answer to tools/list holds no list.');
    } catch (error) {
      if (pages.length === 0 || options.signal?.aborted) throw error;
      return end(`Page ${pages.length + 1} of the list could not be read.`);
    }
    pages.push((page.tools ?? []) as unknown[]);
    if (typeof page.nextCursor !== 'string') return end();
    // An empty cursor is a cursor, but some servers mean the end by it, and start again when they are sent it.
    if (cursors.has(page.nextCursor))
      return end(cursor === '' ? undefined : "The list's pages go round in a circle.");
    cursors.add((cursor = page.nextCursor));
  }
  return end(`The list is over ${MAX_PAGES} pages long.`);
}
