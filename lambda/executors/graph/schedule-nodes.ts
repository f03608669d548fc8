import type { Part } from '../../core/content.ts';
import { TurnStopped } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import { messageKey, passUp, type Question } from '../delegation/delegate.ts';
import { callNode, type GraphNode, type NodeRun } from './call-node.ts';
import { type NodeEnd, type NodeResult, resultIn } from './node-record.ts';
import type { Link } from './topology.ts';

/**
 * Decides from a node's result whether an edge is taken. It may be called again after a crash, and must then
 * give the same answer. If it throws, the edge's target fails.
 */
export type EdgeCondition = (result: NodeResult) => boolean | Promise<boolean>;

export interface Edge extends Link {
  condition?: EdgeCondition;
}

interface GraphRun extends Omit<NodeRun, 'halted'> {
  /** With `edges`, these have passed `checkTopology`. */
  nodes: GraphNode[];
  edges: Edge[];
  concurrency: number;
  /** What a node is asked to do. The results that lead to it are added. */
  taskFor(id: string, isEntry: boolean): Part[];
}

/**
 * Runs each node that has not ended, once all before it have. It pauses the task when only questions are left.
 * Every step is in the journal, so running it again continues where it stood.
 */
export async function scheduleNodes(run: GraphRun): Promise<void> {
  const { nodes, edges, journal, turn } = run;
  // A node's call names its task, so running it again continues that task.
  const waiting = new Set(
    nodes
      .filter(({ id }) => journal.nextMove(id, { idempotent: true }) === 'run')
      .sort((a, b) => (b.priority ?? 0) - (a.priority ?? 0)),
  );
  // A store shows a record before it is safe, so a node counts as ended only once its write has resolved.
  const unended = new Set([...waiting].map(({ id }) => id));
  const toRun = unended.size;
  // Questions go up one at a time. A turn that is run again must not take its message for the next one's answer.
  const asked = turn.checkpoint.get<{ node: string; after: string }>('asked');
  const answered = turn.resumed && asked?.after !== messageKey(turn) ? asked?.node : undefined;
  const questions = new Map<GraphNode, Question>();
  const active = new Set<Promise<void>>();
  const halt = new AbortController();
  const errors: unknown[] = [];
  // A node that waits lets the others finish, and start those that follow them.
  const { activity } = internalsOf(turn).call;

  async function advance(node: GraphNode): Promise<void> {
    if (unended.size < toRun && internalsOf(turn).run.channel.timeIsShort())
      throw new TurnStopped('handover');
    const input = await inputOf(node, run);
    const question = Array.isArray(input)
      ? await callNode(node, input, { ...run, halted: halt.signal }, answered === node.id)
      : await journal.end(node.id, input);
    if (question) questions.set(node, question);
    else unended.delete(node.id);
  }

  for (;;) {
    for (const node of waiting) {
      if (active.size >= run.concurrency || errors.length > 0 || turn.signal.aborted) break;
      if (edges.some(({ from, to }) => to === node.id && unended.has(from))) continue;
      waiting.delete(node);
      const step: Promise<void> = activity
        .within(() => advance(node))
        .catch((error: unknown) => {
          errors.push(error);
          halt.abort(error);
        })
        .finally(() => active.delete(step));
      active.add(step);
    }
    if (active.size === 0) break;
    await Promise.race(active);
  }
  turn.signal.throwIfAborted();
  if (errors.length > 0) throw errors[0];

  for (const node of nodes) {
    const question = questions.get(node);
    if (!question) continue;
    await turn.checkpoint.set('asked', { node: node.id, after: messageKey(turn) });
    passUp(question, turn);
  }
}

const SKIPPED: NodeEnd = { status: 'skipped' };

/** The node's message; or how it ends without running, when no edge to it is taken or a failure came before it. */
async function inputOf({ id }: GraphNode, run: GraphRun): Promise<Part[] | NodeEnd> {
  const incoming = run.edges.filter(({ to }) => to === id);
  if (incoming.length === 0) return run.taskFor(id, true);
  if (followsFailure(id, run, new Set())) return SKIPPED;

  const taken = new Map<string, NodeResult>();
  for (const { from, condition } of incoming) {
    const result = resultIn(run.journal.resultOf(from));
    try {
      if (result && (!condition || (await condition(result)))) taken.set(from, result);
    } catch (error) {
      log.error("An edge's condition threw, so its node failed.", { error });
      return { status: 'failed', text: `The condition of ${from} -> ${id} threw an error.` };
    }
  }
  if (taken.size === 0) return SKIPPED;
  const results = [...taken].flatMap(([from, { text, parts }]) => [
    { text: `Result of ${from}:\n${text}` },
    ...parts,
  ]);
  return [...run.taskFor(id, false), ...results];
}

function followsFailure(id: string, run: GraphRun, seen: Set<string>): boolean {
  return run.edges.some(({ from, to }) => {
    if (to !== id || seen.has(from)) return false;
    seen.add(from);
    return run.journal.resultOf(from)?.status === 'failed' || followsFailure(from, run, seen);
  });
}
