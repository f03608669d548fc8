// Format 1 has DynamoDB items in tasks/, as dynalite stores them, and wake-ups in state/.
import type { ClassicLevel } from 'classic-level';
import type { WireState } from '../../../core/wire.ts';
import type { Database } from '../database/database.ts';
import { sqlitePushStore } from '../push-store.ts';
import { SqliteTaskStore } from '../task-store.ts';
import { sqliteWakeUpStore } from '../wake-up-store.ts';
import { forEachRecord } from './level-db.ts';

export const WAKE_UP_PREFIX = 'wake-up/';
/** The table's items. Its index is left behind, since a crash could leave stale rows in it. */
const ITEM_PREFIX = 'item-tasks~';
/** A lock's body follows the id of the server that wrote it. */
const WRITER_ID_LENGTH = 36;

type Item = Record<string, { S?: string; N?: string } | undefined>;

export async function copyItems(level: ClassicLevel, database: Database): Promise<void> {
  const [tasks, pushConfigs] = [new SqliteTaskStore(database), sqlitePushStore(database)];

  await forEachRecord(level, ITEM_PREFIX, (key, value) => {
    const unreadable = (): never => {
      throw new Error(`the record ${key} in tasks/ is damaged`);
    };
    const item = parse(value) ?? unreadable();
    const text = (name: string): string => item[name]?.S ?? unreadable();
    const number = (name: string): number => Number(item[name]?.N ?? unreadable());
    const [kind, id = ''] = text('pk').split('#');
    const deleteAfter = number('ttl') * 1000;

    switch (kind) {
      case 'log':
        return tasks.appendEntry(id, { position: Number(text('sk')), body: text('body') }, deleteAfter);
      case 'summary': {
        const summary = {
          task: id,
          owner: text('callerPk'),
          context: text('contextKey'),
          state: text('taskState') as WireState,
          updatedAt: Number.parseInt(text('callerSk'), 10),
          position: number('logPosition'),
          expiresAt: number('expiresAt'),
        };
        return tasks.putSummary(summary, deleteAfter);
      }
      case 'lock': {
        const lock = { version: text('version'), body: text('body').slice(WRITER_ID_LENGTH) };
        return tasks.writeLock(id, lock, undefined, deleteAfter);
      }
      case 'push': {
        const config = { version: text('version'), body: text('body') };
        return pushConfigs.write(id, text('sk'), config, undefined, deleteAfter);
      }
      default:
        return unreadable();
    }
  });
}

export function copyWakeUps(level: ClassicLevel, database: Database): Promise<void> {
  return forEachRecord(level, WAKE_UP_PREFIX, (key, message) => {
    const [serverId = ''] = key.split('/');
    return sqliteWakeUpStore(database, decodeURIComponent(serverId)).add(message);
  });
}

/** The parser's own error would quote the record. */
function parse(json: string): Item | undefined {
  try {
    return JSON.parse(json) as Item;
  } catch {
    return undefined;
  }
}
