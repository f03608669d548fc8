import type { WireTask } from '../../../lambda/core/wire.ts';
import type { Client } from './client.ts';
import { isPaused, isRunning, stateOf } from './conversation.ts';
import { type Block, button, byId, type Child, h, setText, show } from './dom.ts';

export interface TaskActions {
  select(task: WireTask): void;
  cancel(task: WireTask): void;
}

const PAGE_SIZE = 20;
const TITLE_CHARACTERS = 120;

/** The caller's tasks, whichever client sent them. */
export class TaskList {
  tasks: WireTask[] = [];
  pages = 1;
  #total = 0;
  #hasMore = false;
  readonly #titles = new Map<string, string>();

  async load(client: Client): Promise<void> {
    const tasks: WireTask[] = [];
    let pageToken = '';
    let total = 0;
    for (let page = 0; page === 0 || (page < this.pages && pageToken); page++) {
      // A history can hold megabytes of files, so it is read once for the title and never polled.
      const listed = await client.listTasks({ pageSize: PAGE_SIZE, historyLength: 0, pageToken });
      tasks.push(...listed.tasks);
      ({ nextPageToken: pageToken, totalSize: total } = listed);
    }
    const untitled = tasks.filter(({ id }) => !this.#titles.has(id));
    await Promise.all(
      untitled.map(async ({ id }) => this.#titles.set(id, titleOf(await client.getTask(id)))),
    );
    [this.tasks, this.#total, this.#hasMore] = [tasks, total, Boolean(pageToken)];
  }

  render(selectedId: string | undefined, actions: TaskActions): void {
    const blocks = this.tasks.map((task): Block => {
      const { id, status } = task;
      const title = this.#titles.get(id) ?? id;
      const make = (): HTMLElement =>
        h(
          'li',
          {},
          h(
            'button',
            {
              id: `task-${id}`,
              className: 'task',
              ariaCurrent: String(id === selectedId),
              onclick: () => actions.select(task),
            },
            h('bdi', 'title', title),
            h(
              'span',
              'row',
              badge(task),
              h('time', { className: 'quiet', dateTime: status.timestamp }, formatTime(status.timestamp)),
            ),
          ),
          cancelButton(task, actions, 'list', `Cancel ${title}`),
        );
      return [`${id} ${status.state} ${status.timestamp} ${id === selectedId}`, make];
    });
    show(byId('tasks'), blocks);
    setText(byId('task-count'), this.#total > 0 ? String(this.#total) : '');
    byId('no-tasks').hidden = this.tasks.length > 0;
    byId('more-tasks').hidden = !this.#hasMore;
  }
}

function titleOf({ id, history }: WireTask): string {
  const labels = history?.[0]?.parts.map(
    (part) => part.filename ?? part.text?.trim() ?? JSON.stringify(part.data),
  );
  return labels?.find(Boolean)?.slice(0, TITLE_CHARACTERS) ?? id;
}

export function formatTime(time: string | number): string {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString()
    : date.toLocaleDateString();
}

export function badge(task: WireTask): HTMLElement {
  return h('span', `badge ${stateOf(task)}`, stateOf(task));
}

export function cancelButton(
  task: WireTask,
  actions: TaskActions,
  place: string,
  ariaLabel = 'Cancel',
): Child {
  const properties = { id: `${place}-cancel-${task.id}`, className: 'plain danger', ariaLabel };
  return (isRunning(task) || isPaused(task)) && button('Cancel', () => actions.cancel(task), properties);
}
