import { TooDeep } from '../../core/call-depth.ts';
import type { Part } from '../../core/content.ts';
import type { AgentResult, Invokable } from '../../core/contracts/invokable.ts';
import { remoteTasksOf } from '../../core/contracts/remote-tasks.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { isControlFlow, TurnStopped } from '../../core/errors.ts';
import { devHooks } from '../../telemetry/dev-hooks.ts';
import { log } from '../../telemetry/log.ts';
import { withSpan } from '../../telemetry/spans.ts';
import { tellCaller } from '../../turn/notes.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import { delegate, isQuestion, type Question } from '../delegation/delegate.ts';
import { allProseOf, attachmentsOf, failureOf } from '../delegation/relay-result.ts';
import { completedRecord, type NodeEnd, type NodeJournal, type NodeResult } from './node-record.ts';

export interface GraphNode {
  id: string;
  agent: Invokable;
  /** Among nodes that wait for a free place, the highest starts first. */
  priority?: number;
  timeoutSeconds?: number;
}

export interface NodeRun {
  turn: Turn;
  journal: NodeJournal;
  /** Runs that give the same name continue each node's conversation. */
  conversation: string;
  /** Aborts when the run cannot go on. */
  halted: AbortSignal;
}

const INTERNAL_ERROR = "It had an internal error. The graph's log has the cause.";

/** Runs a node and stores how it ended, or resolves to its question. Only control flow is thrown. */
export function callNode(
  node: GraphNode,
  input: Part[],
  run: NodeRun,
  answering: boolean,
): Promise<Question | void> {
  const { turn, journal } = run;
  // A model chooses the ids in its own graphs, so they are content and stay out of the trace.
  return withSpan('graph node', {}, async () => {
    devHooks()?.note({ input: { node: node.id, input } });
    const clock = new AbortController();
    const timer = node.timeoutSeconds
      ? setTimeout(() => clock.abort(new TurnStopped('timeout')), node.timeoutSeconds * 1000)
      : undefined;
    // A local agent meets the same stop by itself, between two steps, where no work is lost.
    const halted = remoteTasksOf(node.agent) ? [run.halted] : [];
    const signal = AbortSignal.any([turn.signal, clock.signal, ...halted]);

    let outcome: AgentResult | Question | string;
    try {
      outcome = await delegate({
        agent: node.agent,
        input,
        turn,
        id: `${turn.callId}:${node.id}`,
        conversation: `${run.conversation}:${node.id}`,
        answering,
        signal,
        saved: journal.progressOf(node.id),
        save: (call) => journal.start([node.id], call),
      });
    } catch (error) {
      turn.signal.throwIfAborted();
      if (isControlFlow(error) && !clock.signal.aborted) throw error;
      log.warn('A node of a graph failed.', { error });
      await internalsOf(turn).run.host.observe?.({ kind: 'error', agent: node.id }, { error });
      // The caller reads this, and what a local agent's own code throws may hold anything.
      const quotable = remoteTasksOf(node.agent) || error instanceof TooDeep;
      outcome = `${node.id} failed: ${quotable ? (error as Error).message : INTERNAL_ERROR}`;
    } finally {
      clearTimeout(timer);
    }
    turn.signal.throwIfAborted();
    if (typeof outcome !== 'string' && isQuestion(outcome)) return outcome;

    const failed = (text: string): NodeEnd => ({
      status: 'failed',
      text: clock.signal.aborted ? `${node.id} did not finish within ${node.timeoutSeconds} seconds.` : text,
    });
    if (typeof outcome === 'string') return journal.end(node.id, failed(outcome));
    if (outcome.state !== 'completed') return journal.end(node.id, failed(failureOf(node.id, outcome)));
    if (outcome.note) tellCaller(internalsOf(turn).run.checkpoint, `${node.id}: ${outcome.note}`);
    await keep(journal, node.id, { text: allProseOf(outcome), parts: attachmentsOf(outcome) });
    if (journal.resultOf(node.id)?.status === 'completed') await turn.progress(`${node.id} is done.`);
  });
}

const MAX_KEPT_FILE_BYTES = 1024 * 1024;

/** A store that is full throws a RangeError. The files go first, since the caller has them already. */
async function keep(journal: NodeJournal, id: string, result: NodeResult): Promise<void> {
  for (const fileBytes of [MAX_KEPT_FILE_BYTES, 0]) {
    try {
      return await journal.end(id, completedRecord(result, fileBytes));
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }
  await journal.end(id, {
    status: 'failed',
    text: `The result of ${id} is too large for the graph to keep.`,
  });
}
