// The keys of `onceBy`. Each has a marker, which holds only hashes and is changed by compare-and-swap. A result is a
// record of its own, which goes with its task, so the marker can outlive all of a caller's data.
import { randomUUID } from 'node:crypto';
import { StoreUnavailable } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import { asStored, recordFormat } from '../../core/record-format.ts';
import type { HeldResult, OnceKey } from '../session/session-data.ts';
import type { TurnRun } from '../turn-run.ts';

interface Marker {
  writeId: string;
  /** `free` once a call has failed, since a record cannot be deleted on a condition. */
  state: 'running' | 'done' | 'unknown' | 'free';
  /** The call that claimed it, who asked for what, and its task. */
  holder: string;
  request: string;
  task: string;
  expiresAt: number;
  resultExpiresAt: number;
}

type SavedResult = Pick<HeldResult, 'result'>;

/** What an earlier call has made of a key. A result is given only to the same caller with the same input. */
export type EarlierCall =
  | { state: 'running' | 'unknown' }
  | { state: 'done'; isOwn: boolean; saved?: SavedResult };

const MARKER_FORMAT = recordFormat<Marker>('marker of onceBy', { readers: { 1: asStored } });
const RESULT_FORMAT = recordFormat<SavedResult>('result of onceBy', { readers: { 1: asStored } });
const MAX_ATTEMPTS = 10;

/** One run's dealings with the key of one call. */
export class OnceClaim {
  readonly #run: TurnRun;
  readonly #once: OnceKey;
  readonly #holder: string;
  /** Of this run's claim. */
  #writeId: string | undefined;
  #isFirstClaim = false;

  constructor(run: TurnRun, once: OnceKey) {
    this.#run = run;
    this.#once = once;
    this.#holder = keyOf(once.holder, once.key);
  }

  /** Whether another call has the key. A `done` of this call's own counts too, since it must not run again. */
  async earlier(): Promise<EarlierCall | undefined> {
    return this.#earlierIn((await this.#read()).marker);
  }

  /** Resolves to nothing once this call has the key. A rerun claims it again, which fences the run before. */
  async claim(): Promise<EarlierCall | undefined> {
    const own = this.#marker('running');
    const marker = await this.#change((found) => {
      if (!this.#mayReplace(found)) return undefined;
      this.#isFirstClaim = !found;
      return own;
    });
    if (marker?.writeId !== own.writeId) return this.#earlierIn(marker);
    this.#writeId = own.writeId;
    return undefined;
  }

  async succeeded(saved: SavedResult): Promise<void> {
    const { store, expiresAt } = this.#run.host;
    await store.append(
      keyOf('once result', this.#holder),
      0,
      RESULT_FORMAT.write(saved),
      expiresAt,
      'once result',
    );
    // Also over a free key: a run that was thought lost may have failed meanwhile.
    await this.#change((found) => (this.#mayReplace(found) ? this.#marker('done') : undefined));
  }

  /** Frees the key, unless a later run has claimed it. */
  failed(): Promise<void> {
    return this.#end('free', ({ state, writeId }) => state === 'running' && writeId === this.#writeId);
  }

  /** For a run that stops between its claim and the tool. An earlier run of the call may have come further. */
  async neverRan(): Promise<void> {
    if (this.#isFirstClaim) await this.failed();
  }

  cutShort(): Promise<void> {
    return this.#end('unknown', ({ state }) => state === 'running');
  }

  async #end(state: Marker['state'], applies: (marker: Marker) => boolean): Promise<void> {
    await this.#change((found) =>
      found?.holder === this.#holder && applies(found) ? this.#marker(state) : undefined,
    );
  }

  #mayReplace(found: Marker | undefined): boolean {
    return !found || (found.holder === this.#holder && found.state !== 'done');
  }

  #marker(state: Marker['state']): Marker {
    const { host, clock } = this.#run;
    const { request, seconds } = this.#once;
    return {
      writeId: randomUUID(),
      state,
      holder: this.#holder,
      request,
      task: host.task,
      expiresAt: clock.now() + (state === 'free' ? 0 : seconds * 1000),
      resultExpiresAt: host.expiresAt,
    };
  }

  async #earlierIn(marker: Marker | undefined): Promise<EarlierCall | undefined> {
    if (!marker) return undefined;
    const isOwn = marker.holder === this.#holder;
    if (marker.state === 'done')
      return {
        state: 'done',
        isOwn,
        saved: marker.request === this.#once.request ? await this.#resultOf(marker) : undefined,
      };
    return isOwn ? undefined : { state: marker.state === 'running' ? 'running' : 'unknown' };
  }

  async #resultOf({ holder, resultExpiresAt }: Marker): Promise<SavedResult | undefined> {
    const { host, clock } = this.#run;
    const [body] = resultExpiresAt > clock.now() ? await host.store.read(keyOf('once result', holder)) : [];
    return body ? RESULT_FORMAT.read(body) : undefined;
  }

  async #read(): Promise<{ marker?: Marker; version?: string }> {
    const { host, clock } = this.#run;
    const stored = await host.server.readRecord(this.#once.key);
    const marker = stored && (await this.#asItStands(MARKER_FORMAT.read(stored.body)));
    return {
      marker: marker && isInForce(marker, clock.now()) ? marker : undefined,
      version: stored?.version,
    };
  }

  /** A task that was canceled or given up never comes back to its marker, so its end is that of its call. */
  async #asItStands(marker: Marker): Promise<Marker> {
    if (marker.state !== 'running' || marker.holder === this.#holder) return marker;
    const endedAt = await this.#run.host.server.endOf(marker.task);
    if (endedAt === undefined) return marker;
    const expiresAt = Math.max(marker.expiresAt, endedAt + this.#once.seconds * 1000);
    return { ...marker, state: 'unknown', expiresAt };
  }

  /** Resolves to the marker that stands afterwards. `edit` returns nothing to leave it. */
  async #change(edit: (found: Marker | undefined) => Marker | undefined): Promise<Marker | undefined> {
    let written: Marker | undefined;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { marker, version } = await this.#read();
      // Only the reply was lost.
      if (marker && marker.writeId === written?.writeId) return marker;
      written = edit(marker);
      if (!written) return marker;
      const { server } = this.#run.host;
      if (
        await server.writeRecord(this.#once.key, MARKER_FORMAT.write(written), version, lastMomentOf(written))
      )
        return written;
    }
    throw new StoreUnavailable('Too many calls are changing this key at once.');
  }
}

/** A short lifetime must not run out under a call that is still under way. */
function lastMomentOf({ state, expiresAt, resultExpiresAt }: Marker): number {
  return state === 'running' ? Math.max(expiresAt, resultExpiresAt) : expiresAt;
}

function isInForce(marker: Marker, now: number): boolean {
  return marker.state !== 'free' && lastMomentOf(marker) > now;
}
