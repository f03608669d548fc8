import { jsonSchema, type Tool, type ToolExecutionOptions, type ToolSet } from 'ai';
import type { ToolSpec, Turn } from 'a2a-cdk/runtime';
import type { Bridge } from '../shared/bridge.ts';
import { setupError } from '../shared/warn.ts';
import type { ModelJournal } from './journaled-model.ts';
import { toFilePart } from './model-files.ts';

type ModelOutput = Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>>;
type CallOptions = ToolExecutionOptions<unknown>;
type Rule = (...given: never[]) => unknown;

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

/** A rule may answer otherwise on a rerun, and a call that the caller declined would then run. */
export function journaledRule<Given>(bridge: Bridge, rule: Given): Given {
  if (typeof rule !== 'function') return rule;
  const decide: Rule = (...given) => {
    const [first, second] = given as unknown as [{ toolCall?: CallOptions }, CallOptions | undefined];
    const name = `approval rule ${(second ?? first.toolCall)?.toolCallId}`.slice(0, 256);
    return bridge.guard(() => bridge.turn.step(name, () => (rule as Rule)(...given), { idempotent: true }));
  };
  return decide as Given;
}

/** `own` is undefined for a tool of the agent's. */
function journaledTool({ bridge, shown }: ModelJournal, name: string, own?: Tool): Partial<Tool> {
  const outputs = new Map<string, ModelOutput>();
  const execute = async (input: unknown, options: CallOptions): Promise<unknown> => {
    const { toolCallId, abortSignal = bridge.signal } = options;
    let converted: { output: unknown; told: ModelOutput } | undefined;
    const run = async ({ signal }: Turn): Promise<unknown> => {
      // The SDK's signal also aborts when a call beside this one pauses, and this one must then finish.
      const timeout = new AbortController();
      abortSignal.addEventListener('abort', () => bridge.signal.aborted || timeout.abort(abortSignal.reason));
      const given = { ...options, abortSignal: AbortSignal.any([signal, timeout.signal]) };
      const output = await finalValue(await own!.execute!(input, given));
      if (!own!.toModelOutput) return output;
      converted = { output, told: await own!.toModelOutput({ toolCallId, input, output }) };
      return inWords(converted.told);
    };
    const details = (): unknown => converted?.told;
    const result = await bridge.callTool({ name, id: toolCallId, input, ...(own && { run, details }) });
    if (result.outcome !== 'succeeded') throw new Error(result.text);

    const files = result.shown.flatMap((block) => (block.type === 'text' ? [] : toFilePart(block)));
    if (files.length > 0) shown.set(toolCallId, files as never);
    const notes = result.shown.flatMap((block) => (block.type === 'text' ? block.text : []));
    const { value } = result;
    const isWhole = own && value !== undefined && notes.length === 0;
    const plain: ModelOutput =
      isWhole && typeof value !== 'string'
        ? { type: 'json', value }
        : { type: 'text', value: isWhole ? (value as string) : [result.text, ...notes].join('\n') };
    outputs.set(toolCallId, (result.details as ModelOutput | undefined) ?? plain);
    return converted ? converted.output : value;
  };
  return { execute, toModelOutput: ({ toolCallId }) => outputs.get(toolCallId)! };
}

/** The user's tools, each call of which is a step, and the agent's own beside them. */
export function journaledTools(journal: ModelJournal, given: ToolSet, specs: ToolSpec[]): ToolSet {
  const theirs = Object.entries(given).map(([name, tool]) => {
    const needsApproval = journaledRule(journal.bridge, tool.needsApproval);
    return [name, { ...tool, needsApproval, ...(tool.execute && journaledTool(journal, name, tool)) }];
  });
  const ours = specs.map(({ name, description, inputSchema }) => {
    if (Object.hasOwn(given, name))
      throw setupError(`The agent and fromAiSdk both have a tool named ${name}. Rename one of the two.`);
    return [name, { description, inputSchema: jsonSchema(inputSchema), ...journaledTool(journal, name) }];
  });
  return Object.fromEntries([...theirs, ...ours]) as ToolSet;
}
