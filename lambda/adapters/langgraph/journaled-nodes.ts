// Each run of a node is a step, which saves what the node wrote to the graph's channels, its choice of the next nodes
// included. A rerun starts the graph again, and a finished node gives its writes, text and usage without running.
import { randomUUID } from 'node:crypto';
import { AIMessage, BaseMessage, coerceMessageLikeToMessage, type ToolCall } from '@langchain/core/messages';
import type { Runnable, RunnableConfig } from '@langchain/core/runnables';
import {
  Command,
  END,
  GraphBubbleUp,
  isGraphInterrupt,
  isParentCommand,
  Overwrite,
  ParentCommand,
  Send,
} from '@langchain/langgraph';
import { currentTurn, isSuspension } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';
import { checkSubgraph, type CompiledGraph, untrackedIn } from './check-graph.ts';
import { type Frame, frames, newFrame, wrapMethod } from './frame.ts';
import { passBreakpoint, withAnswers } from './interrupts.ts';
import { shownBy } from './messages.ts';
import { BRANCH, type RunSaver } from './run-saver.ts';
import { Codec, Repeated, type Saved } from './saved-values.ts';

type Write = [channel: string, value: unknown];

interface Outcome {
  writes: Write[];
  said: string[];
  /** The node ended by handing this up. Its `graph` is empty where it names the node's own namespace. */
  command?: Command;
}

/** What LangGraph gives each of its tasks. */
interface TaskConfig extends RunnableConfig {
  configurable: {
    checkpoint_ns: string;
    __pregel_send(writes: Write[]): void;
    __pregel_checkpointer?: RunSaver;
    __pregel_scratchpad: { subgraphCounter: number };
    [other: string]: unknown;
  };
  metadata: { langgraph_node: string; langgraph_step: number; langgraph_path?: unknown[] };
}

interface Task {
  subgraph: CompiledGraph | undefined;
  /** The user's function or subgraph, followed by its writes and its edges. */
  runnable: Runnable;
  input: unknown;
  config: TaskConfig;
}

/** Leaves room below the limit of a step's result. */
const MAX_OUTCOME_BYTES = 4_000_000;

/** Carries a pause or another stop out of a graph. No retry policy or error handler takes it, and other nodes finish. */
export class Stop extends GraphBubbleUp {}

/** The reducer would make up another id on each run, and a later node's saved writes may name this one. */
function withIds(value: unknown): unknown {
  if (value instanceof Overwrite) return new Overwrite(withIds(value.value));
  const withId = (item: unknown): unknown => {
    const isShort = typeof item === 'string' || Array.isArray(item);
    const message = isShort ? coerceMessageLikeToMessage(item as string) : item;
    if (BaseMessage.isInstance(message)) {
      if (!message.id) message._updateId(randomUUID());
      return message;
    }
    return 'content' in Object(item) ? { id: randomUUID(), ...(item as object) } : item;
  };
  return Array.isArray(value) ? value.map(withId) : withId(value);
}

function isMessageWrite([channel, value]: Write): boolean {
  return channel === 'messages' || [value].flat().some((item) => BaseMessage.isInstance(item));
}

function callsIn(input: unknown): ToolCall[] {
  const { messages = input, lg_tool_call } = Object(input) as { messages?: unknown; lg_tool_call?: ToolCall };
  if (lg_tool_call) return [lg_tool_call];
  return [messages].flat().flatMap((message) => (AIMessage.isInstance(message) && message.tool_calls) || []);
}

/** The namespace cannot be the name: it holds ids that differ from run to run. */
function nameOf({ graphs }: Frame, { configurable, metadata }: TaskConfig): string {
  const graph = configurable.checkpoint_ns.split('|').slice(0, -1).join('|');
  if (!graphs.includes(graph)) graphs.push(graph);
  const branch = metadata.langgraph_path?.flat().filter((part) => typeof part === 'number') ?? [];
  const place = [graphs.indexOf(graph), metadata.langgraph_step, ...branch].join('.');
  return `node ${place} ${metadata.langgraph_node}`.slice(0, 256);
}

/** Runs the node, and takes a subgraph past its breakpoints. */
async function invoke({ subgraph, runnable, input }: Task, config: TaskConfig): Promise<void> {
  for (let { configurable } = config; ; configurable = { ...configurable, __pregel_resuming: true }) {
    try {
      await runnable.invoke(input, { ...config, configurable });
      return;
    } catch (error) {
      if (!isGraphInterrupt(error) || error.interrupts.length > 0) throw error;
      if (!subgraph)
        throw setupError(
          `The node ${config.metadata.langgraph_node} calls a graph with interruptBefore or interruptAfter. Add that graph as a node, or use interrupt().`,
        );
      const next = configurable.__pregel_checkpointer?.nextIn(configurable.checkpoint_ns) ?? [];
      await passBreakpoint(currentTurn(), next);
      configurable.__pregel_scratchpad.subgraphCounter = 0;
    }
  }
}

