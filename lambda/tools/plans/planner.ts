import type { Turn } from '../../core/contracts/turn.ts';
import { inOrder } from '../../core/in-order.ts';
import { NODE_FORMAT, nodeJournal, type NodeStore } from '../../executors/graph/node-record.ts';
import { scheduleNodes } from '../../executors/graph/schedule-nodes.ts';
import { checkTopology, type Link } from '../../executors/graph/topology.ts';
import { internalsOf } from '../../turn/turn-internals.ts';
import { type Plan, PlanFolder, type PlanKind, type Step } from './plan.ts';
import { reportOn, statusOf } from './report.ts';
import { type Models, noteStarted, subAgent } from './sub-agent.ts';

const WAITS =
  'Its run is waiting, and goes on by itself. If the caller has canceled that task, delete it and create it anew.';

/** The actions of the graph and workflow tools, for one call. */
export class Planner {
  readonly #folder: PlanFolder;
  readonly #turn: Turn;
  readonly #models: Models;
  readonly #concurrency: number;

  constructor(kind: PlanKind, turn: Turn, options: { models: Models; concurrency: number }) {
    this.#folder = new PlanFolder(kind, turn.workspace);
    this.#turn = turn;
    this.#models = options.models;
    this.#concurrency = options.concurrency;
  }

  async create(id: string, steps: Step[], links: Link[]): Promise<string> {
    const { kind } = this.#folder;
    checkTopology(
      steps.map((step) => step.id),
      links,
      kind === 'graph' ? 'node' : 'task',
    );
    for (const step of steps) subAgent(step, this.#models, this.#turn);
    await this.#folder.create(id, { createdBy: this.#turn.callId, steps, links });
    return `Created the ${kind} '${id}'. It has not run yet.`;
  }

  /** A run that did not complete keeps its finished steps, if it is given the same task. */
  async run(id: string, task?: string): Promise<string> {
    const turn = this.#turn;
    const plan = await this.#folder.read(id);
    const nodes = plan.steps.map((step) => ({ ...step, agent: subAgent(step, this.#models, turn) }));
    if (plan.run?.callId !== turn.callId) {
      if (this.#isWaiting(plan)) throw new Error(`'${id}' was not started again. ${WAITS}`);
      const kept = plan.run?.task === task && statusOf(plan) !== 'completed' ? plan.run?.records : undefined;
      const records = kept?.filter(([, stored]) => NODE_FORMAT.open(stored).status === 'completed') ?? [];
      plan.run = { callId: turn.callId, task, records };
      await this.#folder.write(id, plan);
    }
    await scheduleNodes({
      nodes,
      edges: plan.links,
      concurrency: this.#concurrency,
      turn,
      journal: nodeJournal(this.#storeOf(id, plan, plan.run)),
      conversation: turn.callId,
      taskFor: (stepId) => [{ text: plan.steps.find((step) => step.id === stepId)?.task ?? task }],
    });
    return reportOn(id, plan);
  }

  async status(id: string): Promise<string> {
    const plan = await this.#folder.read(id);
    return this.#isWaiting(plan) ? `${reportOn(id, plan)}\n\n${WAITS}` : reportOn(id, plan);
  }

  async list(): Promise<string> {
    const lines: string[] = [];
    for (const id of await this.#folder.ids()) lines.push(`${id}: ${statusOf(await this.#folder.read(id))}`);
    return lines.join('\n') || `There are no ${this.#folder.kind}s.`;
  }

  async delete(id: string): Promise<string> {
    await this.#folder.remove(id);
    return `There is no ${this.#folder.kind} '${id}' now.`;
  }

  /** A run that waits has freed its context, so it is not dead just because another call runs. */
  #isWaiting({ run }: Plan): boolean {
    const { sleeping = [], paused, turn } = internalsOf(this.#turn).run.session.data;
    return [...sleeping, ...paused, turn].some((owner) =>
      owner?.calls.some(({ id, wait }) => wait && id === run?.callId),
    );
  }

  #storeOf(id: string, plan: Plan, run: NonNullable<Plan['run']>): NodeStore {
    const { contextKey, signal } = this.#turn;
    return {
      get: (stepId) => run.records.find(([known]) => known === stepId)?.[1],
      // Steps end at once, and each write replaces the whole file.
      set: (stepId, record) =>
        inOrder(`${contextKey} ${this.#folder.kind} ${id} write`, signal, async () => {
          if (record.status === 'running') await noteStarted(stepId, record.call?.contextId, this.#turn);
          const records: typeof run.records = [
            ...run.records.filter(([known]) => known !== stepId),
            [stepId, record],
          ];
          await this.#folder.write(id, { ...plan, run: { ...run, records } });
          run.records = records;
        }),
    };
  }
}
