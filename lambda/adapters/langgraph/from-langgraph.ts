import { AIMessage, ToolMessage } from '@langchain/core/messages';
import { mergeConfigs } from '@langchain/core/runnables';
import { AsyncLocalStorageProviderSingleton } from '@langchain/core/singletons';
import type { StructuredToolInterface } from '@langchain/core/tools';
import { INTERRUPT, type LangGraphRunnableConfig } from '@langchain/langgraph';
import type { Awaitable, Content, Json, Turn } from 'a2a-cdk/runtime';
import { Bridge } from '../shared/bridge.ts';
import { type AdapterOptions, checkOptions } from '../shared/options.ts';
import { setupError, warnOnce } from '../shared/warn.ts';
import { checkGraph, type CompiledGraph, STRUCTURED, Tripwire, untrackedIn } from './check-graph.ts';
import { ContextState } from './context-state.ts';
import { frames, type GraphRun, newFrame } from './frame.ts';
import { passBreakpoint } from './interrupts.ts';
import { journalModels } from './journaled-models.ts';
import { journalNodes } from './journaled-nodes.ts';
import { journalTools, toLangChainTool } from './journaled-tools.ts';
import { messagesIn } from './messages.ts';
import { RunSaver } from './run-saver.ts';

/** What `fromLangGraph` runs: a compiled `StateGraph`, or what `createAgent` or `createReactAgent` returns. */
export interface LangGraphAgent<State = unknown> {
  /** Runs the graph to its final state. */
  invoke(input: never, config?: never): Promise<State>;
  /** Makes the copy that a turn runs, so that the graph itself stays as it is. */
  withConfig(config: never): unknown;
}

/** What a function that builds the graph for each turn gets. */
export interface LangGraphScope {
  /** The agent's own `tools`, as LangChain's. */
  tools: StructuredToolInterface[];
  /** The turn that the graph will answer. */
  turn: Turn;
}

/** What a graph may be invoked with. The adapter supplies the signal and the `thread_id`. */
export type LangGraphConfig = Pick<
  LangGraphRunnableConfig,
  | 'callbacks'
  | 'configurable'
  | 'context'
  | 'maxConcurrency'
  | 'metadata'
  | 'recursionLimit'
  | 'runName'
  | 'store'
  | 'tags'
>;

/** The options of `fromLangGraph`. */
export interface LangGraphOptions<State = unknown> extends AdapterOptions {
  /** The graph's input, beside the caller's message. A graph with no `messages` channel needs it. @default none */
  input?: (turn: Turn) => Awaitable<object>;
  /** Makes the answer from the final state. No text is streamed then. A graph with no `messages` channel needs it. */
  output?: (state: State, turn: Turn) => Awaitable<Content>;
  /** What the graph is invoked with, such as its `context`. @default none */
  config?: LangGraphConfig | ((turn: Turn) => Awaitable<LangGraphConfig>);
}

interface Copy {
  checkpointer: unknown;
  invoke(input: unknown, config: object): Promise<Record<string, unknown> | undefined>;
}

/** As many steps as a journal holds, so that `limits.steps` ends a loop first. */
const RECURSION_LIMIT = 10_000;

function check(given: unknown, { input, output }: LangGraphOptions<never>): CompiledGraph {
  const graph = checkGraph(given);
  if ('messages' in graph.channels || (input && output)) return graph;
  throw setupError(
    'The graph has no messages channel, so give fromLangGraph a way in and out: { input: (turn) => state, output: (state) => answer }.',
  );
}

/** Runs a LangGraph graph as an `execute`. Give a function to build it for each turn, with the agent's own tools. */
export function fromLangGraph<State>(
  graph: LangGraphAgent<State> | ((scope: LangGraphScope) => Awaitable<LangGraphAgent<State>>),
  options: LangGraphOptions<State> = {},
): (turn: Turn) => Promise<Content | void> {
  checkOptions('fromLangGraph', options, ['input', 'output', 'config']);
  if (typeof graph !== 'function') check(graph, options);
  journalModels();
  journalTools();
  return async (turn) => {
    const specs = await turn.listTools();
    if (typeof graph !== 'function' && specs.length > 0)
      warnOnce(
        `A graph that is built already cannot be offered the agent's tools, such as ${specs[0]!.name}. Use fromLangGraph(({ tools }) => graph).`,
      );
    const built =
      typeof graph === 'function' ? await graph({ tools: specs.map(toLangChainTool), turn }) : graph;
    return Bridge.run(turn, options, (bridge) => runGraph(bridge, built, options));
  };
}

