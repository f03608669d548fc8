import type { WireTask } from '../../../lambda/core/wire.ts';
import type { TaskLabel } from '../replies.ts';
import type { Client } from './client.ts';
import type { DevApi } from './dev-api.ts';

const PAGE_SIZE = 20;

/** The caller's tasks, whichever client sent them. */
export class TaskIndex {
  /** The last to be asked first. A2A lists them by their latest change. */
  tasks: WireTask[] = [];
  pages = 1;
  total = 0;
  hasMore = false;
  readonly labels = new Map<string, TaskLabel>();
  readonly #client: Client;
  readonly #api: DevApi;

  constructor(client: Client, api: DevApi) {
    this.#client = client;
    this.#api = api;
  }

  async load(): Promise<void> {
    const tasks: WireTask[] = [];
    let pageToken = '';
    let total = 0;
    for (let page = 0; page === 0 || (page < this.pages && pageToken); page++) {
      // A history can hold megabytes of files, so it is never polled.
      const listed = await this.#client.listTasks({ pageSize: PAGE_SIZE, historyLength: 0, pageToken });
      tasks.push(...listed.tasks);
      ({ nextPageToken: pageToken, totalSize: total } = listed);
    }
    await this.learnOf(tasks);
    const askedAt = ({ id }: WireTask): number => this.labels.get(id)?.askedAt ?? 0;
    this.tasks = tasks.sort((a, b) => askedAt(b) - askedAt(a));
    [this.total, this.hasMore] = [total, Boolean(pageToken)];
  }

  async learnOf(tasks: WireTask[]): Promise<void> {
    const unknown = tasks.flatMap(({ id }) => (this.labels.has(id) ? [] : id));
    for (const label of await this.#api.labels(unknown)) this.labels.set(label.id, label);
  }
}
