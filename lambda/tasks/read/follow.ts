import { onAbort, sleep } from '../../core/clock.ts';
import { placeOf } from '../scheduling/context-locks.ts';
import type { Core } from '../scheduling/task-engine.ts';
import type { Entry } from '../log/entries.ts';
import { MAX_PAUSED_STREAM_MS } from '../limits.ts';
import type { Call } from '../operations.ts';
import type { TaskView } from '../log/task-view.ts';
import { responseMs } from '../scheduling/time-left.ts';
import { wakeIfStalled } from '../scheduling/handle-wake-up.ts';

const FAST_POLL_MS = 100;
const SLOW_POLL_MS = 2000;

/** Waits between two looks at the log, unless this process writes to it first. */
async function rest(core: Core, view: TaskView, ms: number, signal: AbortSignal): Promise<void> {
  const over = new AbortController();
  const cleanUps = [core.log.onAppend(view.key, () => over.abort()), onAbort(signal, () => over.abort())];
  await sleep(core.clock, ms, over.signal);
  for (const cleanUp of cleanUps) cleanUp();
}

async function* entriesAfter(core: Core, view: TaskView, signal: AbortSignal): AsyncGenerator<Entry> {
  const { clock } = core;
  let local = core.localRuns.get(view.key);
  let lastNewsAt = clock.now();
  let lastNudgeAt = -Infinity;
  let place: number | undefined;
  for (;;) {
    const next = view.position + 1;
    if (!local?.covers(next)) {
      if (local?.outage) throw local.outage;
      local = core.localRuns.get(view.key);
    }
    const entry = local?.entryAt(next);
    if (entry) {
      yield entry;
    } else if (signal.aborted) {
      return;
    } else if (local?.covers(next)) {
      await local.changed(signal);
      lastNewsAt = clock.now();
    } else {
      const entries = await core.log.entriesFrom(view.key, next);
      // One at a time, since each may be large.
      for (const stored of entries) if (!signal.aborted) yield await stored.whole();
      if (entries.length > 0) [lastNewsAt, place] = [clock.now(), undefined];
      else if (clock.now() - lastNudgeAt > core.leaseMs) {
        lastNudgeAt = clock.now();
        await wakeIfStalled(core, view);
      }
      if (view.state === 'submitted')
        place ??= placeOf(await core.locks.read(view.header.contextKey), { task: view.key, turn: view.turn });
      // The longer the task has been quiet, the longer the wait. Far back in a line, as few looks as near its front.
      const scale = Math.max(1, place ?? 1);
      const ms = Math.min(
        SLOW_POLL_MS * scale,
        Math.max(FAST_POLL_MS * scale, (clock.now() - lastNewsAt) / 10),
      );
      if (!core.localRuns.get(view.key)?.covers(view.position + 1)) await rest(core, view, ms, signal);
    }
  }
}

/** Applies and yields each later entry, until `isDone`, the stream's time limit, a disconnect or a shutdown. */
export async function* follow(
  core: Core,
  view: TaskView,
  call: Call,
  isDone: () => boolean,
): AsyncGenerator<Entry> {
  if (isDone()) return;
  const { clock } = core;
  const stop = new AbortController();
  const end = (): void => stop.abort();
  // An answer may be days away, and Lambda does not tell us if the reader has left meanwhile.
  const endIfPaused = (): (() => void) | undefined =>
    view.paused ? clock.after(MAX_PAUSED_STREAM_MS, end) : undefined;
  let cancelPauseLimit = endIfPaused();
  const cleanUps = [
    clock.after(Math.min(core.streamMs, responseMs((call.deadline ?? Infinity) - clock.now())), end),
    onAbort(call.signal, end),
    onAbort(core.closed, end),
    () => cancelPauseLimit?.(),
  ];
  try {
    for await (const entry of entriesAfter(core, view, stop.signal)) {
      view.apply(entry);
      cancelPauseLimit?.();
      cancelPauseLimit = endIfPaused();
      yield entry;
      if (isDone()) return;
    }
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}
