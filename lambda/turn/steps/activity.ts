// What one call of users' code is doing. A wait stays pending while any other work runs, and the call is stopped only
// when nothing else is left. So parallel branches go as far as they can, and code that catches the stop starts no step.
import { AsyncLocalStorage } from 'node:async_hooks';
import { type Clock, onAbort } from '../../core/clock.ts';
import { firstOf, misuse, type TurnEnded, TurnWaits, type Wait } from '../../core/errors.ts';
import { mayGoUnhandled } from '../../core/promises.ts';
import { MAX_AWAITED_CALLBACKS } from './limits.ts';

/**
 * How long the call must look idle before it is stopped. A wait that another outcome has overtaken may have lost a
 * race, and the code may be busy with work that we cannot see. Beside a step it is more often in a `Promise.all`.
 */
const QUIET_MS = { fresh: 20, overtakenByStep: 1000, overtaken: 5000 };

/** The call itself, or one attempt at a step. Names are counted within it. */
export class Scope {
  ended = false;
  /** It must stop for the call's `halt`, and nothing more may start in it. */
  halted = false;
  /** It is a model call that has yet to write. */
  opensParagraph = false;
  /** The step's. Undefined for the call itself. */
  readonly key: string | undefined;
  /** This one and those around it, innermost first. */
  readonly chain: Scope[];
  /** Whether it and every step around it may run again. */
  readonly idempotent: boolean;
  /** How many outcomes its code has been given. */
  readonly given = { steps: 0, waits: 0 };
  readonly #counts = new Map<string, number>();

  constructor(key?: string, parent?: Scope, idempotent = true) {
    this.key = key;
    this.chain = [this, ...(parent?.chain ?? [])];
    this.idempotent = idempotent && (parent?.idempotent ?? true);
  }

  /** Call it as the code begins to wait. The result says how long to hold back from stopping for that wait. */
  watchRace(): () => number {
    const { steps, waits } = this.given;
    return () => {
      if (this.given.waits > waits) return QUIET_MS.overtaken;
      if (this.given.steps === steps) return QUIET_MS.fresh;
      // A step that is stopped in error would repeat its effect.
      return this.key ? QUIET_MS.overtaken : QUIET_MS.overtakenByStep;
    };
  }

  /** How often this name has come before. */
  count(name: string): number {
    const count = this.#counts.get(name) ?? 0;
    this.#counts.set(name, count + 1);
    return count;
  }
}

/** A piece of work. It is busy while it has no children, and otherwise taken to wait for them. */
interface Frame {
  owner: Activity;
  scope: Scope;
  parent: Frame | undefined;
  /** What was current when it began, which may belong to another agent's call. */
  outer: Frame | undefined;
  children: number;
  pending?: Pending;
}

interface Pending {
  on: Wait | TurnEnded;
  quietMs?: () => number;
}

const current = new AsyncLocalStorage<Frame>();

export class Activity {
  readonly root = new Scope();
  /** The first reason for which the call must stop. It holds even if the code catches it. */
  halt: Error | undefined;
  readonly #clock: Clock;
  readonly #hurries: boolean;
  readonly #stop = new AbortController();
  readonly #frames = new Set<Frame>();
  readonly #waiting = new Set<Frame>();
  #cancelCheck: (() => void) | undefined;
  /** Since when only waits are left. Other work starts it afresh, but a callback's polling must not. */
  #idleSince: number | undefined;

  constructor(clock: Clock, hurries = false) {
    this.#clock = clock;
    this.#hurries = hurries;
  }

  /** Aborts, with `halt`, once only waits were left. */
  get stopped(): AbortSignal {
    return this.#stop.signal;
  }

  /** Where the running code is. Work that has outlived its step belongs to what was around that. */
  get scope(): Scope {
    return this.#frame?.scope.chain.find(({ ended }) => !ended) ?? this.root;
  }

