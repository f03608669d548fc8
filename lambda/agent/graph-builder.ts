import type { Json, Part } from '../core/content.ts';
import { type Agent, defineAgent } from './define-agent.ts';
import { cancelDelegated } from '../executors/delegation/delegate.ts';
import type { Invokable } from '../core/contracts/invokable.ts';
import type { AgentOptions, Behavior } from './options.ts';
import { downstreamOf } from '../core/contracts/remote-tasks.ts';
import type { AgentContext } from '../core/contracts/tool.ts';
import type { Turn } from '../core/contracts/turn.ts';
import { type NodeRecord, type NodeStore, resultIn } from '../executors/graph/node-record.ts';
import { type Edge, type EdgeCondition, runGraph } from '../executors/graph/schedule-nodes.ts';
import type { GraphNode } from '../executors/graph/call-node.ts';
import { checkTopology } from '../executors/graph/topology.ts';

type ServingOptions = Omit<AgentOptions, keyof Behavior | 'factory' | 'downstream'>;

/** Besides `concurrency`, these are `defineAgent`'s card and server options. */
export interface GraphOptions extends Partial<ServingOptions>, Pick<Behavior, 'limits' | 'sessionStore'> {
  /** How many nodes run at once. @default 8 */
  concurrency?: number;
}

/** Joins agents, local or remote, into a graph with no cycles. */
export class GraphBuilder {
  readonly #nodes: GraphNode[] = [];
  readonly #edges: Edge[] = [];

  /** @param id by default the agent's name */
  addNode(agent: Invokable, id?: string): this {
    if (typeof agent?.stream !== 'function') {
      throw new TypeError('addNode takes an agent, an A2AAgent or a built graph, and then an optional id.');
    }
    this.#nodes.push({ id: id ?? agent.name, agent });
    return this;
  }

  /** `to` gets the result of `from`. A condition may be asked again after a crash, and must answer alike. */
  addEdge(from: string, to: string, condition?: EdgeCondition): this {
    if (typeof from !== 'string' || typeof to !== 'string') {
      throw new TypeError("addEdge takes the ids of two nodes. A node's id is its agent's name by default.");
    }
    if (condition !== undefined && typeof condition !== 'function') {
      throw new TypeError(`The condition of ${from} -> ${to} must be a function.`);
    }
    this.#edges.push({ from, to, condition });
    return this;
  }

  /** The graph as an agent: invoke it, serve it, or use it as a tool or as a node of another graph. */
  build({ concurrency = 8, name = 'graph', description, ...options }: GraphOptions = {}): Agent {
    const nodes = [...this.#nodes];
    const edges = [...this.#edges];
    const ids = nodes.map(({ id }) => id);
    checkTopology(ids, edges);
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency must be a whole number from 1 up, not ${concurrency}.`);
    }
    return defineAgent({
      ...options,
      name,
      description: description ?? `Runs these agents as a graph: ${ids.join(', ')}.`,
      execute: (turn) => execute({ nodes, edges, concurrency }, turn),
      onCancel: (checkpoint, context) => cancelNodes(nodes, checkpoint, context),
      downstream: async () => (await Promise.all(nodes.map(({ agent }) => downstreamOf(agent)))).flat(),
    });
  }
}

interface Graph {
  nodes: GraphNode[];
  edges: Edge[];
  concurrency: number;
}

const keyOf = (id: string): string => `node:${id}`;

async function execute(graph: Graph, turn: Turn): Promise<Part[]> {
  const { checkpoint } = turn;
  const store: NodeStore = {
    get: (id) => checkpoint.get<NodeRecord>(keyOf(id)),
    set: (id, record) => checkpoint.set(keyOf(id), record),
  };
  // After a pause the turn's message is an answer. Entry nodes, which alone get files, have started by then.
  const task = checkpoint.get<Part[]>('task') ?? turn.parts.filter((part) => !part.raw && !part.url);
  if (graph.edges.length > 0 && !checkpoint.get('task')) await checkpoint.set('task', task);
  await runGraph({
    ...graph,
    turn,
    store,
    conversation: 'node',
    taskFor: (_, isEntry) => (isEntry ? turn.parts : task),
  });

  const failures = graph.nodes.flatMap(({ id }) => {
    const record = store.get(id);
    return record?.status === 'failed' ? record.text : [];
  });
  return failures.length > 0 ? turn.fail(failures.join('\n')) : answerOf(graph, store);
}

/** The results that no later node took up. Their files have been published already. */
function answerOf({ nodes, edges }: Graph, store: NodeStore): Part[] {
  const last = nodes.flatMap(({ id }) => {
    const result = resultIn(store.get(id));
    const continued = edges.some(({ from, to }) => from === id && store.get(to)?.status === 'completed');
    return result && !continued ? { id, ...result } : [];
  });
  const text = last
    .map((result) => (last.length > 1 ? `${result.id}:\n${result.text}` : result.text))
    .join('\n\n');
  const data = last.flatMap(({ parts }) => parts.filter((part) => part.data !== undefined));
  return text || data.length === 0 ? [{ text }, ...data] : data;
}

async function cancelNodes(
  nodes: GraphNode[],
  checkpoint: Record<string, Json>,
  context: AgentContext,
): Promise<void> {
  await Promise.all(
    nodes.map(async ({ id, agent }) => {
      const record = checkpoint[keyOf(id)] as NodeRecord | undefined;
      if (record?.status === 'running') await cancelDelegated(agent, record.call, context);
    }),
  );
}
