// A running turn's output enters the log, in order and at a bounded rate.
import { sleep } from '../../core/clock.ts';
import { type Artifact, checkArtifactFields, decodePart, encodePart, type Part } from '../../core/content.ts';
import { StoreUnavailable, TurnStopped, type Wait } from '../../core/errors.ts';
import { devHooks } from '../../telemetry/dev-hooks.ts';
import { record } from '../../telemetry/metrics.ts';
import type { Observe } from '../../telemetry/observations.ts';
import type { Outcome } from '../../turn/session/session-data.ts';
import type { ArtifactChunk, TurnChannel } from '../../turn/turn-run.ts';
import { MAX_TASK_BYTES, MAX_TASK_RECORDS } from '../limits.ts';
import type { Change, Entry, Spending } from '../log/entries.ts';
import { storedContent } from '../log/observed.ts';
import { storePart } from '../log/stored-parts.ts';
import type { TaskView } from '../log/task-view.ts';
import { announce } from '../push/push-delivery.ts';
import type { LocalRun } from './local-runs.ts';
import type { TaskEngine } from './task-engine.ts';
import type { TimeLeft } from './time-left.ts';

const TEXT_INTERVAL_MS = 200;
const CANCEL_CHECK_MS = 1000;
// Updates are paced after a first burst, which leaves a cancel room to get its own entry in.
const UPDATE_BURST = 20;
const UPDATE_INTERVAL_MS = 50;
/** Progress that nobody awaits can pile up faster than that, and would hold back the answer. */
const MAX_PROGRESS_BACKLOG = 100;

/** Beyond this, a run's observations keep no inputs or results. */
const MAX_OBSERVED_BYTES = 16 * 1024 * 1024;

export class TurnWriter implements TurnChannel {
  readonly timeIsShort: TimeLeft['timeIsShort'];
  readonly fitsBetterLater: TimeLeft['fitsBetterLater'];
  readonly assertOwner: () => void;
  readonly isRerun: boolean;
  readonly #engine: TaskEngine;
  readonly #view: TaskView;
  readonly #local: LocalRun;
  readonly #stop: AbortController;
  #line: Promise<unknown> = Promise.resolve();
  #pending: { text: string; replace: boolean } | undefined;
  #lastTextAt = -Infinity;
  #lastAppendAt = 0;
  #updates = 0;
  #progressCalls = 0;
  #observedBytes = 0;
  #unannounced = false;
  #isRewriting = false;
  /** WORKING has been put off, and is not yet in the log. */
  #owesWorking = false;
  #cancelFlush: (() => void) | undefined;
  #cancelCheck = (): void => {};
  #closed = false;

