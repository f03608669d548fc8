import type { PushStore, VersionedRecord } from '../../tasks/ports.ts';
import type { Database } from './database/database.ts';

export function sqlitePushStore(database: Database): PushStore {
  return {
    list: async (task) =>
      database.read<VersionedRecord>(
        'SELECT version, body FROM push_configs WHERE task = ? ORDER BY key',
        task,
      ),
    write(task, key, { version, body }, expected, deleteAfter) {
      const values = [version, body, deleteAfter, task, key];
      return expected === undefined
        ? database.writeIf(
            'INSERT INTO push_configs (version, body, delete_after, task, key) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING',
            ...values,
          )
        : database.writeIf(
            'UPDATE push_configs SET version = ?, body = ?, delete_after = ? WHERE task = ? AND key = ? AND version = ?',
            ...values,
            expected,
          );
    },
    async delete(task, key) {
      await database.write('DELETE FROM push_configs WHERE task = ? AND key = ?', task, key);
    },
  };
}
