import { hash, randomUUID } from 'node:crypto';
import type { Clock } from '../../core/clock.ts';
import type { EncodedPart, Json } from '../../core/content.ts';
import { readRecord, UnreadableRecord, writeRecord } from '../../core/record-format.ts';
import type { SettledState } from '../../core/contracts/invokable.ts';
import type { MediaBlock, ModelMessage, ModelReply, TextBlock, Usage } from '../../core/contracts/model.ts';
import type { SessionStore } from '../../core/contracts/session-store.ts';
import { fromStore, TurnStopped } from '../../core/errors.ts';
import { fromStored, toStored } from './stored-session.ts';

export interface SavedMedia extends Omit<MediaBlock, 'bytes'> {
  file: string;
  size: number;
  /** The start of a text file, which stands in for it if it must be left out. */
  preview?: string;
}

export interface SavedMessage extends ModelMessage<SavedMedia> {
  /** The model wrote this reply, so it has accepted everything before it. */
  accepted?: true;
}

export interface Outcome {
  state: Exclude<SettledState, 'canceled'>;
  answer: EncodedPart[];
  /** The question, or the reason. */
  message?: EncodedPart[];
  usage?: Usage;
}

/** How a tool ended, kept while `afterTool` waits for the caller so that the tool does not run again. */
export interface HeldResult {
  result?: Json;
  error?: string;
  shown: (TextBlock | SavedMedia)[];
}

/** A tool call, or the one run of `execute`. */
export interface Call {
  id: string;
  /** The model's own id for it. */
  blockId: string;
  name: string;
  input: Json;
  /** What the tool's schema made of the input, where that differs and must not change. */
  validated?: Json;
  status: 'new' | 'started' | 'paused' | 'done';
  checkpoint: Record<string, Json>;
  pause?: { kind: 'approval' | 'input' | 'auth'; parts: EncodedPart[] };
  approved?: boolean;
  resumed?: boolean;
  /** Which code asked the latest question. Absent where the tool itself did. */
  pausedIn?: Stage;
  held?: HeldResult;
  /** The input did not fit the tool's schema. */
  invalid?: true;
}

/** The pieces of users' code that can pause a task: around a model call, and then of a tool call. */
export type Stage =
  | 'load'
  | 'beforeModel'
  | 'afterModel'
  | 'needsApproval'
  | 'beforeTool'
  | 'run'
  | 'afterTool';

/** What the model hooks and tool sets of a task keep, as a call does. */
export interface HookState {
  checkpoint: Record<string, Json>;
  /** Set while one of them waits for the caller. */
  asking?: { stage: Stage; isSecret: boolean };
  /** The one whose question this turn's message answers. */
  pausedIn?: Stage;
  /** A reply with tool calls that `afterModel` has yet to let through. */
  reply?: ModelReply;
}

export interface TurnCheckpoint {
  id: string;
  taskId: string;
  /** Moved on by any time in which no runner had the turn, so that the time limit counts only work. */
  startedAt: number;
  savedAt?: number;
  /** Where this turn's exchange starts in the history. */
  firstMessage: number;
  /** The text of the finished steps. */
  answer: string;
  steps: number;
  corrections: number;
  /** How long the current model call has waited for its quota, on all runners. */
  throttledMs?: number;
  usage: Usage;
  /** The current step's calls. Their results are in the history's last message. */
  calls: Call[];
  /** The step whose calls were left for a fresh invocation. */
  deferredStep?: number;
  hooks?: HookState;
  /** For the caller, when the turn ends. */
  notes?: string[];
  /** Set by a call that ends the turn, until the other calls of its step have finished. */
  ending?: Outcome;
  outcome?: Outcome;
}

export interface KeptCalls {
  taskId: string;
  /** The turn that paused. 0.1.0 names none. */
  turnId?: string;
  calls: Call[];
  expiresAt: number;
}

export interface KeptHooks extends HookState, Omit<KeptCalls, 'calls'> {}

export interface SessionData {
  messages: SavedMessage[];
  state: Record<string, Json>;
  /** The latest turn. */
  turn?: TurnCheckpoint;
  paused: KeptCalls[];
  pausedHooks?: KeptHooks[];
  /** Of turns that never ended. A cancel's wake-up may come after the next turn, and needs their checkpoints. */
  abandoned?: KeptCalls[];
  workspaceKeptAt?: number;
}

interface SessionRecord extends SessionData {
  key: string;
  /** Makes every write's bytes unique, and lets a writer know its own write after a lost reply. */
  writeId: string;
  expiresAt: number;
}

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
  record: object,
  expected: string | undefined,
): Promise<string> {
  const body = Buffer.from(writeRecord(record));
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
  /** Whether this runner has saved work that the next need not do again. */
  advanced = false;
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
    const { key, writeId: _, expiresAt, ...data } = readRecord<SessionRecord>('session', stored.body);
    if (key !== place.key) throw new UnreadableRecord('The stored session belongs to a different context.');
    return new Session(place, expiresAt > place.clock.now() ? fromStored(data) : empty, stored.version);
  }

  /** Saves that are asked for while one is in flight share the next write. */
  save(): Promise<void> {
    this.#nextSave ??= this.#latestSave = this.#latestSave.then(async () => {
      this.#nextSave = undefined;
      try {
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

  async saveMedia({ bytes, ...block }: MediaBlock & Pick<SavedMedia, 'preview'>): Promise<SavedMedia> {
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
    if (this.#closed) throw new TurnStopped('interrupted', 'This turn has ended.');
    const { store, key, clock, retentionMs } = this.place;
    if (this.data.turn) this.data.turn.savedAt = clock.now();
    const writeId = randomUUID();
    const record: SessionRecord = {
      key,
      writeId,
      expiresAt: clock.now() + retentionMs,
      ...toStored(this.data),
    };
    this.#version = await saveRecord(store, `${key}/session.json`, record, this.#version);
  }
}
