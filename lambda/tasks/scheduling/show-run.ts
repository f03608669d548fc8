// Lists, webhooks and listeners learn that a turn runs. Of one that ends at once, they need only learn how it ended.
import { trySaveSummary } from '../log/summaries.ts';
import type { TaskView } from '../log/task-view.ts';
import type { LocalRun } from './local-runs.ts';
import type { TaskEngine } from './task-engine.ts';
import type { TurnWriter } from './turn-writer.ts';

const QUIET_MS = 1000;

/** An erasure, an MCP client's cancel and a reloaded AG-UI page each find a running task by its summary. */
export function mayStartQuietly({ operated, options }: TaskEngine): boolean {
  return !operated && !options.endpoints?.length;
}

export function showRun(engine: TaskEngine, writer: TurnWriter, view: TaskView): void {
  writer.announce();
  engine.background(trySaveSummary(engine, view));
}

/** Returns a function that calls it off. */
export function showRunLater(
  engine: TaskEngine,
  writer: TurnWriter,
  local: LocalRun,
  view: TaskView,
): () => void {
  local.unlisted = view;
  const show = async (): Promise<void> => {
    await writer.fence();
    if (local.ended) return;
    local.unlisted = undefined;
    showRun(engine, writer, view);
  };
  // A fence that fails has stopped the run, which reports it.
  return engine.clock.after(QUIET_MS, () => void show().catch(() => {}));
}

/** So that a list misses no task that this process has told its caller of. */
export async function listQuietRuns(engine: TaskEngine, owner: string): Promise<void> {
  const views = [...engine.localRuns.values()].flatMap(({ unlisted }) => unlisted ?? []);
  await Promise.all(
    views.filter(({ header }) => header.owner === owner).map((view) => trySaveSummary(engine, view)),
  );
}
