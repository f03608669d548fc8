import type { WorkspaceEntry } from '../../../lambda/core/contracts/workspace.ts';
import type { Approval } from '../../../lambda/tasks/approvals/approval.ts';
import type { Insights, Inspection, SpanDetails, Status, TaskLabel, Trace } from '../replies.ts';
import { type Client, resultOf } from './client.ts';

const LABELS_PER_REQUEST = 100;

/** The routes that are no part of A2A: the console's own, the approvers' and callbacks. */
export class DevApi {
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  status(): Promise<Status> {
    return resultOf(this.#ask('status', {}));
  }

  async labels(ids: string[]): Promise<TaskLabel[]> {
    const labels = [];
    for (let from = 0; from < ids.length; from += LABELS_PER_REQUEST) {
      const query = ids.slice(from, from + LABELS_PER_REQUEST).map((id) => ['task', id]);
      labels.push(...(await resultOf<{ tasks: TaskLabel[] }>(this.#ask('labels', query))).tasks);
    }
    return labels;
  }

  async traces(task: string): Promise<Trace[]> {
    return (await resultOf<{ traces: Trace[] }>(this.#ask('traces', { task }))).traces;
  }

  span(task: string, span: string): Promise<SpanDetails> {
    return resultOf(this.#ask('span', { task, span }));
  }

  insights(task: string): Promise<Insights> {
    return resultOf(this.#ask('insights', { task }));
  }

  inspect(task: string): Promise<Inspection> {
    return resultOf(this.#ask('inspect', { task }));
  }

  skip(task: string, sleep: string): Promise<unknown> {
    return resultOf(this.#ask('skip', { task, sleep }, {}));
  }

  /** As the service that holds the address would. The server judges the text. */
  deliver(path: string, body: string): Promise<unknown> {
    return resultOf(fetch(path, { method: 'POST', headers: { 'content-type': 'application/json' }, body }));
  }

  async files(context: string): Promise<WorkspaceEntry[]> {
    return (await resultOf<{ files: WorkspaceEntry[] }>(this.#ask('files', { context }))).files;
  }

  file(context: string, path: string): Promise<Blob> {
    return blobOf(this.#ask('file', { context, path }));
  }

  approvals(agentPath: string): Promise<{ approvals: Approval[]; nextPageToken: string }> {
    return resultOf(this.#client.request(`${agentPath}approvals`));
  }

  decide(agentPath: string, id: string, decision: { approved: boolean; reason?: string }): Promise<Approval> {
    return resultOf(this.#client.request(`${agentPath}approvals/${encodeURIComponent(id)}`, decision));
  }

  #ask(route: string, query: Record<string, string> | string[][], body?: object): Promise<Response> {
    return this.#client.request(`console/${route}?${new URLSearchParams(query).toString()}`, body);
  }
}

export async function blobOf(pending: Promise<Response>): Promise<Blob> {
  const response = await pending;
  return response.ok ? response.blob() : resultOf(response);
}
