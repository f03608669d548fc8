// What the model is told of its tool calls, where that differs from what the SDK would tell it.
import type { LanguageModelMiddleware, Tool } from 'ai';
import type { ToolResult } from 'a2a-cdk/runtime';
import type { Bridge } from '../shared/bridge.ts';
import type { CallIds } from '../shared/call-ids.ts';
import { type FilePart, toFilePart } from '../shared/file-part.ts';

export type ModelOutput = Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>>;
type Prompt = Parameters<NonNullable<LanguageModelMiddleware['wrapStream']>>[0]['params']['prompt'];
type ToolMessage = Extract<Prompt[number], { role: 'tool' }>;

/** One run of the SDK's loop. Its maps are keyed by the model's ids for its calls. */
export interface Run {
  bridge: Bridge;
  /** Whether the model's text is the answer as it stands. */
  streams: boolean;
  isStructured?: boolean;
  /** Makes those ids unique. */
  callIds: CallIds;
  /** The calls that have reached no `execute`, with their input as the model wrote it. */
  unexecuted: Map<string, string>;
  /** For calls that the SDK refused, though an earlier run made them. */
  restored: Map<string, ModelOutput>;
  /** What a tool passed to `turn.show`. */
  shown: Map<string, FilePart[]>;
}

/** With `isWhole` the model gets the tool's value at any length, as it does from the SDK. */
export function outputOf(run: Run, id: string, result: ToolResult, { isWhole = false } = {}): ModelOutput {
  const { outcome, text, value } = result;
  if (outcome !== 'succeeded') return { type: 'error-text', value: text };
  const parts = result.shown.map((block) => (block.type === 'text' ? block : toFilePart(block)));
  run.shown.set(
    id,
    parts.filter((part) => part.type === 'file'),
  );
  const notes = parts.flatMap((part) => (part.type === 'text' ? part.text : []));
  if (!isWhole || value === undefined || notes.length > 0)
    return { type: 'text', value: [text, ...notes].join('\n') };
  return typeof value === 'string' ? { type: 'text', value } : { type: 'json', value };
}

/**
 * The SDK refuses a call to a tool that is not on offer, or with invalid input. That is saved as the call's outcome,
 * unless it has one: the tools on offer can change between runs, and the model must not think a finished call undone.
 */
async function settleRefused(run: Run, part: ToolMessage['content'][number]): Promise<typeof part> {
  if (part.type !== 'tool-result' || part.output.type !== 'error-text') return part;
  const { toolCallId: id, toolName: name, output } = part;
  const input = run.unexecuted.get(id);
  if (run.unexecuted.delete(id)) {
    const refuse = (): never => {
      throw new Error(output.value);
    };
    const result = await run.bridge.callTool({
      name,
      id,
      input: parsed(input),
      run: refuse,
      needsApproval: refuse,
    });
    if (result.text !== output.value) run.restored.set(id, outputOf(run, id, result));
  }
  return { ...part, output: (run.restored.get(id) as typeof part.output | undefined) ?? output };
}

function parsed(json = ''): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return {};
  }
}

/** Shown files follow their results in a user's message. Inside a result, some providers send their base64 as text. */
export async function withSavedResults(run: Run, prompt: Prompt): Promise<Prompt> {
  const changed: Prompt = [];
  for (const message of prompt) {
    if (message.role !== 'tool') {
      changed.push(message);
      continue;
    }
    const content: ToolMessage['content'] = [];
    for (const part of message.content) content.push(await settleRefused(run, part));
    const files = content.flatMap(
      (part) => (part.type === 'tool-result' && run.shown.get(part.toolCallId)) || [],
    );
    changed.push({ ...message, content });
    if (files.length > 0) changed.push({ role: 'user', content: files });
  }
  return changed;
}
