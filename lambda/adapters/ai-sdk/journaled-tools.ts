import { jsonSchema, type Tool, type ToolExecutionOptions, type ToolSet } from 'ai';
import type { ToolSpec, Turn } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';
import type { Approvals } from './approvals.ts';
import { type ModelOutput, outputOf, type Run } from './tool-results.ts';

/** What is saved of a tool with `toModelOutput`. */
interface Converted {
  output: unknown;
  told: ModelOutput;
}

/** A generator's earlier values are progress, and its last is the result. */
async function finalValue(returned: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}

/** For the hooks, and for later turns. */
function inWords(output: ModelOutput): unknown {
  if (output.type === 'execution-denied') return output.reason;
  if (output.type !== 'content') return output.value;
  return output.value.map((part) => (part.type === 'text' ? part.text : '[A file]')).join('\n');
}

/** The SDK takes base64 wherever it takes bytes. */
function withBase64(value: unknown): unknown {
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
    const given = this[key];
    return given instanceof Uint8Array ? Buffer.from(given).toString('base64') : item;
  });
  return JSON.parse(text);
}

function withUrls(output: ModelOutput): ModelOutput {
  for (const part of output.type === 'content' ? output.value : [])
    if (part.type === 'file' && part.data.type === 'url') part.data.url = new URL(part.data.url);
  return output;
}

/** The tool has run, so a fault here must not make it look failed. */
async function convert(
  tool: Tool,
  given: Parameters<NonNullable<Tool['toModelOutput']>>[0],
): Promise<Converted> {
  const output: unknown = given.output;
  try {
    return { output, told: await tool.toModelOutput!(given) };
  } catch {
    const value = 'The call ran and succeeded, so do not repeat it. Its output could not be converted.';
    return { output, told: { type: 'text', value } };
  }
}

/** `theirs` is undefined for a tool of the agent's. */
function journaledTool(run: Run, approvals: Approvals, name: string, theirs?: Tool): Partial<Tool> {
  const { bridge } = run;
  const outputs = new Map<string, ModelOutput>();
  const execute = async (proposed: unknown, options: ToolExecutionOptions<unknown>): Promise<unknown> => {
    const { toolCallId, context, abortSignal = bridge.signal } = options;
    run.unexecuted.delete(toolCallId);
    let converted: Converted | undefined;
    const runTheirs = async ({ signal }: Turn, input: unknown): Promise<unknown> => {
      // The SDK's signal also aborts when a call beside this one pauses, and this one must then finish.
      const timeout = new AbortController();
      abortSignal.addEventListener('abort', () => bridge.signal.aborted || timeout.abort(abortSignal.reason));
      const given = { ...options, abortSignal: AbortSignal.any([signal, timeout.signal]) };
      const output = await finalValue(await theirs!.execute!(input, given));
      if (!theirs!.toModelOutput) return output;
      converted = await convert(theirs!, { toolCallId, input, output });
      return inWords(converted.told);
    };
    const result = await bridge.callTool({
      name,
      id: toolCallId,
      input: proposed,
      run: theirs && runTheirs,
      details: () => converted && withBase64(converted),
      needsApproval: () => approvals.isNeeded(toolCallId, context),
    });
    if (result.outcome !== 'succeeded') throw new Error(result.text);
    const saved = result.details as Converted | undefined;
    const plain = outputOf(run, toolCallId, result, { isWhole: Boolean(theirs) });
    outputs.set(toolCallId, saved ? withUrls(saved.told) : plain);
    return saved ? saved.output : result.value;
  };
  return { execute, toModelOutput: ({ toolCallId }) => outputs.get(toolCallId)! };
}

/** The user's tools, each call of which is a step, and the agent's own beside them. */
export function journaledTools(run: Run, approvals: Approvals, given: ToolSet, specs: ToolSpec[]): ToolSet {
  const theirs = Object.entries(given).map(([name, tool]) => [
    name,
    { ...tool, ...(tool.execute && journaledTool(run, approvals, name, tool)) },
  ]);
  const ours = specs.map(({ name, description, inputSchema }) => {
    if (Object.hasOwn(given, name))
      throw setupError(`The agent and fromAiSdk both have a tool named ${name}. Rename one of the two.`);
    return [
      name,
      { description, inputSchema: jsonSchema(inputSchema), ...journaledTool(run, approvals, name) },
    ];
  });
  return Object.fromEntries([...theirs, ...ours]) as ToolSet;
}
