// One worker's share of an erasure, which passes over the summaries of its scope until a sweep finds nothing new.
//
// A pass cancels, and then deletes. It keeps each summary, hidden, as the list of what a stale runner could write back.
// The sweep is a pass that begins once all such runners have ended. It deletes everything again, and then the summaries.
import { DAY_MS, sleep } from '../../core/clock.ts';
import { fromStore } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { type Erasure, ERASURE_FORMAT, erasureKey } from '../callers/erasures.ts';
import type { Scope } from '../callers/work-in-progress.ts';
import { allSummaries, findableUntil } from '../log/summaries.ts';
import { writeVersioned } from '../log/versioned.ts';
import type { Invocation } from '../operations.ts';
import type { TaskSummary } from '../ports.ts';
import type { TaskEngine } from '../scheduling/task-engine.ts';
import { inBatches } from './batches.ts';
import { deleteRecord, eraseCaller, eraseContext, eraseTask } from './erase-data.ts';
import { hurryCancels, runnerGone, stopTasks } from './stop-tasks.ts';

/** The position of a hidden summary. No writer can replace that. */
const ERASED = 2 ** 31 - 1;
/** How long a sole instance waits for its own work, before it looks for tasks that it has missed. */
const OWN_WORK_MS = 2000;
/** For how long it waits for another agent to hear of a cancel, which needs the session that it would delete. */
const UNHEARD_CANCEL_MS = 15 * 60_000;
const HOLD_LEASES = 2;
const LEAVE_RESERVE_MS = 60_000;
const REPORTED_FOR_MS = 30 * DAY_MS;

class TakenOver extends Error {}

export function saveErasure(
  engine: TaskEngine,
  scope: Scope,
  erasure: Erasure,
): Promise<Erasure | undefined> {
  const deleteAfter = engine.clock.now() + REPORTED_FOR_MS;
  return writeVersioned(engine, ERASURE_FORMAT, erasureKey(scope), erasure, deleteAfter);
}

/** A worker that lost its hold may only be frozen, with a deletion still to send. So the sweep waits for its end too. */
function outlastingHolder({ clock, leaseMs, operated }: TaskEngine, erasure: Erasure): Erasure {
  const { pass, notBefore, sweepAt = 0 } = erasure;
  const waitMs = operated?.waitMs;
  if (!pass || notBefore === 0 || waitMs === undefined) return erasure;
  const endedAt = notBefore - HOLD_LEASES * leaseMs + waitMs;
  if (endedAt <= clock.now()) return erasure;
  return { ...erasure, sweepAt: Math.max(sweepAt, endedAt), pass: { ...pass, isSweep: false } };
}

export class ErasureRun {
  readonly #engine: TaskEngine;
  readonly #scope: Scope;
  readonly #leaveAt: number;
  #erasure: Erasure;
  #saving: Promise<void> = Promise.resolve();

  constructor(engine: TaskEngine, scope: Scope, erasure: Erasure, { deadline = Infinity }: Invocation) {
    this.#engine = engine;
    this.#scope = scope;
    this.#erasure = outlastingHolder(engine, erasure);
    this.#leaveAt = deadline - Math.min(LEAVE_RESERVE_MS, (deadline - engine.clock.now()) / 2);
  }

  /** Goes on until the erasure is complete, has to wait, or needs a fresh invocation. */
  async run(): Promise<void> {
    try {
      while (await this.#pass()) if (!(await this.#afterPass())) return;
      await this.#save({ notBefore: 0 });
    } catch (error) {
      if (error instanceof TakenOver) return;
      await this.#save({ notBefore: 0 }).catch(() => {});
      throw error;
    }
  }

  /** Every save extends this worker's hold, unless it says otherwise. Once one fails, all later ones do. */
  #save(changes: Partial<Erasure>): Promise<void> {
    const { clock, leaseMs } = this.#engine;
    return (this.#saving = this.#saving.then(async () => {
      const next = { ...this.#erasure, notBefore: clock.now() + HOLD_LEASES * leaseMs, ...changes };
      const saved = await saveErasure(this.#engine, this.#scope, next);
      if (!saved) throw new TakenOver();
      this.#erasure = saved;
    }));
  }

  /** Before each deletion. A worker that was thought lost must not delete what the caller has stored since. */
  async #keepHold(): Promise<void> {
    const { clock, leaseMs } = this.#engine;
    await this.#saving;
    if (this.#erasure.notBefore - clock.now() < leaseMs) await this.#save({});
  }

