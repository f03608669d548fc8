import { randomBytes } from 'node:crypto';
import { Database, DATABASE_FILE } from './database/database.ts';
import { DataFolderError, explain } from './database/errors.ts';
import { holdsLevelDb, writeFormatMarker } from './database/format-marker.ts';
import { readSetting, writeSetting } from './database/settings.ts';

interface OpenDatabase {
  database: Database;
  /** Signs download URLs. */
  secret: string;
}

function cannotLoadReader(cause: unknown): never {
  throw new Error(
    'reading its state/ needs the native package classic-level, which did not load. Leave that out of your bundle, or open the folder once with a2a-cdk dev',
    { cause },
  );
}

/** Takes the folder for this process, and brings it to the current format. */
export async function openDatabase(folder: string): Promise<OpenDatabase> {
  const database = new Database(folder);
  try {
    const hasOldTasks = holdsLevelDb(folder, 'tasks');
    const isReady = readSetting(database, 'ready');
    if (isReady && hasOldTasks) {
      throw new DataFolderError(
        `The data folder ${folder} has tasks both in ${DATABASE_FILE} and, from release 0.1.0, in tasks/. Move away the ones that you do not want: tasks/ and state/, or ${DATABASE_FILE}*.`,
      );
    }
    if (!isReady && (hasOldTasks || holdsLevelDb(folder, 'state')))
      await (await import('./migration/migrate.ts').catch(cannotLoadReader)).migrate(database);
    if (!holdsLevelDb(folder, 'state')) await writeFormatMarker(folder);

    const secret = readSetting(database, 'secret') ?? randomBytes(32).toString('hex');
    if (!isReady) {
      await writeSetting(database, 'secret', secret);
      await writeSetting(database, 'ready');
    }
    return { database, secret };
  } catch (error) {
    database.close();
    throw explain(folder, error);
  }
}
