import { attachedLogs } from '../../lambda/tasks/log/attached-logs.ts';
import type { TaskEngine } from '../../lambda/tasks/scheduling/task-engine.ts';
import { JOURNAL_FORMAT, type JournalRecord } from '../../lambda/turn/steps/step-log.ts';

export type JournalEntry = JournalRecord['entries'][number] & { journal: string };

/** The latest entry of each call in each of a task's journals. */
export async function entriesOf(engine: TaskEngine, taskKey: string): Promise<JournalEntry[]> {
  const latest = new Map<string, JournalEntry>();
  for (const { kind, key: journal } of await attachedLogs(engine, taskKey)) {
    const records = kind === 'journal' ? await engine.journals.read(journal) : [];
    for (const entry of records.flatMap((body) => JOURNAL_FORMAT.read(body).entries))
      latest.set(`${journal} ${entry.key}`, { ...entry, journal });
  }
  return [...latest.values()];
}
