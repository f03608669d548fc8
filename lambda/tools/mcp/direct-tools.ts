import { hash } from 'node:crypto';
import type { Schema, Tool } from '../../core/contracts/tool.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { tool } from '../../core/tools/define-tool.ts';
import { specOf } from '../../core/tools/schemas.ts';
import { log } from '../../telemetry/log.ts';
import { shortened } from '../common/result-text.ts';
import { callTool, listTools, release } from './calls.ts';
import type { JsonObject } from './json.ts';
import { modelSchema } from './model-schema.ts';
import type { NamedServer } from './server.ts';
import { type ListedTool, reportLeftOut } from './tool-list.ts';

const MAX_TOOLS = 128;
/** For the descriptions and schemas of one server together: most of a context window of 200,000 tokens. */
const MAX_CHARACTERS = 500_000;

interface Candidate {
  name: string;
  tool: Tool;
  size: number;
}

export async function directTools(
  server: NamedServer,
  needsApproval: boolean | string[],
  turn: Turn,
): Promise<Tool[]> {
  let tools: Tool[] = [];
  try {
    const listed = await listTools(server, turn, new Set());
    if (Array.isArray(needsApproval)) reportUnknownApprovals(server, needsApproval, listed);
    return (tools = withinSize(server, usable(server, listed, needsApproval)));
  } finally {
    // With no tool, no cleanup would ever run.
    if (tools.length === 0) await release(server, turn.contextKey);
  }
}

function usable(server: NamedServer, listed: ListedTool[], needsApproval: boolean | string[]): Candidate[] {
  const candidates: Candidate[] = [];
  for (const [index, entry] of listed.entries()) {
    const { name } = entry;
    if (candidates.length === MAX_TOOLS) {
      const reason = `A server gives at most ${MAX_TOOLS} tools. Choose some with the tools option.`;
      reportLeftOut(
        server,
        listed.slice(index).map((each) => each.name),
        reason,
      );
      break;
    }
    try {
      const made = directTool(
        server,
        entry,
        Array.isArray(needsApproval) ? needsApproval.includes(name) : needsApproval,
      );
      candidates.push({ name, tool: made, size: JSON.stringify(specOf(made)).length });
    } catch (error) {
      reportLeftOut(server, [name], (error as Error).message);
    }
  }
  return candidates;
}

/** The largest go first, so that the fewest go. */
function withinSize(server: NamedServer, candidates: Candidate[]): Tool[] {
  let total = 0;
  const tooLarge = candidates
    .toSorted((a, b) => a.size - b.size)
    .filter(({ size }) => (total += size) > MAX_CHARACTERS);
  if (tooLarge.length > 0) {
    const reason = `A server's tools may take ${MAX_CHARACTERS} characters to describe, and these are its largest.`;
    reportLeftOut(
      server,
      tooLarge.map(({ name }) => name),
      reason,
    );
  }
  return candidates.filter((each) => !tooLarge.includes(each)).map((each) => each.tool);
}

function directTool(
  server: NamedServer,
  { name, description, inputSchema }: ListedTool,
  needsApproval: boolean,
): Tool {
  const input = modelSchema(inputSchema);
  return tool({
    name: modelName(`${server.name}_${name}`),
    description: shortened(description ?? `The tool ${name} of ${server.name}.`).toWellFormed(),
    input: uncheckedSchema(input.schema),
    scope: 'per-context',
    cloneForContext: () => ({}),
    cleanup: (context) => context && release(server, context.contextKey),
    // Not `false`, which would contradict an `approvedBy` that is added to the tool.
    needsApproval: needsApproval || undefined,
    run: (args, calling) => callTool(server, name, input.toServer(args), calling),
  });
}

/** A misspelt name would leave the tool that was meant unguarded. */
function reportUnknownApprovals(server: NamedServer, names: string[], listed: ListedTool[]): void {
  const tools = names.filter((name) => !listed.some((entry) => entry.name === name));
  if (tools.length > 0)
    log.warn('needsApproval names tools that the MCP server does not offer', {
      mcpServer: server.name,
      tools,
    });
}

/** MCP allows dots and 128 characters. The hash keeps names apart that would be changed into the same one. */
function modelName(name: string): string {
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.replaceAll(/[^\w-]/g, '_').slice(0, 57)}_${hash('sha256', name).slice(0, 6)}`;
}

/** The server checks the arguments, against its whole schema and in its own dialect. */
function uncheckedSchema(schema: JsonObject): Schema<JsonObject> {
  return {
    '~standard': {
      version: 1,
      vendor: 'a2a-cdk',
      validate: (value) => ({ value: value as JsonObject }),
      jsonSchema: { input: () => schema, output: () => schema },
    },
  };
}
