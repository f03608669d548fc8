import { hash, randomUUID } from 'node:crypto';
import type { Clock } from '../../core/clock.ts';
import type { MediaBlock } from '../../core/contracts/model.ts';
import type { SessionStore } from '../../core/contracts/session-store.ts';
import { fromStore, TurnStopped } from '../../core/errors.ts';
import { asStored, recordFormat, UnreadableRecord } from '../../core/record-format.ts';
import type { SavedMedia, SessionData } from './session-data.ts';
import { fromStored, toStored } from './stored-session.ts';

interface SessionRecord extends SessionData {
  key: string;
  /** Makes every write's bytes unique, and lets a writer know its own write after a lost reply. */
  writeId: string;
  expiresAt: number;
}

const SESSION_FORMAT = recordFormat<SessionRecord>('session', { readers: { 1: asStored } });

export interface SessionPlace {
  store: SessionStore;
  key: string;
  retentionMs: number;
  clock: Clock;
}

/** A conditional write that knows its own bytes after a lost reply. Resolves to the new version. */
export async function saveRecord(
  store: SessionStore,
  path: string,
  record: string,
  expected: string | undefined,
): Promise<string> {
  const body = Buffer.from(record);
  const version = await fromStore('save the session', () => store.write(path, body, expected));
  if (version !== undefined) return version;
  const stored = await fromStore('read the session', () => store.read(path));
  if (stored && body.equals(stored.body)) return stored.version;
  throw new TurnStopped('interrupted', 'Another runner saved the session.');
}

/** One runner's copy of a session. Once a save fails, every later one does: another runner may own it. */
export class Session {
  readonly data: SessionData;
  readonly place: SessionPlace;
  /** Called with the error when a save fails. */
  onBroken: (error: unknown) => void = () => {};
  /** Every save waits for it, and fails if it does. */
  fence: () => Promise<void> | undefined = () => undefined;
  /** Whether this runner has saved work that the next need not do again. */
  advanced = false;
  /** See `TurnRun.noteUnreported`. */
  unreportedCharacters = 0;
  #version: string | undefined;
  #latestSave: Promise<void> = Promise.resolve();
  #nextSave: Promise<void> | undefined;
  #closed = false;
  readonly #files = new Map<string, Uint8Array | undefined>();

  private constructor(place: SessionPlace, data: SessionData, version: string | undefined) {
    this.place = place;
    this.data = data;
    this.#version = version;
  }

  static async open(place: SessionPlace): Promise<Session> {
    const stored = await fromStore('read the session', () => place.store.read(`${place.key}/session.json`));
    const empty = { messages: [], state: {}, paused: [] };
    if (!stored) return new Session(place, empty, undefined);
    const { key, writeId: _, expiresAt, ...data } = SESSION_FORMAT.read(stored.body);
    if (key !== place.key) throw new UnreadableRecord('The stored session belongs to a different context.');
    return new Session(place, expiresAt > place.clock.now() ? fromStored(data) : empty, stored.version);
  }

  /** Saves that are asked for while one is in flight share the next write. */
  save(): Promise<void> {
    this.#nextSave ??= this.#latestSave = this.#latestSave.then(async () => {
      this.#nextSave = undefined;
      try {
        await this.fence();
        await this.#write();
      } catch (error) {
        this.onBroken(error);
        throw error;
      }
    });
    return this.#nextSave;
  }

  /** Keeps work that outlives its turn from writing. */
  close(): void {
    this.#closed = true;
  }

  assertOpen(): void {
    if (this.#closed) throw new TurnStopped('interrupted', 'This turn has ended.');
  }

  async saveMedia({ bytes, ...block }: MediaBlock & Pick<SavedMedia, 'preview'>): Promise<SavedMedia> {
    this.assertOpen();
    // Named by turn as well as content, so that sending a file again renews its expiry.
    const file = hash('sha256', `${this.data.turn?.id}${hash('sha256', bytes)}`);
    await fromStore('save an attachment', () =>
      this.place.store.write(this.#fileKey(file), bytes, undefined),
    );
    this.#files.set(file, bytes);
    return { ...block, file, size: bytes.length };
  }

  /** Resolves to undefined once the attachment has expired. */
  async readMedia({ file }: SavedMedia): Promise<Uint8Array | undefined> {
    if (!this.#files.has(file)) {
      const stored = await fromStore('read an attachment', () => this.place.store.read(this.#fileKey(file)));
      this.#files.set(file, stored?.body);
    }
    return this.#files.get(file);
  }

  #fileKey(file: string): string {
    return `${this.place.key}/files/${file}`;
  }

  async #write(): Promise<void> {
    this.assertOpen();
    const { store, key, clock, retentionMs } = this.place;
    if (this.data.turn) this.data.turn.savedAt = clock.now();
    const writeId = randomUUID();
    const record: SessionRecord = {
      key,
      writeId,
      expiresAt: clock.now() + retentionMs,
      ...toStored(this.data),
    };
    this.#version = await saveRecord(
      store,
      `${key}/session.json`,
      SESSION_FORMAT.write(record),
      this.#version,
    );
  }
}
