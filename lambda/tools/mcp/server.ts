import type { Turn } from '../../core/contracts/turn.ts';
import { isObject } from '../../core/json-shape.ts';
import { type OptionNames, refuseUnknownOptions } from '../../core/known-options.ts';
import { checkRange } from '../common/arguments.ts';
import { textOf } from './json.ts';

/** An MCP server that is reached over HTTP. */
export interface McpServerOptions {
  /** A Streamable HTTP endpoint. It is the operator's choice, so `outbound` does not apply to it. */
  url: string;
  /** Tells the model, and readers of the agent's card, what the server is for. */
  description?: string;
  /** Sent with each request. A function runs for each tool call, so it can fetch a token for `turn.caller`. */
  headers?:
    | Record<string, string>
    | ((turn: Turn) => Record<string, string> | Promise<Record<string, string>>);
  /** The only tools that may be listed and called. @default all */
  tools?: string[];
  /** The time of one request, at most 900. @default 30 */
  timeoutSeconds?: number;
  /** Sends the requests, for instance to sign them. @default the global fetch */
  fetch?: typeof fetch;
}

/** An MCP server that the agent starts as a child process, and reaches over its standard input and output. */
export interface McpStdioServerOptions extends Pick<
  McpServerOptions,
  'description' | 'tools' | 'timeoutSeconds'
> {
  /** A program on `PATH`, or the path of one. No shell reads it. */
  command: string;
  /** The program's arguments. @default none */
  args?: string[];
  /**
   * Its variables. Of the agent's own it gets only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`.
   * A function runs each time a process starts, so it can fetch a token for `turn.caller`.
   */
  env?:
    | Record<string, string | undefined>
    | ((turn: Turn) => Record<string, string | undefined> | Promise<Record<string, string | undefined>>);
  /** Its working directory. @default the agent's */
  cwd?: string;
  /** Whether all contexts use one process, and so share whatever it remembers. @default false */
  shared?: boolean;
  /** How many processes of this server may run at once, at most 1,000. @default 4 */
  maxProcesses?: number;
}

export type HttpServer = McpServerOptions & { name: string };
export type StdioServer = McpStdioServerOptions & { name: string };
export type NamedServer = HttpServer | StdioServer;

const COMMON_OPTIONS = { name: true, description: true, tools: true, timeoutSeconds: true } as const;
const HTTP_OPTIONS: OptionNames<HttpServer> = {
  ...COMMON_OPTIONS,
  url: true,
  headers: true,
  fetch: true,
};
const STDIO_OPTIONS: OptionNames<StdioServer> = {
  ...COMMON_OPTIONS,
  command: true,
  args: true,
  env: true,
  cwd: true,
  shared: true,
  maxProcesses: true,
};

export function isStdio(server: NamedServer): server is StdioServer {
  return 'command' in server;
}

export function secondsOf({ timeoutSeconds = 30 }: NamedServer): number {
  return timeoutSeconds;
}

export function checkServer(server: NamedServer): NamedServer {
  const label = `MCP server ${JSON.stringify(server.name)}`;
  if ('url' in server && 'command' in server) throw new TypeError(`${label}: give url or command, not both.`);
  refuseUnknownOptions(label, server, isStdio(server) ? STDIO_OPTIONS : HTTP_OPTIONS);
  if (!/^[\w-]{1,32}$/.test(server.name ?? ''))
    throw new TypeError(`${label}: a name is 1 to 32 letters, digits, _ or -.`);
  const problem = isStdio(server) ? commandProblem(server) : urlProblem(server);
  if (problem) throw new TypeError(`${label}: ${problem}`);
  checkRange(label, 'timeoutSeconds', server.timeoutSeconds, 1, 900);
  if (isStdio(server)) checkRange(label, 'maxProcesses', server.maxProcesses, 1, 1000);
  return server;
}

// The URL is not quoted, since some servers take a key in it.
function urlProblem(server: HttpServer): string | undefined {
  const url = URL.parse(server.url);
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:')
    return 'url must start with https:// or http://. For a stdio server, give command instead.';
  return url.username || url.password ? 'put credentials in headers, not in url.' : undefined;
}

function commandProblem({
  command,
  args = [],
  env = {},
  cwd = '.',
  shared = false,
}: StdioServer): string | undefined {
  if (!textOf(command)) return "command is the name or path of a program, such as 'node'.";
  if (!Array.isArray(args) || args.some((word) => typeof word !== 'string'))
    return 'args is a list of strings.';
  if (!textOf(cwd)) return 'cwd is the path of a folder.';
  if (typeof shared !== 'boolean') return 'shared is true or false.';
  if (typeof env !== 'function')
    return isObject(env) ? undefined : 'env is an object, or a function that gives one.';
  return shared ? "a shared process would keep its first caller's env, so give env as an object." : undefined;
}
