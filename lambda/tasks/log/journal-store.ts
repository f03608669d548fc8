// Journals and callbacks are logs of the task store under keys of their own, so a backend needs nothing new for them.
import { DAY_MS } from '../../core/clock.ts';
import { fromStore } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import { asStored, recordFormat, UnreadableRecord } from '../../core/record-format.ts';
import type { JournalStore } from '../../turn/steps/journal-host.ts';
import { MAX_ENTRY_BYTES } from '../limits.ts';
import type { Backend, TaskLogRecord } from '../ports.ts';

/** Stands in for a record that is too large for an item. */
const POINTER_FORMAT = recordFormat<{ file?: string }>('journal', { readers: { 1: asStored } });

export function journalsAmongTasks({ tasks, files }: Pick<Backend, 'tasks' | 'files'>): JournalStore {
  async function bodyOf({ position, body }: TaskLogRecord, index: number): Promise<string> {
    const { file } = POINTER_FORMAT.read(body);
    const content = file ? await fromStore('read the journal', () => files.get(file)) : body;
    // Going on without a part would run its steps again.
    if (!content || position !== index) throw new UnreadableRecord('A part of the journal has expired.');
    return typeof content === 'string' ? content : new TextDecoder().decode(content);
  }
  return {
    async read(key) {
      const records = await fromStore('read the journal', () => tasks.entriesFrom(key, 0));
      return Promise.all(records.map(bodyOf));
    },
    append: (key, position, whole, expiresAt) =>
      fromStore('save the journal', async () => {
        const file = Buffer.byteLength(whole) > MAX_ENTRY_BYTES && `${key}/${keyOf(whole)}`;
        if (file) await files.put(file, Buffer.from(whole));
        const body = file ? POINTER_FORMAT.write({ file }) : whole;
        if (await tasks.appendEntry(key, { position, body }, expiresAt + DAY_MS)) return true;
        // Only the reply may have been lost.
        return (await tasks.entriesAt(key, [position]))[0]?.body === body;
      }),
  };
}
