// `turn.sleep` and `turn.callback`. Each saves its time when the code first comes to it.
import type { Json } from '../../core/content.ts';
import type { Callback, CallbackOptions, SleepOptions, WaitOptions } from '../../core/contracts/steps.ts';
import { misuse, type Wait } from '../../core/errors.ts';
import { type OptionNames, unknownOptionIn } from '../../core/known-options.ts';
import { devHooks } from '../../telemetry/dev-hooks.ts';
import type { Scope } from './activity.ts';
import { CALLBACK_PATH, callbackKey, isOver, openCallback, outcomeOfCallback, postIn } from './callbacks.ts';
import type { DurableCall } from './durable-call.ts';
import { EXPIRY_MARGIN_MS } from './limits.ts';
import { namedFailure, savedFailure, type SavedOutcome } from './saved-outcome.ts';
import { journalKey, type Slot } from './step-log.ts';

const SLEEP_OPTIONS: OptionNames<SleepOptions> = { seconds: true, signal: true };
const CALLBACK_OPTIONS: OptionNames<CallbackOptions> = { timeoutSeconds: true };
/** Only while other work keeps the call running. */
const CALLBACK_POLL_MS = 2000;

type SavedCallback = { secret: string; until: number; base: string };

function checkDuration(subject: string, options: unknown, known: object, isNeeded: boolean): void {
  const [field = ''] = Object.keys(known);
  const seconds = (Object(options) as Record<string, unknown>)[field];
  const isLeftOut = !isNeeded && seconds === undefined && typeof options === 'object';
  const message =
    unknownOptionIn(subject, options, known) ??
    (isLeftOut || (typeof seconds === 'number' && seconds >= 0 && seconds < Infinity)
      ? undefined
      : `${subject} takes its duration as { ${field} }, a finite number from 0 up.`);
  if (message) throw misuse(new TypeError(message));
}

/** When a wait of this length ends. Throws if the task is gone by then. */
export function endAfter({ run: { clock, host } }: DurableCall, subject: string, seconds: number): number {
  const until = clock.now() + Math.ceil(seconds * 1000);
  if (until < host.expiresAt) return until;
  const left = Math.floor((host.expiresAt - clock.now()) / 1000);
  const message = `${subject} would wait past the task's expiry, which is in ${left} seconds. Wait less, or raise the server's retention.`;
  throw misuse(new RangeError(message));
}

/** Resolves once the wait is over. Where nothing else is left to do, it stops the call instead. */
async function waitFor(
  call: DurableCall,
  wait: Wait,
  given?: AbortSignal,
  quietMs?: () => number,
): Promise<void> {
  const { activity, run } = call;
  const { scope } = activity;
  const signal = given ? AbortSignal.any([call.signal, given]) : call.signal;
  const longest = wait.callbacks.length > 0 ? CALLBACK_POLL_MS : Infinity;
  while (!(await look(call, isOver(run.host.store, wait, run.clock.now())))) {
    call.throwIfStopped(scope);
    await activity.pend(wait, Math.min(longest, wait.until - run.clock.now()), signal, quietMs);
    if (scope.ended) await activity.abandon();
  }
}

/** For a sub-agent or a remote task, whose wait makes its parent wait. */
export function waitAsPartOf(call: DurableCall, wait: Wait, signal: AbortSignal): Promise<void> {
  return call.guarded('An agent that waits', () => waitFor(call, wait, signal));
}

/** A call to a callback's store. Users' code must not take its outage for the end of a wait. */
export function look<Result>({ run, timeOrder }: DurableCall, work: Promise<Result>): Promise<Result> {
  return timeOrder.awaiting(work).catch((error: unknown) => {
    run.stop(error);
    throw error;
  });
}

