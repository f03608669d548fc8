import * as z from 'zod';
import type { Tool, ToolSet } from '../core/contracts/tool.ts';
import { type OptionNames, refuseUnknownOptions } from '../core/known-options.ts';
import { tool } from '../core/tools/define-tool.ts';
import { needed } from './common/arguments.ts';
import { shortened, withNotes } from './common/result-text.ts';
import { checkServer, isStdio, type McpServerOptions, type McpStdioServerOptions } from './mcp/server.ts';

export type { McpServerOptions, McpStdioServerOptions };

/** The options of `mcpClient`, which takes both HTTP servers and child processes. */
export interface McpClientOptions<
  Server extends McpServerOptions | McpStdioServerOptions = McpServerOptions,
> {
  /** The only servers that the model can reach, by name. */
  servers: Record<string, Server>;
}

/** The options of `mcpTools` for a server that is reached over HTTP. */
export interface McpToolsOptions extends McpServerOptions {
  /** Goes before each tool's name: `docs` and `search` give `docs_search`. */
  name: string;
  /** The server's tools that pause the task until the caller approves, or true for all. @default false */
  needsApproval?: boolean | string[];
}

/** The options of `mcpTools` for a server that runs as a child process. */
export interface McpStdioToolsOptions
  extends McpStdioServerOptions, Pick<McpToolsOptions, 'name' | 'needsApproval'> {}

const CLIENT_OPTIONS: OptionNames<McpClientOptions> = { servers: true };

/** One tool through which the model lists and calls the tools of the given MCP servers. */
export function mcpClient(options: McpClientOptions<McpServerOptions | McpStdioServerOptions>): Tool {
  refuseUnknownOptions('mcpClient', options, CLIENT_OPTIONS);
  const servers = Object.entries(options?.servers ?? {}).map(([name, server]) =>
    checkServer({ ...server, name }),
  );
  if (servers.length === 0)
    throw new TypeError("mcpClient: list a server, as in { servers: { docs: { url: 'https://...' } } }.");
  const catalog = servers.map(({ name, description }) => (description ? `${name} (${description})` : name));
  return tool({
    name: 'mcp_client',
    description:
      `Use the tools of these MCP servers: ${catalog.join(', ')}. Call list_tools to learn a server's tools, then call_tool. ` +
      'This conversation has its own session with each server, which disconnect ends.',
    input: z.object({
      action: z.enum(['list_tools', 'call_tool', 'disconnect']),
      server: z.enum(servers.map(({ name }) => name)),
      tool: z
        .string()
        .max(256)
        .optional()
        .describe('The tool to call. For list_tools, describes only this one.'),
      arguments: z
        .record(z.string(), z.unknown())
        .optional()
        .describe("For call_tool: must fit the tool's inputSchema."),
    }),
    scope: 'per-context',
    // A clone holds nothing: the sessions' ids are in the context's state, where every instance finds them.
    cloneForContext: ({ contextKey }) => ({
      async cleanup() {
        if (!servers.some(isStdio)) return;
        const { release } = await import('./mcp/calls.ts');
        await Promise.all(servers.map((server) => release(server, contextKey)));
      },
    }),
    async run(input, turn) {
      const server = servers.find(({ name }) => name === input.server)!;
      const { callTool, endSession, listTools } = await import('./mcp/calls.ts');
      if (input.action === 'call_tool')
        return callTool(server, needed(input, 'tool'), input.arguments ?? {}, turn);
      if (input.action === 'disconnect')
        return endSession(server, turn).then(() => `Disconnected from ${server.name}.`);
      return withNotes(async (notes) => {
        const tools = (await listTools(server, turn, notes)).filter(
          ({ name }) => name === (input.tool ?? name),
        );
        if (input.tool && tools.length === 0)
          throw new Error(`${server.name} has no tool ${input.tool}. Leave "tool" out to list them all.`);
        const full = JSON.stringify(tools);
        if (tools.length === 1 || shortened(full) === full) return shortened(full);
        return shortened(
          `Too many to describe at once. Call list_tools with one of these as "tool": ${tools.map(({ name }) => name).join(', ')}`,
        );
      });
    },
  });
}

/** Gives an agent each tool of one MCP server as a tool of its own. */
export function mcpTools(options: McpToolsOptions | McpStdioToolsOptions): ToolSet {
  const { needsApproval = false, ...address } = options;
  const server = checkServer(address);
  return {
    name: server.name,
    description: server.description ?? `The tools of the MCP server ${server.name}.`,
    async load(turn) {
      const { directTools } = await import('./mcp/direct-tools.ts');
      return directTools(server, needsApproval, turn);
    },
  };
}
