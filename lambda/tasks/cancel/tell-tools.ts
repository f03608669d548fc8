import { type AgentAccess, openTurn } from '../open-turn.ts';

/** Runs the `onCancel` of each call that a canceled task left running or paused. */
export async function tellToolsOfCancel(access: AgentAccess, task: string): Promise<void> {
  const view = await access.reader.load(task);
  if (!view) return;
  const opened = await openTurn(access, view);
  await opened.passCancelOn().finally(() => opened.release());
}