  constructor(
    engine: TaskEngine,
    view: TaskView,
    local: LocalRun,
    stop: AbortController,
    { timeIsShort, fitsBetterLater, assertOwner }: TimeLeft & { assertOwner: () => void },
  ) {
    this.#engine = engine;
    this.#view = view;
    this.#local = local;
    this.#stop = stop;
    this.isRerun = view.state !== 'submitted';
    this.assertOwner = assertOwner;
    this.timeIsShort = timeIsShort;
    this.fitsBetterLater = fitsBetterLater;
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Appends WORKING, which makes every other runner of this turn collide. */
  async start(savedAnswer: string): Promise<void> {
    const answer = (this.#view.answer ?? '') === savedAnswer ? undefined : savedAnswer;
    if (this.#view.wait) {
      const showsWorking = this.#view.awaitsApproval || undefined;
      await this.#inLine(() => this.#append({ type: 'woken', showsWorking }));
      this.#unannounced = Boolean(showsWorking);
      // The code writes its text again, and the caller should get only what is new.
      this.#isRewriting = answer !== undefined;
      if (this.#isRewriting) this.#pending = { text: savedAnswer, replace: true };
    } else {
      await this.#inLine(() => this.#append({ type: 'working', answer }));
      this.#unannounced = true;
    }
    this.#scheduleCheck();
  }

  /** Instead of `start`, for a turn that begins with a model call. WORKING then carries the first text, if it can. */
  startLater(): void {
    this.#owesWorking = true;
    this.#scheduleCheck();
  }

  fence(): Promise<void> | undefined {
    if (!this.#owesWorking) return undefined;
    return this.#inLine(async () => {
      await this.#flush();
      if (this.#owesWorking) await this.#appendWorking();
    });
  }

  /** Hurries the delivery of what webhooks and listeners have not been told. */
  announce(): void {
    if (!this.#unannounced) return;
    this.#unannounced = false;
    this.#engine.background(announce(this.#engine, this.#view.key));
  }

  text(text: string): void {
    if (!text) return;
    this.#pending = { text: (this.#pending?.text ?? '') + text, replace: this.#pending?.replace ?? false };
    this.#scheduleFlush();
  }

  replaceText(text: string): void {
    this.#pending = { text, replace: true };
    this.#scheduleFlush();
  }

  progress(parts: Part[]): Promise<void> {
    const number = ++this.#progressCalls;
    return this.#inLine(async () => {
      if (this.#progressCalls - number >= MAX_PROGRESS_BACKLOG) return;
      await this.#update({ type: 'progress', parts: parts.map(encodePart) });
    });
  }

  artifact(artifact: Artifact, { append, lastChunk, once }: ArtifactChunk): Promise<void> {
    return this.#inLine(async () => {
      const view = this.#view;
      if (append && once && view.kept.some((kept) => kept.once === once)) return;
      checkArtifactFields(artifact);
      const parts = await Promise.all(
        artifact.parts.map((part) => storePart(this.#engine.backend.files, view.key, part)),
      );
      if (
        view.kept.length >= MAX_TASK_RECORDS ||
        view.bytes + JSON.stringify(parts).length > MAX_TASK_BYTES
      ) {
        throw new RangeError(
          `A task holds at most ${MAX_TASK_RECORDS} records and ${MAX_TASK_BYTES} bytes, large files apart.`,
        );
      }
      await this.#update({
        type: 'artifact',
        artifact: { ...artifact, parts },
        append: append && view.artifacts.has(artifact.artifactId),
        lastChunk,
        once: append ? once : undefined,
      });
    });
  }

  /** Undefined for an agent with no events, no operators and no endpoint that shows tool calls, except under `dev`. */
  get observe(): Observe | undefined {
    const { listeners, operated, options } = this.#engine;
    const shows = options.endpoints?.find(({ showsCallsOf }) => showsCallsOf)?.showsCallsOf;
    const dev = devHooks();
    if (!operated && listeners.length === 0 && !shows && !dev) return undefined;
    return async (observation, given) => {
      dev?.observe(observation, given);
      const isEvent = observation.kind !== 'model-call' && observation.kind !== 'error';
      const isShown = 'callId' in observation && shows?.(observation.tool);
      if (!operated && !isShown && !(isEvent && listeners.length > 0)) return;
      const logging = this.#inLine(async () => {
        if (isShown) await this.#flush();
        const kept = operated ? given : isShown && { ...given, error: undefined };
        const content =
          kept && (this.#observedBytes < MAX_OBSERVED_BYTES || kept.error) ? storedContent(kept) : undefined;
        const { answer = '' } = this.#view;
        const place = isShown && { shownAt: answer.length, shownAfter: answer.slice(-16) };
        this.#observedBytes += (
          await this.#append({ type: 'observed', observation, content, ...place })
        ).bytes;
        this.#unannounced ||= isEvent && listeners.length > 0;
      });
      await (isEvent ? logging : logging.catch(() => {}));
    };
  }

  /** Appends the final status, which carries any text still pending. The caller publishes it, after leaving. */
  async finish(outcome: Outcome): Promise<Entry> {
    const { files } = this.#engine.backend;
    this.#pending = undefined;
    const answer = await Promise.all(
      outcome.answer.map((part) => storePart(files, this.#view.key, decodePart(part))),
    );
    return this.#inLine(() => this.#append(this.#view.settlement({ ...outcome, answer })));
  }

  /** As `finish`, for a turn that must not run. */
  cancel(): Promise<Entry> {
    return this.#inLine(() => this.#append(this.#view.settlement({ state: 'canceled' })));
  }

  /** A failed look changes nothing, so it need not stop the turn. */
  lookForCancel(): Promise<void> {
    return this.#inLine(() => this.#stopIfOvertaken().catch(() => {})).catch(() => {});
  }

  /** Logs that the turn has stopped to wait, after any text still pending. The caller publishes a pause, after leaving. */
  wait({ until, callbacks, approvals }: Wait, spent: Spending): Promise<Entry> {
    return this.#inLine(async () => {
      await this.#flush();
      const entry = await this.#append({
        type: 'waiting',
        until,
        callbacks,
        approvals,
        ...this.#view.spentWith(spent),
      });
      this.#closed = true;
      if (!approvals) this.announce();
      return entry;
    });
  }

  /** Resolves once nothing more can be written. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelFlush?.();
    this.#cancelCheck();
    await this.#line;
  }

  #inLine<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#line.then(() => {
      this.signal.throwIfAborted();
      if (this.#closed || this.#view.settled) throw new TurnStopped('interrupted', 'This turn has ended.');
      return work();
    });
    // A write that may or may not have happened leaves our position unknown.
    this.#line = result.catch(
      (error: unknown) => error instanceof StoreUnavailable && this.#stop.abort(error),
    );
    return result;
  }

  async #update(change: Change): Promise<void> {
    const { clock } = this.#engine;
    if (++this.#updates > UPDATE_BURST)
      await sleep(clock, this.#lastAppendAt + UPDATE_INTERVAL_MS - clock.now(), this.signal);
    await this.#append(change);
    this.#unannounced = true;
  }

  async #appendWorking(answer?: string): Promise<void> {
    this.assertOwner();
    await this.#append({ type: 'working', answer });
    this.#owesWorking = false;
    this.#unannounced = true;
  }

  async #append(change: Change): Promise<Entry> {
    if (this.#owesWorking && change.type !== 'working') await this.#appendWorking();
    const entry = await this.#engine.log.append(this.#view, change);
    if (!entry) {
      await this.#stopIfOvertaken();
      throw this.signal.aborted
        ? this.signal.reason
        : new StoreUnavailable('The task log refused an entry but shows no other.');
    }
    this.#lastAppendAt = this.#engine.clock.now();
    if (!this.#view.settled && !this.#view.awaitsApproval) this.#local.publish(entry);
    return entry;
  }

  async #stopIfOvertaken(): Promise<void> {
    const entries = await this.#engine.log.catchUp(this.#view);
    for (const entry of entries) this.#local.publish(entry);
    if (entries.length > 0)
      this.#stop.abort(new TurnStopped(this.#view.state === 'canceled' ? 'canceled' : 'interrupted'));
  }

  #scheduleFlush(): void {
    if (this.#cancelFlush || this.#closed) return;
    const { clock } = this.#engine;
    const flush = (): void => void this.#inLine(() => this.#flush()).catch(() => {});
    const wait = this.#lastTextAt + TEXT_INTERVAL_MS - clock.now();
    this.#cancelFlush = wait > 0 ? clock.after(wait, flush) : () => {};
    if (wait <= 0) flush();
  }

  async #flush(): Promise<void> {
    const { clock } = this.#engine;
    let pending = this.#pending;
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    if (!pending) return;
    if (this.#isRewriting) {
      const { answer = '' } = this.#view;
      if (answer.startsWith(pending.text)) return void (this.#lastTextAt = clock.now());
      if (pending.text.startsWith(answer))
        pending = { text: pending.text.slice(answer.length), replace: false };
      this.#isRewriting = false;
    }
    // Half of a surrogate pair is not valid text for clients in other languages.
    const half = /[\ud800-\udbff]$/.exec(pending.text.slice(-1))?.[0];
    const text = half ? pending.text.slice(0, -1) : pending.text;
    this.#pending = half ? { text: half, replace: false } : undefined;
    const isFirst = this.#view.answer === undefined;
    if (!text && (isFirst || !pending.replace)) return;
    this.#lastTextAt = clock.now();
    if (this.#owesWorking) await this.#appendWorking(text);
    else await this.#append({ type: 'text', text, ...((isFirst || pending.replace) && { replace: true }) });
    if (isFirst) record('TimeToFirstToken', clock.now() - this.#view.request.at);
  }

  /** A turn that writes learns of a cancel by colliding. A quiet one has to look. */
  #scheduleCheck(): void {
    const { clock } = this.#engine;
    if (this.#closed || this.signal.aborted) return;
    const quietSince = this.#lastAppendAt;
    this.#cancelCheck = clock.after(CANCEL_CHECK_MS, () => {
      // Once for all of the second's updates, since each wake-up is a worker's invocation.
      this.announce();
      const stillWriting =
        quietSince !== this.#lastAppendAt && clock.now() - this.#lastAppendAt < CANCEL_CHECK_MS / 2;
      void (stillWriting ? Promise.resolve() : this.lookForCancel()).then(() => this.#scheduleCheck());
    });
  }
}
