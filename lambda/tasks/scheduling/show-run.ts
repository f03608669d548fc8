// Lists, webhooks and listeners learn that a turn runs. Of one that ends at once, they need only learn how it ended.
import { trySaveSummary } from '../log/summaries.ts';
import type { TaskView } from '../log/task-view.ts';
import type { LocalRun } from './local-runs.ts';
import type { TaskEngine } from './task-engine.ts';
import type { TurnWriter } from './turn-writer.ts';

const QUIET_MS = 1000;

/** For a turn whose message this request has logged. */
export function mayStartQuietly({ operated, options, clock }: TaskEngine, { request }: TaskView): boolean {
  // An erasure, an MCP cancel, a reloaded AG-UI page and a client that must not send twice all look in the list.
  const mustBeListed = operated || options.endpoints?.length || options.deduplicateMessages === false;
  // After a pause, another instance may have run the turn, and only WORKING would show that.
  return !mustBeListed && clock.now() - request.at < QUIET_MS;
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
