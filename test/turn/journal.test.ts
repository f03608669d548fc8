import { expect, it } from 'vitest';
import { Journal, type JournalEntry } from '../../lambda/turn/journal.ts';

function savedRecords(stored = new Map<string, JournalEntry<number, string>>()) {
  const saves: number[] = [];
  const journal = new Journal<string, number, string>({
    read: (key) => stored.get(key),
    async write(keys, entry) {
      for (const key of keys) stored.set(key, entry);
      saves.push(keys.length);
    },
  });
  return { journal, saves, afterCrash: () => savedRecords(stored).journal };
}

it.each([
  { stage: 'has not started', idempotent: false, move: 'run' },
  { stage: 'started', idempotent: false, move: 'outcome-unknown' },
  { stage: 'started', idempotent: true, move: 'run' },
  { stage: 'ended', idempotent: false, move: 'already-ended' },
  { stage: 'ended', idempotent: true, move: 'already-ended' },
])('gives $move after a crash, for a call that $stage (idempotent: $idempotent)', async (row) => {
  const { journal, afterCrash } = savedRecords();
  if (row.stage !== 'has not started') await journal.start(['pay']);
  if (row.stage === 'ended') await journal.end('pay', 'receipt');
  expect(afterCrash().nextMove('pay', row)).toBe(row.move);
});

it('stores the start of several calls in one save', async () => {
  const { journal, saves } = savedRecords();
  await journal.start(['a', 'b', 'c']);
  expect(saves).toEqual([3]);
});

it("gives a call's progress until it ends, and its result after", async () => {
  const { journal } = savedRecords();
  await journal.start(['upload'], 40);
  expect([journal.progressOf('upload'), journal.resultOf('upload')]).toEqual([40, undefined]);
  await journal.end('upload', 'done');
  expect([journal.progressOf('upload'), journal.resultOf('upload')]).toEqual([undefined, 'done']);
});

it('rejects a start that could not be stored, so that the call has no effect', async () => {
  const journal = new Journal({ read: () => undefined, write: () => Promise.reject(new Error('Full.')) });
  await expect(journal.start(['pay'])).rejects.toThrow('Full.');
});