async function runNode(outer: Frame, task: Task, key: string): Promise<Outcome> {
  const { config } = task;
  const turn = currentTurn();
  const frame = { ...newFrame('node', outer), nodes: task.subgraph?.nodes };
  const calls = callsIn(task.input);
  for (const { id } of calls) frame.callIds.add(id);
  const outcome: Outcome = { writes: [], said: frame.said };
  const configurable = {
    ...config.configurable,
    __pregel_send(given: Write[]): void {
      const writes = given
        .filter(([channel]) => channel !== '__resume__')
        .map((write): Write => (isMessageWrite(write) ? [write[0], withIds(write[1])] : write));
      outcome.writes.push(...writes.filter(([channel]) => !outer.run.untracked.has(channel)));
      config.configurable.__pregel_send(writes);
    },
    __pregel_call(): never {
      throw setupError(
        `The node ${config.metadata.langgraph_node} uses task() of the functional API, which fromLangGraph cannot journal. Use currentTurn().step.`,
      );
    },
  };
  try {
    await frames.run(frame, () =>
      withAnswers({ turn, key, calls }, { ...config, configurable }, (own) => invoke(task, own)),
    );
  } catch (error) {
    if (!isParentCommand(error)) throw error;
    outcome.command = moved(error.command, configurable.checkpoint_ns, '');
  }
  // A ToolNode turns a shutdown into a tool's error, which must not be saved as the node's result.
  turn.signal.throwIfAborted();
  return outcome;
}

function moved({ graph, update, resume, goto }: Command, from: string, to: string): Command {
  return new Command({ graph: graph === from ? to : graph, update, resume, goto });
}

function save({ codec }: Frame, outcome: Outcome, node: string): Saved {
  const subject = `What the node ${node} returned`;
  const writes = outcome.writes.map(([channel, value]) => [channel, new Repeated(value)]);
  const saved = codec.save({ ...outcome, writes }, subject);
  if (Buffer.byteLength(JSON.stringify(saved)) <= MAX_OUTCOME_BYTES) return saved;
  // Large files that a tool showed are then missing on a rerun, which is better than failing the task.
  const brief = new Codec(codec);
  for (const block of outcome.writes.flat(2).flatMap(shownBy)) brief.addFile(block);
  return brief.save({ ...outcome, writes }, subject);
}

/** LangGraph would pass over a saved edge to a node that a deployment has removed, and end as if all were done. */
function checkTargets({ nodes }: Frame, writes: Write[]): void {
  for (const [channel, value] of writes) {
    const target = channel.startsWith(BRANCH)
      ? channel.slice(BRANCH.length)
      : value instanceof Send && value.node;
    if (nodes && target && target !== END && !(target in nodes))
      throw setupError(`The task was to go on at the node ${target}, which the graph no longer has.`);
  }
}

async function journaledNode(outer: Frame, task: Task): Promise<void> {
  const { configurable, metadata } = task.config;
  let hasRun = false;
  let failure: { error: unknown } | undefined;
  const work = async ({ idempotencyKey }: { idempotencyKey: string }): Promise<Saved> => {
    hasRun = true;
    try {
      return save(outer, await runNode(outer, task, idempotencyKey), metadata.langgraph_node);
    } catch (error) {
      if (error instanceof Stop) throw error.cause;
      if (isSuspension(error)) throw error;
      failure = { error };
      // What a retry policy reads, so that it decides the same on a rerun.
      const { name, message, status, code } = Object(error) as Error & { status?: unknown; code?: unknown };
      throw Object.assign(new Error(message), { name, status, code, isNodeFailure: true });
    }
  };
  const step = async (): Promise<Saved | undefined> => {
    try {
      return await currentTurn().step(nameOf(outer, task.config), work, { idempotent: true });
    } catch (error) {
      if (!(error as { isNodeFailure?: boolean })?.isNodeFailure) throw error;
      failure ??= { error };
      return undefined;
    }
  };
  const saved = await outer.run.bridge.guard(step).catch((cause: unknown) => {
    throw Object.assign(new Stop('The turn has stopped.'), { cause });
  });
  if (!saved) throw failure!.error;
  const { writes, said, command } = outer.codec.restore<Outcome>(saved);
  outer.said.push(...said);
  if (!hasRun) {
    checkTargets(outer, writes);
    configurable.__pregel_send(writes);
  }
  if (command) throw new ParentCommand(moved(command, '', configurable.checkpoint_ns));
}

/** LangGraph does not export the class of a node, so it is taken from a graph. */
export function journalNodes({ nodes }: CompiledGraph): void {
  const prototype = Object.getPrototypeOf(Object.values(nodes)[0]) as object;
  wrapMethod(
    prototype,
    'getNode',
    (frame, { bound }: { bound: unknown }, getNode: () => Runnable | undefined) => {
      const runnable = getNode();
      if (!runnable) return runnable;
      const journaled = (input: unknown, config: TaskConfig): Promise<void> => {
        const subgraph = checkSubgraph(config.metadata.langgraph_node, bound);
        if (subgraph) journalNodes(subgraph);
        for (const name of subgraph ? untrackedIn(subgraph) : []) frame.run.untracked.add(name);
        return journaledNode(frame, { subgraph, runnable, input, config });
      };
      return Object.create(runnable, { invoke: { value: journaled } }) as Runnable;
    },
  );
}
