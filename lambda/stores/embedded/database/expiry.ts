import type { Database } from './database.ts';
import { EXPIRING_TABLES } from './schema.ts';

/** Small enough for requests to be served in between, and for a nearly full disk. */
const BATCH_ROWS = 200;
/** Rewriting the file holds up the process, and needs room for two more copies. */
const MAX_REWRITTEN_BYTES = 64 * 1024 * 1024;

interface Expiry {
  now: number;
  /** Nobody handles the wake-ups of an agent that was renamed. They go once their tasks have expired. */
  strayWakeUps: { sentBefore: number; ownServerId: string };
}

/** Deletes what is past its time, and takes its bytes out of the files. */
export async function removeExpired(
  database: Database,
  { now, strayWakeUps }: Expiry,
  signal: AbortSignal,
): Promise<void> {
  let removedAny = await database.writeIf(
    'DELETE FROM wake_ups WHERE sent_at < ? AND server != ?',
    strayWakeUps.sentBefore,
    strayWakeUps.ownServerId,
  );
  for (const [table, key] of Object.entries(EXPIRING_TABLES)) {
    // Oldest first, so that a sweep that is cut short never leaves a log without its first entry.
    const sql = `DELETE FROM ${table} WHERE ${key} IN
      (SELECT ${key} FROM ${table} WHERE delete_after < ? ORDER BY delete_after LIMIT ${BATCH_ROWS})`;
    while (await database.writeIf(sql, now)) {
      removedAny = true;
      signal.throwIfAborted();
    }
  }
  try {
    // A deleted row is zeroed, but one that SQLite once moved may have left a copy in a page's unused space.
    if (removedAny && sizeOf(database) <= MAX_REWRITTEN_BYTES) database.maintain('VACUUM');
  } finally {
    database.maintain('PRAGMA wal_checkpoint(TRUNCATE)');
  }
}

function sizeOf(database: Database): number {
  const [row] = database.read<{ bytes: number }>(
    'SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size',
  );
  return row?.bytes ?? 0;
}
