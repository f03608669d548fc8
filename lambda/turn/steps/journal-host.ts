import type { CallerRule } from '../../core/contracts/access.ts';
import type { SessionStore } from '../../core/contracts/session-store.ts';
import { fromStore } from '../../core/errors.ts';
import type { Observe } from '../../telemetry/observations.ts';

export type LogKind = 'journal' | 'callback' | 'approval' | 'once result';

/** Lists that only grow, each under a hexadecimal key. Every method rejects with `StoreUnavailable` on a failure. */
export interface JournalStore {
  read(key: string): Promise<string[]>;
  /**
   * Resolves to false if another writer has this position. No two writers may give the same body. The first record
   * of any list but a journal comes with its `kind`.
   */
  append(key: string, position: number, body: string, expiresAt: number, kind?: LogKind): Promise<boolean>;
}

/** Knows which contexts are warm in this process, so that erasure can evict them. */
export interface WarmContexts {
  /** Awaited before a turn asks the pool. */
  opening(contextKey: string): Promise<void>;
  /** Returns the function to call when the instance has left its pool. */
  keep(contextKey: string, instance: object, evict: () => Promise<unknown>): () => void;
}

/** What a turn shares with the other tasks of its server. Every method rejects with `StoreUnavailable` on a failure. */
export interface SharedServer {
  /** Keeps servers apart that share their stores. */
  readonly id: string;
  readonly approvers: Record<string, CallerRule>;
  /** Shows the approval under this key to its group, until that time. */
  listApproval(
    key: string,
    approval: { approvedBy: string; requestedAt: number; until: number },
  ): Promise<void>;
  /** Undefined while the task may go on, and 0 for one of which nothing is known any more. */
  endOf(task: string): Promise<number | undefined>;
  readRecord(key: string): Promise<{ body: string; version: string } | undefined>;
  /** Resolves to false unless the stored version is `expected`, where undefined means that there is no record. */
  writeRecord(key: string, body: string, expected: string | undefined, expiresAt: number): Promise<boolean>;
}

/** What a turn's steps and waits need from whoever runs it. A sub-agent shares its parent's. */
export interface JournalHost {
  readonly store: JournalStore;
  readonly server: SharedServer;
  /** Names the task that a callback wakes. */
  readonly task: string;
  readonly expiresAt: number;
  /** The agent's address, ending in a slash. Undefined where only a caller's word tells it. */
  ownUrl(): Promise<string | undefined> | string | undefined;
  /** Awaited before each write to a journal. */
  beforeWrite?(): Promise<void> | void;
  onRemoteTask?(taskId: string, client: string): void;
  /** Set only where something hears it, such as events or operators. */
  readonly observe?: Observe;
  /** Set only for one with operators. */
  readonly warm?: WarmContexts;
  /** For users' tests: skips the pauses between retries, and those before a wait. */
  readonly hurries?: boolean;
}

/** For an agent with no server, whose only store is that of its sessions. */
export function journalsAmongSessions(sessions: SessionStore): JournalStore {
  const pathOf = (key: string, position: number): string => `${key}/journal/${position}.json`;
  const readAt = async (key: string, position: number): Promise<string | undefined> => {
    const stored = await fromStore('read the journal', () => sessions.read(pathOf(key, position)));
    return stored && new TextDecoder().decode(stored.body);
  };
  return {
    async read(key) {
      const bodies: string[] = [];
      for (let body; (body = await readAt(key, bodies.length));) bodies.push(body);
      return bodies;
    },
    async append(key, position, body) {
      const version = await fromStore('save the journal', () =>
        sessions.write(pathOf(key, position), Buffer.from(body), undefined),
      );
      return version !== undefined || (await readAt(key, position)) === body;
    },
  };
}
