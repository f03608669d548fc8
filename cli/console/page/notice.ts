import { explain } from './client.ts';
import { byId, setText } from './dom.ts';

export function notify(problem: string): void {
  setText(byId('notice'), problem);
}

/** Clears the notice if it says one of these, which no longer hold. */
export function withdraw(...problems: string[]): void {
  if (problems.includes(byId('notice').textContent)) notify('');
}

/** Does what the user asked for, and says why if it fails. */
export function act(work: () => Promise<unknown>): Promise<void> {
  notify('');
  return work().then(
    () => {},
    (error: unknown) => notify(explain(error)),
  );
}
