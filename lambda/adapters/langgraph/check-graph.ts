// Refuses, or warns of, what the adapter cannot journal.
import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import type { Serialized } from '@langchain/core/load/serializable';
import { type RunnableConfig, RunnableToolLike } from '@langchain/core/runnables';
import { StructuredTool } from '@langchain/core/tools';
import { setupError, warnOnce } from '../shared/warn.ts';
import { activeFrame } from './frame.ts';

/** What the adapter reads of a compiled StateGraph. */
export interface CompiledGraph {
  nodes: Record<string, { bound?: unknown }>;
  channels: Record<string, { lc_graph_name?: string }>;
  builder: { channels?: Record<string, unknown> };
  checkpointer?: unknown;
  config?: RunnableConfig;
}

export const STRUCTURED = 'structuredResponse';

function isCompiled(value: unknown): value is CompiledGraph {
  const { nodes, builder } = Object(value) as Partial<CompiledGraph>;
  return Boolean(nodes && builder);
}

function channelsOfKind({ channels }: CompiledGraph, kind: string): string[] {
  return Object.keys(channels).filter((name) => channels[name]!.lc_graph_name === kind);
}

/** `createAgent` keeps its structured answer and its jumps untracked, and a rerun needs those. */
export function untrackedIn(graph: CompiledGraph): string[] {
  return channelsOfKind(graph, 'UntrackedValue').filter((name) => name !== STRUCTURED && name !== 'jumpTo');
}

export function warnUnjournaled(what: string): void {
  warnOnce(
    `fromLangGraph cannot journal ${what}, so a crash or a pause in its node repeats it. Use one copy of @langchain/core and its own classes, or make the call in currentTurn().step.`,
  );
}

/** Gives the graph itself, which the agent of `createAgent` holds inside. */
export function checkGraph(given: unknown): CompiledGraph {
  const graph = (Object(given) as { graph?: unknown }).graph ?? given;
  if (!isCompiled(graph))
    throw setupError(
      'lg_is_pregel' in Object(graph)
        ? 'fromLangGraph cannot journal a RemoteGraph, or an entrypoint of the functional API. Give it a StateGraph.'
        : 'fromLangGraph takes a compiled StateGraph, or what createAgent returns. Did you call compile()?',
    );
  if (typeof Reflect.get(Object.values(graph.nodes)[0] ?? {}, 'getNode') !== 'function')
    throw setupError(
      'fromLangGraph cannot journal the nodes of this version of @langchain/langgraph. Install 1.7.',
    );
  const [delta] = channelsOfKind(graph, 'DeltaChannel');
  if (delta)
    throw setupError(
      `fromLangGraph cannot keep the DeltaChannel ${delta}. Use a plain reducer, such as MessagesValue.`,
    );
  if (graph.checkpointer)
    warnOnce(
      "fromLangGraph does not use the graph's own checkpointer. The state is kept in the context's session.",
    );
  return graph;
}

/** Looks at what a node runs, and gives it back if it is a graph. */
export function checkSubgraph(node: string, bound: unknown): CompiledGraph | undefined {
  const { tools, checkpointer } = Object(bound) as { tools?: unknown; checkpointer?: unknown };
  for (const tool of Array.isArray(tools) ? (tools as StructuredTool[]) : []) {
    const { name } = tool;
    const isPlain = tool instanceof StructuredTool && tool.invoke === StructuredTool.prototype.invoke;
    if (!isPlain && !((tool as object) instanceof RunnableToolLike)) warnUnjournaled(`the tool ${name}`);
  }
  if (checkpointer === true)
    warnOnce(
      `The subgraph ${node} has checkpointer: true, but fromLangGraph keeps only the state of the root graph.`,
    );
  if (isCompiled(bound)) return bound;
  if ('lg_is_pregel' in Object(bound))
    warnOnce(`fromLangGraph cannot journal inside the graph ${node}, so a crash starts it again.`);
  return undefined;
}

/** Hears of each call that starts in a node and in none of the adapter's wrappers. */
export class Tripwire extends BaseCallbackHandler {
  name = 'a2a-cdk';
  // A handler that is not awaited runs outside the call's async context.
  override awaitHandlers = true;

  override handleLLMStart({ id }: Serialized): void {
    if (activeFrame()?.kind === 'node') warnUnjournaled(`the model ${id.at(-1)}`);
  }

  override handleChatModelStart(model: Serialized): void {
    this.handleLLMStart(model);
  }

  override handleToolStart({ id }: Serialized, ...rest: unknown[]): void {
    const name = typeof rest[5] === 'string' ? rest[5] : id.at(-1);
    if (activeFrame()?.kind === 'node') warnUnjournaled(`the tool ${name}`);
  }
}
