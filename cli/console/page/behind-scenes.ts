import type { WorkspaceEntry } from '../../../lambda/core/contracts/workspace.ts';
import type { WireTask } from '../../../lambda/core/wire.ts';
import type { Insights, Trace } from '../replies.ts';
import { type Conversation, hasEnded, isRunning } from './conversation.ts';
import type { DevApi } from './dev-api.ts';

/** What `dev` knows of one conversation, and A2A does not tell. */
export class BehindScenes {
  /** By task, with the time of the final status for which they were read. */
  readonly insights = new Map<string, Insights & { finalAt?: string }>();
  files: WorkspaceEntry[] = [];
  #traces: { taskId: string; stamp: string; traces: Trace[] } | undefined;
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
    const selected = this.#conversation.task(taskId);
    if (selected && !this.#hasWholeTraces(selected)) {
      const [stamp, traces] = [selected.status.timestamp, await this.#api.traces(selected.id)];
      if (taskId === selectedId()) this.#traces = { taskId: selected.id, stamp, traces };
    }

    const changed = tasks.filter(({ id, status }) => this.insights.get(id)?.finalAt !== status.timestamp);
    // Code that outlives its turn may still throw.
    for (const task of new Set([...changed, ...(selected ? [selected] : [])])) {
      const finalAt = hasEnded(task) ? task.status.timestamp : undefined;
      const insights = await this.#api.insights(task.id);
      // A slow read may arrive after the final one.
      if (finalAt || !this.insights.get(task.id)?.finalAt)
        this.insights.set(task.id, { ...insights, finalAt });
    }
    if (contextId && changed.length > 0) this.files = await this.#api.files(contextId);
  }

  /** A long trace is large, so it is not polled once nothing more can come. */
  #hasWholeTraces(task: WireTask): boolean {
    const isCurrent = this.#traces?.taskId === task.id && this.#traces.stamp === task.status.timestamp;
    const isOpen = this.tracesOf(task.id).some(({ spans }) => spans.some((span) => span.isRunning));
    return isCurrent && !isOpen && !isRunning(task);
  }
}
