import type { Workspace } from '../../core/contracts/workspace.ts';
import { asStored, type RecordFormat, recordFormat, type Stamped } from '../../core/record-format.ts';
import type { NodeRecord } from '../../executors/graph/node-record.ts';
import type { Link } from '../../executors/graph/topology.ts';

/** One sub-agent, as a model described it. */
export interface Step {
  id: string;
  systemPrompt?: string;
  /** A workflow's tasks have their own. A graph's nodes share the task of the run. */
  task?: string;
  tools?: string[];
  model?: string;
  priority?: number;
  timeoutSeconds?: number;
}

/** A graph or a workflow, with its latest run. */
export interface Plan {
  /** The tool call that made it, which may be repeated after a crash. */
  createdBy: string;
  steps: Step[];
  links: Link[];
  run?: { callId: string; task?: string; records: [id: string, record: Stamped<NodeRecord>][] };
}

export type PlanKind = 'graph' | 'workflow';

const MAX_PLANS = 100;

/** Its errors name the file. */
const planFormat = (path: string): RecordFormat<Plan> =>
  recordFormat<Plan>(path, { readers: { 1: asStored } });

/** One context's graphs or workflows, a file each. */
export class PlanFolder {
  readonly kind: PlanKind;
  readonly #workspace: Workspace;

  constructor(kind: PlanKind, workspace: Workspace) {
    this.kind = kind;
    this.#workspace = workspace;
  }

  async ids(): Promise<string[]> {
    const files = await this.#workspace.list(`${this.kind}s`);
    return files.flatMap(({ path }) => /^\w+\/([\w-]+)\.json$/.exec(path)?.[1] ?? []);
  }

  async find(id: string): Promise<Plan | undefined> {
    const path = this.#path(id);
    const file = await this.#workspace.read(path);
    return file && planFormat(path).read(file);
  }

  async read(id: string): Promise<Plan> {
    const plan = await this.find(id);
    if (plan) return plan;
    throw new Error(
      `There is no ${this.kind} '${id}' (there are: ${(await this.ids()).join(', ') || 'none'}).`,
    );
  }

  async create(id: string, plan: Plan): Promise<void> {
    const existing = await this.find(id);
    if (existing?.createdBy === plan.createdBy) return;
    if (existing) throw new Error(`The ${this.kind} '${id}' exists. Delete it first, or choose another id.`);
    if ((await this.ids()).length >= MAX_PLANS) {
      throw new Error(`A conversation keeps at most ${MAX_PLANS} ${this.kind}s. Delete one first.`);
    }
    await this.write(id, plan);
  }

  write(id: string, plan: Plan): Promise<void> {
    const path = this.#path(id);
    return this.#workspace.write(path, planFormat(path).write(plan));
  }

  remove(id: string): Promise<void> {
    return this.#workspace.remove(this.#path(id));
  }

  #path(id: string): string {
    return `${this.kind}s/${id}.json`;
  }
}