  /** Marks the call as busy while `work` runs, unless that itself waits. */
  async within<Result>(work: () => Promise<Result>, scope = this.scope): Promise<Result> {
    const frame = this.#open(scope);
    try {
      return await current.run(frame, work);
    } finally {
      this.#close(frame);
    }
  }

  /** Returns the reason, for throwing. */
  haltWith<Reason extends Error>(reason: Reason, scope = this.scope): Reason {
    this.halt ??= reason;
    for (const each of scope.chain) each.halted = true;
    return reason;
  }

  /** Resolves after `ms` if other work has kept the call running that long. Rejects when the call stops. */
  pend(on: Pending['on'], ms: number, signal: AbortSignal, quietMs?: Pending['quietMs']): Promise<void> {
    const frame = this.#open(this.scope, { on, quietMs });
    const cleanUps = [() => this.#close(frame)];
    return new Promise<void>((resolve, reject) => {
      if (ms < Infinity) cleanUps.push(this.#clock.after(ms, resolve));
      cleanUps.push(onAbort(signal, reject));
    }).finally(() => cleanUps.forEach((cleanUp) => cleanUp()));
  }

  /** For work that nobody waits for any more. It never settles, and never again makes the call look busy. */
  abandon(): Promise<never> {
    const frame = this.#frame;
    if (frame) frame.children++;
    this.recheck();
    return new Promise(() => {});
  }

  /** Call it after ending a scope, whose waits then no longer count. */
  recheck(): void {
    this.#cancelCheck?.();
    if (this.#waiting.size > 0)
      this.#cancelCheck = this.#clock.after(QUIET_MS.fresh, () => this.#stopIfIdle());
  }

  get #frame(): Frame | undefined {
    let frame = current.getStore();
    while (frame && frame.owner !== this) frame = frame.outer;
    return frame;
  }

  #open(scope: Scope, pending?: Pending): Frame {
    const frame = {
      owner: this,
      scope,
      parent: this.#frame,
      outer: current.getStore(),
      children: 0,
      pending,
    };
    if (frame.parent) frame.parent.children++;
    (pending ? this.#waiting : this.#frames).add(frame);
    this.recheck();
    return frame;
  }

  #close(frame: Frame): void {
    const wasOpen = (frame.pending ? this.#waiting : this.#frames).delete(frame);
    if (wasOpen && frame.parent) frame.parent.children--;
    if (!frame.pending) this.#idleSince = undefined;
    this.recheck();
  }

  #stopIfIdle(): void {
    for (const { children } of this.#frames) if (children === 0) return;
    const frames = [...this.#waiting].filter(({ scope }) => !scope.ended);
    const pending = frames.flatMap((frame) => frame.pending ?? []);
    if (pending.length === 0 || this.stopped.aborted) return;
    const lingerMs = Math.min(...pending.map(({ quietMs }) => quietMs?.() ?? 0));
    const now = this.#clock.now();
    const leftMs = (this.#idleSince ??= now) + lingerMs - now;
    if (leftMs > 0 && !this.#hurries && !this.halt && lingerMs > QUIET_MS.fresh) {
      this.#cancelCheck = this.#clock.after(leftMs, () => this.#stopIfIdle());
      return;
    }
    const reason = this.halt ?? reasonToStop(pending.map(({ on }) => on));
    for (const { scope } of frames) this.haltWith(reason, scope);
    // Code may start two branches and await them one after the other. Both reject at once.
    mayGoUnhandled(reason);
    this.#stop.abort(reason);
  }
}

/** A question goes first. The waits beside it keep their times. */
function reasonToStop(pending: Pending['on'][]): Error {
  const question = pending.find((on) => on instanceof Error);
  if (question) return question;
  const wait = firstOf(pending as Wait[]);
  return wait.callbacks.length > MAX_AWAITED_CALLBACKS
    ? misuse(new RangeError(`A call may wait for at most ${MAX_AWAITED_CALLBACKS} callbacks at once.`))
    : new TurnWaits(wait);
}
