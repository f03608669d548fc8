import type { Json, Part } from '../../core/content.ts';
import type { Invokable } from '../../core/contracts/invokable.ts';
import type { AgentContext } from '../../core/contracts/tool.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import type { Stamped } from '../../core/record-format.ts';
import type { OwnCode } from '../own-code/execute.ts';
import type { Executor } from '../executor.ts';
import { beginSingleCall, runSingleCall } from '../single-call.ts';
import type { GraphNode } from './call-node.ts';
import { NODE_FORMAT, nodeJournal, type NodeJournal, type NodeRecord, resultIn } from './node-record.ts';
import { type Edge, scheduleNodes } from './schedule-nodes.ts';

interface Graph {
  nodes: GraphNode[];
  edges: Edge[];
  concurrency: number;
}

/** Runs a turn through the graph's nodes. `cancelNode` passes a cancel on to the task that a node's call left open. */
export function graphExecutor(
  graph: Graph,
  cancelNode: (agent: Invokable, call: unknown, context: AgentContext) => Promise<void>,
): Executor & Required<OwnCode> {
  const execute = (turn: Turn): Promise<Part[]> => answerThrough(graph, turn);
  async function onCancel(checkpoint: Record<string, Json>, context: AgentContext): Promise<void> {
    await Promise.all(
      graph.nodes.map(async ({ id, agent }) => {
        const stored = checkpoint[nodeKey(id)] as Stamped<NodeRecord> | undefined;
        const record = stored && NODE_FORMAT.open(stored);
        if (record?.status === 'running') await cancelNode(agent, record.call, context);
      }),
    );
  }
  return {
    begin: beginSingleCall,
    run: (run) => runSingleCall(run, execute),
    cancel: (call, context) => onCancel(call.checkpoint, context),
    execute,
    onCancel,
  };
}

const nodeKey = (id: string): string => `node:${id}`;

async function answerThrough(graph: Graph, turn: Turn): Promise<Part[]> {
  const { checkpoint } = turn;
  const journal = nodeJournal({
    get: (id) => checkpoint.get<Stamped<NodeRecord>>(nodeKey(id)),
    set: (id, record) => checkpoint.set(nodeKey(id), record),
  });
  // After a pause the turn's message is an answer. Entry nodes, which alone get files, have started by then.
  const task = checkpoint.get<Part[]>('task') ?? turn.parts.filter((part) => !part.raw && !part.url);
  if (graph.edges.length > 0 && !checkpoint.get('task')) await checkpoint.set('task', task);
  await scheduleNodes({
    ...graph,
    turn,
    journal,
    conversation: 'node',
    taskFor: (_, isEntry) => (isEntry ? turn.parts : task),
  });

  const failures = graph.nodes.flatMap(({ id }) => {
    const record = journal.resultOf(id);
    return record?.status === 'failed' ? record.text : [];
  });
  return failures.length > 0 ? turn.fail(failures.join('\n')) : answerOf(graph, journal);
}

/** The results that no later node took up. Their files have been published already. */
function answerOf({ nodes, edges }: Graph, journal: NodeJournal): Part[] {
  const last = nodes.flatMap(({ id }) => {
    const result = resultIn(journal.resultOf(id));
    const continued = edges.some(
      ({ from, to }) => from === id && journal.resultOf(to)?.status === 'completed',
    );
    return result && !continued ? { id, ...result } : [];
  });
  const text = last
    .map((result) => (last.length > 1 ? `${result.id}:\n${result.text}` : result.text))
    .join('\n\n');
  const data = last.flatMap(({ parts }) => parts.filter((part) => part.data !== undefined));
  return text || data.length === 0 ? [{ text }, ...data] : data;
}
