import type { WorkspaceEntry } from '../../../lambda/core/contracts/workspace.ts';
import type { Insights, Trace } from '../replies.ts';
import { type Conversation, hasEnded } from './conversation.ts';
import type { DevApi } from './dev-api.ts';

/** What `dev` knows of one conversation, and A2A does not tell. */
export class BehindScenes {
  /** By task, with the time of the final status for which they were read. */
  readonly insights = new Map<string, Insights & { finalAt?: string }>();
  files: WorkspaceEntry[] = [];
  #traces: { taskId: string; traces: Trace[] } | undefined;
  readonly #api: DevApi;
  readonly #conversation: Conversation;

  constructor(api: DevApi, conversation: Conversation) {
    this.#api = api;
    this.#conversation = conversation;
  }

  tracesOf(taskId: string | undefined): Trace[] {
    return taskId && this.#traces?.taskId === taskId ? this.#traces.traces : [];
  }

  async load(selectedId: () => string | undefined): Promise<void> {
    const { tasks, contextId } = this.#conversation;
    const taskId = selectedId();
    const traces = taskId ? await this.#api.traces(taskId) : [];
    if (taskId && taskId === selectedId()) this.#traces = { taskId, traces };

    const changed = tasks.filter(({ id, status }) => this.insights.get(id)?.finalAt !== status.timestamp);
    for (const task of changed) {
      const finalAt = hasEnded(task) ? task.status.timestamp : undefined;
      const insights = await this.#api.insights(task.id);
      // A slow read may arrive after the final one.
      if (!this.insights.get(task.id)?.finalAt) this.insights.set(task.id, { ...insights, finalAt });
    }
    if (contextId && changed.length > 0) this.files = await this.#api.files(contextId);
  }
}