export function sleep(call: DurableCall, name: string, options: SleepOptions): Promise<void> {
  const { journal } = call;
  return call.journaled('sleep', name, (subject) => {
    checkDuration(subject, options, SLEEP_OPTIONS, true);
    const quietMs = call.activity.scope.watchRace();
    return async (slot, scope) => {
      if (!call.log.read(slot)) await journal.start([slot], endAfter(call, subject, options.seconds));
      const until = journal.progressOf(slot) as number;
      const { signal } = options;
      const skip = devHooks()?.skipKeyOf(journalKey(call.run, call.call.id), slot.key);
      await outcomeOf(call, {
        slot,
        scope,
        wait: { until, callbacks: skip ? [skip] : [] },
        signal,
        quietMs,
        async read() {
          // A skipped sleep was over from then on, which decides a race.
          const [, skipped] = skip ? await look(call, call.run.host.store.read(skip)) : [];
          return [{}, (skipped && postIn(skipped).at) || until];
        },
      });
    };
  });
}

export function callback(call: DurableCall, name: string, options: CallbackOptions = {}): Promise<Callback> {
  const { journal, run } = call;
  const { host } = run;
  return call.journaled('callback', name, (subject) => {
    checkDuration(subject, options, CALLBACK_OPTIONS, false);
    return async (slot) => {
      const base = await host.ownUrl();
      if (!call.log.read(slot)) {
        if (!base) {
          const message = `${subject} needs the server's publicUrl. Otherwise a caller's Host header would choose where the secret is sent.`;
          throw misuse(new Error(message));
        }
        const { timeoutSeconds } = options;
        const until =
          timeoutSeconds === undefined
            ? host.expiresAt - EXPIRY_MARGIN_MS
            : endAfter(call, subject, timeoutSeconds);
        const secret = await look(call, openCallback(host, until));
        await journal.start([slot], { secret, until, base } satisfies SavedCallback);
      }
      const saved = journal.progressOf(slot) as SavedCallback;
      const key = callbackKey(saved.secret);
      const wait = (given?: WaitOptions): Promise<Json> =>
        call.guarded('wait', (scope) =>
          outcomeOf(call, {
            slot: { key: call.nextKey('wait', key), kind: 'outcome', parent: scope.key },
            scope,
            wait: { until: saved.until, callbacks: [key] },
            signal: given?.signal,
            quietMs: scope.watchRace(),
            begunBy: slot.key,
            read: () => readPost(call, subject, key, saved.until),
          }),
        ) as Promise<Json>;
      return { url: `${base ?? saved.base}${CALLBACK_PATH}${saved.secret}`, wait };
    };
  });
}

interface Waiter {
  slot: Slot;
  scope: Scope;
  wait: Wait;
  signal: AbortSignal | undefined;
  quietMs: () => number;
  begunBy?: string;
  /** For a wait that is over: its outcome, and since when. */
  read: () => Promise<[SavedOutcome, number]>;
}

/** An abort is an outcome too. Otherwise the loser of a race would end in a later run, and might win that. */
export async function outcomeOf(
  call: DurableCall,
  { slot, scope, wait, signal, quietMs, begunBy, read }: Waiter,
): Promise<Json | undefined> {
  const { journal } = call;
  if (!journal.resultOf(slot)) {
    try {
      await waitFor(call, wait, signal, quietMs);
    } catch (error) {
      if (!signal?.aborted || call.signal.aborted || scope.halted) throw error;
      await journal.end(slot, { ...savedFailure(error), aborted: true });
    }
    if (!journal.resultOf(slot)) await call.endWait(slot, ...(await read()));
  }
  await call.awaitAbort(journal.resultOf(slot)!, signal);
  return call.deliver(slot, scope, { begunBy });
}

async function readPost(
  call: DurableCall,
  subject: string,
  key: string,
  until: number,
): Promise<[SavedOutcome, number]> {
  const { body, at = until } = await look(call, outcomeOfCallback(call.run.host, key));
  const timeout = namedFailure('CallbackTimeout', `Nothing was posted to ${subject} in time.`);
  return [body === undefined ? timeout : { value: body }, at];
}