  get #mustLeave(): boolean {
    return this.#engine.closing.aborted || this.#engine.clock.now() > this.#leaveAt;
  }

  /** Resolves to false if it has to leave the rest to another invocation. */
  async #pass(): Promise<boolean> {
    const engine = this.#engine;
    const { sweepAt = Infinity, hasNews, pass: begun } = this.#erasure;
    let pass = begun ?? { stage: 'cancel', isSweep: !hasNews && sweepAt <= engine.clock.now() };
    await this.#save({ pass });
    for (;;) {
      for await (const page of allSummaries(engine, this.#scope, pass.after)) {
        const news = await this.#newsIn(page);
        if (news.length > 0 && !this.#erasure.hasNews) {
          pass = { ...pass, isSweep: false };
          await this.#save({ hasNews: true, pass });
        }
        await this.#keepHold();
        const isDeleting = pass.stage === 'delete';
        const isOlderUnheard = !isDeleting && (await hurryCancels(engine, news));
        await this.#keepHold();
        const isUnheard = (await stopTasks(engine, news, this.#leaveAt)) || isOlderUnheard;
        if (isUnheard && !isDeleting && engine.clock.now() < this.#erasure.requestedAt + UNHEARD_CANCEL_MS)
          pass = { ...pass, isHeldUp: true };
        else if (isUnheard)
          log.error('An erasure gave up passing a cancel on, so work at another agent may go on');
        if (isDeleting) await this.#erase(pass.isSweep ? page : news, pass.isSweep);
        const { updatedAt, task } = page.at(-1)!;
        pass = { ...pass, after: { updatedAt, task } };
        const deleted = isDeleting ? page.filter(({ position }) => position !== ERASED).length : 0;
        await this.#save({ pass, tasks: this.#erasure.tasks + deleted });
        if (this.#mustLeave) return false;
      }
      if (pass.isHeldUp) return true;
      if (pass.stage === 'delete') break;
      pass = { stage: 'delete', isSweep: pass.isSweep };
    }
    const { owner, context } = this.#scope;
    await this.#keepHold();
    // No task may point to the context any more.
    await (context ? eraseContext(engine, context, []) : eraseCaller(engine, owner));
    return true;
  }

  /** A message that was admitted before the mark may be logged after its task was deleted, and so begin it again. */
  async #newsIn(page: TaskSummary[]): Promise<TaskSummary[]> {
    const news: TaskSummary[] = [];
    await inBatches(page, async (summary) => {
      if (summary.position !== ERASED) news.push(summary);
      else if ((await this.#engine.log.entriesAt(summary.task, [0])).length > 0)
        news.push({ ...summary, state: 'TASK_STATE_SUBMITTED' });
    });
    return news;
  }

  async #erase(summaries: TaskSummary[], isSweep: boolean): Promise<void> {
    const engine = this.#engine;
    await inBatches([...Map.groupBy(summaries, ({ context }) => context)], async ([context, tasks]) => {
      if (!isSweep) await runnerGone(engine, context, this.#leaveAt);
      await this.#keepHold();
      await eraseContext(engine, context, isSweep ? [] : tasks.map(({ task }) => task));
    });
    await inBatches(summaries, async (summary) => {
      await this.#keepHold();
      await eraseTask(engine, summary.task, isSweep);
      if (isSweep) return deleteRecord(engine, 'summary', summary.task);
      const hidden = { ...summary, position: ERASED, expiresAt: 1 };
      const deleteAfter = findableUntil(engine.clock.now() + engine.retentionMs);
      return fromStore('hide a task', () => engine.backend.tasks.putSummary(hidden, deleteAfter));
    });
  }

  /** Resolves to whether the next pass follows at once. */
  async #afterPass(): Promise<boolean> {
    const { backend, clock, leaseMs, operated } = this.#engine;
    const { pass, hasNews, sweepAt: planned = 0, tasks } = this.#erasure;
    const over = { pass: undefined, hasNews: undefined };
    if (pass?.isHeldUp) {
      await this.#save({ pass: undefined, notBefore: clock.now() + leaseMs / 2 });
      return false;
    }
    if (pass?.isSweep) {
      await fromStore('purge what was deleted', async () => backend.tasks.purgeDeleted?.());
      await this.#save({ ...over, sweepAt: undefined, completedAt: clock.now() });
      log.info('An erasure is complete', { ...this.#scope, tasks });
      return false;
    }
    const { waitMs } = operated!;
    if (waitMs === undefined) {
      const hasEnded = await this.#ownWorkEnds();
      await this.#save({ ...over, sweepAt: hasEnded ? clock.now() : undefined });
      return hasEnded || !this.#mustLeave;
    }
    const sweepAt = hasNews ? clock.now() + waitMs : planned;
    // A task that was accepted just before the mark has a summary by then, and should not run on until the sweep.
    const notBefore = hasNews ? Math.min(sweepAt, clock.now() + 1.5 * leaseMs) : sweepAt;
    await this.#save({ ...over, sweepAt, notBefore });
    return false;
  }

  async #ownWorkEnds(): Promise<boolean> {
    const { clock, operated } = this.#engine;
    const ended = new AbortController();
    void operated!.work.ended(this.#scope).then(() => ended.abort());
    await sleep(clock, OWN_WORK_MS, ended.signal);
    return ended.signal.aborted;
  }
}
