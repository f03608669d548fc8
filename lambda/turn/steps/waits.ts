// `turn.sleep` and `turn.callback`. Each saves its time when the code first comes to it.
import type { Json } from '../../core/content.ts';
import type { Callback, CallbackOptions, SleepOptions } from '../../core/contracts/steps.ts';
import { misuse, type Wait } from '../../core/errors.ts';
import { type OptionNames, unknownOptionIn } from '../../core/known-options.ts';
import type { Scope } from './activity.ts';
import { CALLBACK_PATH, callbackKey, isOver, openCallback, outcomeOfCallback } from './callbacks.ts';
import type { DurableCall } from './durable-call.ts';
import { namedFailure } from './saved-outcome.ts';
import type { Slot } from './step-log.ts';

const SLEEP_OPTIONS: OptionNames<SleepOptions> = { seconds: true };
const CALLBACK_OPTIONS: OptionNames<CallbackOptions> = { timeoutSeconds: true };
/** Only while other work keeps the call running. */
const CALLBACK_POLL_MS = 2000;
/** Leaves the code time to handle the timeout of a callback that named none. */
const EXPIRY_MARGIN_MS = 60_000;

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
async function waitFor(call: DurableCall, wait: Wait, after: number, signal = call.signal): Promise<void> {
  const { activity, run } = call;
  const { scope } = activity;
  const longest = wait.callbacks.length > 0 ? CALLBACK_POLL_MS : Infinity;
  while (
    !(await isOver(run.host.store, wait, run.clock.now()).catch((error: unknown) => stopRun(call, error)))
  ) {
    call.throwIfStopped(scope);
    await activity.pend(wait, Math.min(longest, wait.until - run.clock.now()), signal, after);
    // Nobody waits for this any more.
    if (scope.ended) await new Promise(() => {});
  }
}

/** For a sub-agent or a remote task, whose wait makes its parent wait. */
export function waitAsPartOf(call: DurableCall, wait: Wait, signal: AbortSignal): Promise<void> {
  return call.guarded('An agent that waits', () =>
    waitFor(call, wait, Infinity, AbortSignal.any([call.signal, signal])),
  );
}

/** Users' code must not take a store's outage for the end of a wait. */
function stopRun({ run }: DurableCall, error: unknown): never {
  run.stop(error);
  throw error;
}

export function sleep(call: DurableCall, name: string, options: SleepOptions): Promise<void> {
  const { journal, activity } = call;
  const after = activity.waitsEnded;
  return call.journaled('sleep', name, (subject) => {
    checkDuration(subject, options, SLEEP_OPTIONS, true);
    return async (slot, scope) => {
      if (!call.log.read(slot)) await journal.start([slot], endAfter(call, subject, options.seconds));
      if (!journal.resultOf(slot)) {
        await waitFor(call, { until: journal.progressOf(slot) as number, callbacks: [] }, after);
        await journal.end(slot, {});
        call.run.noteAdvance();
      }
      await call.deliver(slot, scope);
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
        const secret = await openCallback(host, until).catch((error: unknown) => stopRun(call, error));
        await journal.start([slot], { secret, until, base } satisfies SavedCallback);
      }
      const saved = journal.progressOf(slot) as SavedCallback;
      const wait = (): Promise<Json> => {
        const after = call.activity.waitsEnded;
        return call.guarded('wait', (scope) => awaitPost(call, subject, saved, scope, after));
      };
      return { url: `${base ?? saved.base}${CALLBACK_PATH}${saved.secret}`, wait };
    };
  });
}

async function awaitPost(
  call: DurableCall,
  subject: string,
  { secret, until }: SavedCallback,
  scope: Scope,
  after: number,
): Promise<Json> {
  const { journal, run } = call;
  const key = callbackKey(secret);
  const slot: Slot = { key, kind: 'note' };
  if (!journal.resultOf(slot)) {
    await waitFor(call, { until, callbacks: [key] }, after);
    const { body } = await outcomeOfCallback(run.host, key).catch((error: unknown) => stopRun(call, error));
    const timeout = namedFailure('CallbackTimeout', `Nothing was posted to ${subject} in time.`);
    if (!journal.resultOf(slot)) await journal.end(slot, body === undefined ? timeout : { value: body });
    run.noteAdvance();
  }
  return (await call.deliver(slot, scope)) as Json;
}
