export type SettledState =
  | 'completed'
  | 'failed'
  | 'canceled'
  | 'rejected'
  | 'input-required'
  | 'auth-required';

export type TaskState = 'submitted' | 'working' | SettledState;

export function wireState(state: TaskState): string {
  return `TASK_STATE_${state.toUpperCase().replace('-', '_')}`;
}
