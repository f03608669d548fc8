import { StoreUnavailable, TurnStopped } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { findTurn, isHeld, type Lock, type SeenLock, type WaitingTurn } from './context-locks.ts';
import { recordWakeUps, type SentWakeUp } from './next-wake-ups.ts';
import type { TaskEngine } from './task-engine.ts';
import { countTry, type Holder } from './tries.ts';

/** Takes the lease if it is free or has expired, and counts a try against the first turn. */
export function takeLease({ clock, leaseMs }: TaskEngine, lock: Lock, owner: string): void {
  const [first] = lock.waiting;
  if (!first || lock.lease?.owner === owner || isHeld(lock, clock.now())) return;
  countTry(first, owner);
  lock.lease = { owner, expiresAt: clock.now() + leaseMs };
}

/** Sends the first waiting turn's wake-up when nobody is running the context. */
export async function wakeFirst({ wakeUps, clock }: TaskEngine, lock: Lock): Promise<void> {
  if (lock.waiting[0] && !isHeld(lock, clock.now())) await wakeUps.send(lock.waiting[0].task);
}

export function removeSettled(lock: Lock, task: string, settledThrough: number): void {
  lock.waiting = lock.waiting.filter((entry) => entry.task !== task || entry.turn > settledThrough);
}

/** The right to run a context's first turn, renewed until it is released or lost. */
export class Lease implements Holder {
  /** The turn that was first when the lease was taken. */
  readonly turn: WaitingTurn | undefined;
  readonly context: string;
  readonly owner: string;
  /** It ran out with no renewal even begun, as when the turn's code blocks the process. */
  stalled = false;
  readonly #engine: TaskEngine;
  readonly #lost = new AbortController();
  #lock: SeenLock;
  #renewing: Promise<void> = Promise.resolve();
  #awaitingStore = false;
  #released = false;
  #cancelRenewal = (): void => {};
  #cancelExpiry = (): void => {};

  constructor(engine: TaskEngine, context: string, owner: string, lock: SeenLock) {
    this.#engine = engine;
    this.context = context;
    this.owner = owner;
    this.#lock = lock;
    this.turn = lock.waiting[0];
    this.#watchExpiry();
    this.#scheduleRenewal();
  }

  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** After a long pause the expiry timer may not have fired yet. */
  assertHeld(): void {
    if (!isHeld(this.#lock, this.#engine.clock.now())) this.#expire();
    this.signal.throwIfAborted();
  }

  /** One write that releases the lease if it is still ours. */
  async release(edit: (lock: Lock) => void): Promise<SeenLock> {
    this.#released = true;
    this.#cancelRenewal();
    this.#cancelExpiry();
    await this.#renewing;
    return this.#change((lock) => {
      if (lock.lease?.owner === this.owner) delete lock.lease;
      edit(lock);
    });
  }

  #change(edit: (lock: Lock) => void): Promise<SeenLock> {
    return this.#engine.locks.change(this.context, this.#lock, edit, { urgent: true });
  }

  #expire(): void {
    if (this.#awaitingStore) return this.#lost.abort(new StoreUnavailable('Could not renew the lease.'));
    this.stalled = true;
    this.#lose();
  }

  #lose(): void {
    this.#lost.abort(new TurnStopped('interrupted', 'The lease on the context was lost.'));
  }

  #watchExpiry(): void {
    const { clock } = this.#engine;
    this.#cancelExpiry();
    this.#cancelExpiry = clock.after((this.#lock.lease?.expiresAt ?? 0) - clock.now(), () => this.#expire());
  }

  #scheduleRenewal(): void {
    this.#cancelRenewal = this.#engine.clock.after(this.#engine.leaseMs / 3, () => {
      this.#renewing = this.#renew()
        .catch((error: unknown) => log.warn('The lease could not be renewed', { error }))
        .then(() => (this.#released || this.signal.aborted ? undefined : this.#scheduleRenewal()));
    });
  }

  async #renew(): Promise<void> {
    const { clock, leaseMs } = this.#engine;
    this.#awaitingStore ||= isHeld(this.#lock, clock.now());
    const sent = await this.#restartBrokenChain().catch(() => []);
    this.#lock = await this.#change((lock) => {
      if (lock.lease?.owner !== this.owner) return;
      lock.lease.expiresAt = clock.now() + leaseMs;
      recordWakeUps(lock, sent);
    });
    this.#awaitingStore = false;
    if (this.#lock.lease?.owner !== this.owner) this.#lose();
    else if (!this.#released) this.#watchExpiry();
  }

  /** The chain of wake-ups that would rescue this turn may itself have broken. */
  async #restartBrokenChain(): Promise<SentWakeUp[]> {
    const { wakeUps, clock, leaseMs } = this.#engine;
    const mine = this.turn && findTurn(this.#lock, this.turn);
    if (!mine || mine.wakeAt >= clock.now() - leaseMs / 2) return [];
    return [{ ...mine, wakeAt: await wakeUps.send(mine.task, leaseMs) }];
  }
}