async function configOf(
  turn: Turn,
  graph: CompiledGraph,
  { config }: LangGraphOptions<never>,
): Promise<object> {
  const given = (typeof config === 'function' ? await config(turn) : config) ?? {};
  const { contextKey, contextId, taskId, caller, signal } = turn;
  // Two callers can use one contextId, so that is not the thread's id.
  const ids = { thread_id: contextKey, context_id: contextId, task_id: taskId, caller_id: caller.id };
  return {
    ...given,
    recursionLimit: given.recursionLimit ?? graph.config?.recursionLimit ?? RECURSION_LIMIT,
    configurable: { ...given.configurable, ...ids },
    callbacks: mergeConfigs({ callbacks: given.callbacks }, { callbacks: [new Tripwire()] }).callbacks,
    durability: 'sync',
    signal,
  };
}

async function runGraph<State>(
  bridge: Bridge,
  agent: LangGraphAgent<State>,
  options: LangGraphOptions<State>,
): Promise<Content | void> {
  const { turn } = bridge;
  const graph = check(agent, options);
  journalNodes(graph);
  const state = await ContextState.open(turn, 'messages' in graph.channels);
  const { earlier, message } = state;
  const untracked = new Set(untrackedIn(graph));
  const run: GraphRun = { bridge, streams: !options.output, earlier, untracked, hasEnded: false };
  const frame = { ...newFrame('graph', { run, codec: state.files }), nodes: graph.nodes };
  const config = await configOf(turn, graph, options);
  const saver = new RunSaver();
  await saver.seed(config, state.values(frame.codec));
  const copy = Object.assign(agent.withConfig({} as never) as Copy, { checkpointer: saver });

  const invoke = async (input: unknown): ReturnType<Copy['invoke']> => {
    // An agent that another graph's tool calls is not a subgraph of that one.
    const result = await AsyncLocalStorageProviderSingleton.getInstance().run(undefined, () =>
      frames.run(frame, () => copy.invoke(input, config)),
    );
    bridge.signal.throwIfAborted();
    if (!result?.[INTERRUPT]) return result;
    await passBreakpoint(turn, saver.nextIn(''));
    return invoke(null);
  };
  const given = await options.input?.(turn);
  const result = await invoke(message ? { messages: [message], ...given } : given);
  // Not after a failure or a stop: a node that runs on then must have its calls refused.
  run.hasEnded = true;

  const answer = options.output
    ? await options.output(result as State, turn)
    : answerOf(result?.[STRUCTURED], lastText(saver.values.messages, state), frame.said);
  const kept = Object.keys(graph.builder.channels ?? {}).filter((name) => name !== STRUCTURED);
  await state.commit(Object.fromEntries(kept.map((name) => [name, saver.values[name]])));
  return answer;
}

/** Of this turn's last AI message, or of the result of a tool that ended the graph. */
function lastText(given: unknown, state: ContextState): string {
  const last = messagesIn(given).findLast(
    (each) => AIMessage.isInstance(each) || ToolMessage.isInstance(each),
  );
  return last && !state.isEarlier(last) ? last.text : '';
}

/** Undefined where the streamed text is the answer. */
function answerOf(structured: unknown, text: string, said: string[]): Content | undefined {
  const wasSaid = said.some((each) => each.trim() === text.trim());
  if (structured === undefined) return wasSaid || !text ? undefined : text;
  const data = { data: JSON.parse(JSON.stringify(structured)) as Json, mediaType: 'application/json' };
  return wasSaid ? [{ text }, data] : [data];
}
