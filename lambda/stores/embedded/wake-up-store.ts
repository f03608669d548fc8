import type { Database } from './database/database.ts';

export interface StoredWakeUp {
  id: number;
  message: string;
}

/** One server's wake-ups that have not been handled yet. */
export interface WakeUpStore {
  pending(): StoredWakeUp[];
  add(message: string): Promise<StoredWakeUp>;
  remove(id: number): Promise<void>;
}

export function sqliteWakeUpStore(database: Database, serverId: string): WakeUpStore {
  return {
    pending: () => database.read('SELECT id, message FROM wake_ups WHERE server = ? ORDER BY id', serverId),
    async add(message) {
      const { lastInsertRowid } = await database.write(
        'INSERT INTO wake_ups (server, sent_at, message) VALUES (?, ?, ?)',
        serverId,
        Date.now(),
        message,
      );
      return { id: Number(lastInsertRowid), message };
    },
    async remove(id) {
      await database.write('DELETE FROM wake_ups WHERE id = ?', id);
    },
  };
}
