import { randomUUID } from 'node:crypto';
import { type Clock, DAY_MS, sleep } from '../../core/clock.ts';
import { fromStore, StoreUnavailable } from '../../core/errors.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import { MAX_TURN_AGE_MS } from '../limits.ts';
import type { TaskStore } from '../ports.ts';

/** The most to wait after each lost race. It grows fast, so that ten times the rivals cost few more attempts. */
const BACKOFF_MS = [0, 250, 500, 1000, ...Array<number>(25).fill(1500)];
/** For the lease's holder, on whom all those rivals are waiting. */
const URGENT_BACKOFF_MS = [0, ...Array<number>(60).fill(100)];

export interface WaitingTurn {
  task: string;
  /** Its `ticket`. */
  turn: number;
  tries: number;
  /** The lease owners whose runs `tries` counts. */
  triedBy?: string[];
  /** Runs that an outage cut short before they saved any progress, and those that it cut short after. */
  outages?: number;
  laterOutages?: number;
  /** When a wake-up that has been sent for this turn is due. */
  wakeAt: number;
}

export interface Lock {
  /** In the order accepted. Only the first may run. */
  waiting: WaitingTurn[];
  lease?: { owner: string; expiresAt: number };
}

const LOCK_FORMAT = recordFormat<Lock>('lock', { readers: { 1: asStored } });

/** A lock as it was read or written. */
export interface SeenLock extends Lock {
  readonly version: string | undefined;
  /** After our own write, the version that it replaced, or '' if there was none. */
  readonly follows?: string;
}

export const noLock = (): SeenLock => ({ waiting: [], version: undefined });

type Edit = (lock: Lock) => void;

/** Changes that share a write. */
interface Batch {
  edits: Edit[];
  /** Shared by the batches that wait for each other. Aborts once the lease's holder is among them. */
  hurry: AbortController;
  started: boolean;
  result: Promise<SeenLock>;
}

export function isHeld({ lease }: Lock, now: number): boolean {
  return lease !== undefined && lease.expiresAt > now;
}

export function findTurn(
  { waiting }: Lock,
  { task, turn }: Pick<WaitingTurn, 'task' | 'turn'>,
): WaitingTurn | undefined {
  return waiting.find((entry) => entry.task === task && entry.turn === turn);
}

/** How many turns are ahead of this one, or would be if it joined now. */
export function placeOf(lock: Lock, turn: Pick<WaitingTurn, 'task' | 'turn'>): number {
  const listed = findTurn(lock, turn);
  return listed ? lock.waiting.indexOf(listed) : lock.waiting.length;
}

/** Undefined if the edits change nothing. */
function edited({ version: _, follows: __, ...before }: SeenLock, edits: Edit[]): Lock | undefined {
  const lock = structuredClone(before);
  for (const edit of edits) edit(lock);
  return LOCK_FORMAT.write(lock) === LOCK_FORMAT.write(before) ? undefined : lock;
}

export class ContextLocks {
  readonly #store: TaskStore;
  readonly #clock: Clock;
  /** Each context's latest batch, until it ends. */
  readonly #batches = new Map<string, Batch>();

  constructor(store: TaskStore, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  async read(context: string): Promise<SeenLock> {
    const stored = await fromStore('read the context lock', () => this.#store.readLock(context));
    return stored ? { ...LOCK_FORMAT.read(stored.body), version: stored.version } : noLock();
  }

  /**
   * Compare-and-swap, starting from `seen`. `edit` must be safe to repeat on its own result: when a reply is lost
   * and another writer follows at once, a write that succeeded looks like one that failed.
   * Changes that this process asks for while one is in flight share the next write, and do not race each other.
   */
  async change(context: string, seen: SeenLock, edit: Edit, { urgent = false } = {}): Promise<SeenLock> {
    if (!edited(seen, [edit])) return seen;
    const latest = this.#batches.get(context);
    const hurry = latest?.hurry ?? new AbortController();
    if (urgent) hurry.abort();
    if (latest && !latest.started) {
      latest.edits.push(edit);
      return latest.result;
    }
    const write = async (): Promise<SeenLock> => {
      try {
        await Promise.allSettled([latest?.result]);
        batch.started = true;
        return await this.#swap(context, latest ? await this.read(context) : seen, batch);
      } finally {
        if (this.#batches.get(context) === batch) this.#batches.delete(context);
      }
    };
    const batch: Batch = { edits: [edit], hurry, started: !latest, result: write() };
    this.#batches.set(context, batch);
    return batch.result;
  }

  async #swap(context: string, seen: SeenLock, batch: Batch): Promise<SeenLock> {
    for (let lost = 0; ; lost++) {
      const lock = edited(seen, batch.edits);
      if (!lock) return seen;
      const [expected, record] = [seen.version, { version: randomUUID(), body: LOCK_FORMAT.write(lock) }];
      const expiry = this.#clock.now() + MAX_TURN_AGE_MS + DAY_MS;
      if (
        await fromStore('save the context lock', () =>
          this.#store.writeLock(context, record, expected, expiry),
        )
      )
        return { ...lock, version: record.version, follows: expected ?? '' };
      const { signal } = batch.hurry;
      const backoffMs = (signal.aborted ? URGENT_BACKOFF_MS : BACKOFF_MS)[lost];
      if (backoffMs === undefined)
        throw new StoreUnavailable('Too many requests are changing this context at once.');
      if (backoffMs > 0)
        await sleep(this.#clock, this.#clock.random() * backoffMs, signal.aborted ? undefined : signal);
      seen = await this.read(context);
      if (seen.version === record.version) return seen;
    }
  }
}

/** For a single-process server that has restarted: whoever held the lease is known to be dead. */
export function withLeaseExpired(body: string): string {
  // Other kinds of record are kept as locks too, and have no lease.
  const { lease, ...rest } = JSON.parse(body) as Lock;
  return lease ? JSON.stringify(rest) : body;
}
