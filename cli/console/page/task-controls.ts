import type { WireTask } from '../../../lambda/core/wire.ts';
import { hasEnded, stateOf } from './conversation.ts';
import { button, type Child, h } from './dom.ts';

export interface TaskActions {
  select(task: WireTask): void;
  cancel(task: WireTask): void;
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
  return !hasEnded(task) && button('Cancel', () => actions.cancel(task), properties);
}
