import type { Database } from './database.ts';

/**
 * - `secret` signs download URLs. It is stored, so that they outlast a restart.
 * - `copied` is set once a folder of format 1 has been copied whole.
 * - `ready` is set before the first server uses the database.
 */
type Setting = 'secret' | 'copied' | 'ready';

export function readSetting(database: Database, name: Setting): string | undefined {
  return database.read<{ value: string }>('SELECT value FROM settings WHERE name = ?', name)[0]?.value;
}

export async function writeSetting(database: Database, name: Setting, value = 'yes'): Promise<void> {
  await database.write('INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)', name, value);
}
