import type { WireTask } from '../../../../lambda/core/wire.ts';
import { type Block, byId, h, setText, show } from '../dom.ts';
import { formatTime } from '../format.ts';
import { badge, cancelButton, type TaskActions } from '../task-controls.ts';
import type { TaskIndex } from '../task-index.ts';

export function renderTaskList(index: TaskIndex, selectedId: string | undefined, actions: TaskActions): void {
  const blocks = index.tasks.map((task): Block => {
    const { title = task.id, askedAt = task.status.timestamp } = index.labels.get(task.id) ?? {};
    const isSelected = task.id === selectedId;
    return [
      `${task.id} ${task.status.state} ${isSelected}`,
      () => item(task, title, askedAt, isSelected, actions),
    ];
  });
  show(byId('tasks'), blocks);
  setText(byId('task-count'), index.total > 0 ? String(index.total) : '');
  byId('no-tasks').hidden = index.tasks.length > 0;
  byId('more-tasks').hidden = !index.hasMore;
}

function item(
  task: WireTask,
  title: string,
  askedAt: number | string,
  isSelected: boolean,
  actions: TaskActions,
): HTMLElement {
  const time = h(
    'time',
    { className: 'quiet', dateTime: new Date(askedAt).toISOString() },
    formatTime(askedAt),
  );
  return h(
    'li',
    {},
    h(
      'button',
      {
        id: `task-${task.id}`,
        className: 'task',
        ariaCurrent: String(isSelected),
        onclick: () => actions.select(task),
      },
      h('bdi', 'title', title),
      h('span', 'row', badge(task), time),
    ),
    cancelButton(task, actions, 'list', `Cancel ${title}`),
  );
}
