// Each call of a LangChain tool goes through `turn.callTool`, whether a ToolNode or the user's own node makes it.
import { parseCallbackConfigArg } from '@langchain/core/callbacks/manager';
import { type ToolCall, ToolMessage } from '@langchain/core/messages';
import { ensureConfig, RunnableToolLike } from '@langchain/core/runnables';
import { AsyncLocalStorageProviderSingleton } from '@langchain/core/singletons';
import {
  DynamicStructuredTool,
  StructuredTool,
  type StructuredToolInterface,
  ToolInputParsingException,
  type ToolRunnableConfig,
} from '@langchain/core/tools';
import { type Command, isCommand, isParentCommand, ParentCommand } from '@langchain/langgraph';
import { currentTurn, type ToolResult, type ToolSpec, type Turn } from 'a2a-cdk/runtime';
import { type Frame, frames, newFrame, wrapMethod } from './frame.ts';
import { refuseIfDeclined, withAnswers } from './interrupts.ts';
import { Stop } from './journaled-nodes.ts';
import { addShown } from './messages.ts';
import { Codec, type Saved } from './saved-values.ts';

type Call = (input: unknown, config?: ToolRunnableConfig, tags?: string[]) => Promise<unknown>;

/** `command` is what a graph inside the tool handed up to the one around it. */
interface Returned {
  output?: unknown;
  command?: Command;
}

const INVALID_INPUT = 'Received tool input did not match expected schema';

const ownTools = new WeakSet<object>();

/** One of the agent's own tools, for a graph. */
export function toLangChainTool({ name, description, inputSchema }: ToolSpec): StructuredToolInterface {
  const func = async (input: unknown): Promise<string> => (await currentTurn().callTool(name, input)).text;
  const tool = new DynamicStructuredTool({ name, description, schema: inputSchema, func });
  ownTools.add(tool);
  return tool;
}

/** For the hooks, and for the record of the call. */
function inWords(output: unknown, subject: string): unknown {
  if (ToolMessage.isInstance(output)) return output.text;
  if (isCommand(output)) {
    const { messages } = Object(output.update) as { messages?: unknown };
    const result = [messages].flat().findLast((message) => ToolMessage.isInstance(message));
    return result?.text ?? "The call changed the graph's state.";
  }
  try {
    JSON.stringify(output);
    return output;
  } catch {
    // The core would withhold a result that is not JSON.
    return new Codec().encode(output, subject);
  }
}

/** For where the tool's own output is not at hand: it is the agent's tool, it did not end, or a hook replaced it. */
function fromResult({ outcome, text, value }: ToolResult, name: string, id: string | undefined): unknown {
  const status = outcome === 'succeeded' ? 'success' : 'error';
  if (id) return new ToolMessage({ name, tool_call_id: id, content: text, status });
  if (outcome === 'succeeded') return value ?? text;
  throw Object.assign(new Error(text), outcome === 'unknown' && { name: 'OutcomeUnknown' });
}

async function callTool(
  frame: Frame,
  tool: { name: string },
  call: Call,
  ...[given, givenConfig, tags]: Parameters<Call>
): Promise<unknown> {
  const { name } = tool;
  const config: ToolRunnableConfig = ensureConfig(parseCallbackConfigArg(givenConfig));
  const toolCall = (given as ToolCall | undefined)?.type === 'tool_call' ? (given as ToolCall) : undefined;
  const asked = toolCall ?? config.toolCall;
  const id = asked?.id;
  // A handoff holds all of the graph's messages, and the frame knows those.
  const [codec, subject] = [new Codec(frame.codec), `What the tool ${name} returned`];
  let returned: Returned | undefined;
  let thrown: unknown;

  const start = (own: ToolRunnableConfig): Promise<unknown> =>
    // A tool that is a class gets its config from here alone, and `interrupt()` reads it.
    AsyncLocalStorageProviderSingleton.runWithConfig(own, () => call(given, own, tags));
  const run = async (turn: Turn): Promise<unknown> => {
    const signal = AbortSignal.any([turn.signal, config.signal ?? turn.signal]);
    try {
      const output = await frames.run(newFrame('tool', frame), () =>
        withAnswers({ turn, key: 'of the tool', calls: [] }, { ...config, signal }, start),
      );
      returned = { output };
    } catch (error) {
      if (!isParentCommand(error)) throw (thrown = error instanceof Stop ? error.cause : error);
      returned = { command: error.command };
    }
    return inWords(returned.command ?? returned.output, subject);
  };

  const isOwn = ownTools.has(tool);
  const caller = currentTurn();
  // The agent's own tool may be another agent, which is no part of this graph.
  const result = await frames.run(undefined, () =>
    frame.run.bridge.callTool({
      name,
      // An id that the node made up may be another on the next run, so such a call is found by its order.
      id: frame.callIds.has(id) ? id : undefined,
      input: toolCall ? toolCall.args : given,
      needsApproval: asked && (async () => refuseIfDeclined(caller, asked)),
      ...(!isOwn && { run, details: () => codec.save(returned, subject) }),
    }),
  );
  // The graph decides what a tool's error does. Any other outcome goes to the model, so that the task goes on.
  if (result.outcome === 'failed' && !isOwn) {
    if ((thrown as Error | undefined)?.message === result.text) throw thrown;
    throw new (result.text.startsWith(INVALID_INPUT) ? ToolInputParsingException : Error)(result.text);
  }
  const { output, command }: Returned = result.details
    ? codec.restore(result.details as unknown as Saved)
    : { output: fromResult(result, name, id) };
  if (command) throw new ParentCommand(command);
  if (!ToolMessage.isInstance(output)) return output;
  if (id) output.tool_call_id = output.lc_kwargs.tool_call_id = id;
  return addShown(output, result.shown);
}

export function journalTools(): void {
  wrapMethod(StructuredTool.prototype, 'call', callTool);
  wrapMethod(RunnableToolLike.prototype, 'invoke', callTool);
}
