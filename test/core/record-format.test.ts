import { expect, it } from 'vitest';
import { asStored, recordFormat } from '../../lambda/core/record-format.ts';

interface Note {
  text: string;
  tags?: string[];
}

// A kind of record as two releases know it. The second added tags, which the first would lose.
const first = recordFormat<Note>('note', { readers: { 1: asStored } });
const second = recordFormat<Note>('note', {
  readers: { 1: (stored) => ({ ...(stored as Note), tags: [] }), 2: asStored },
  versionFor: ({ tags }) => (tags?.length ? 2 : 1),
});

it('reads each version with its own reader', () => {
  expect(second.read(first.write({ text: 'old' }))).toEqual({ text: 'old', tags: [] });
  expect(second.read(second.write({ text: 'new', tags: ['a'] }))).toEqual({ text: 'new', tags: ['a'] });
});

it('writes the lowest version that holds the record, which the release before can read', () => {
  expect(second.write({ text: 'plain' })).toBe('{"format":1,"text":"plain"}');
  expect(first.read(Buffer.from(second.write({ text: 'plain' })))).toEqual({ text: 'plain' });
});

it.each([
  [
    second.write({ text: 'secret', tags: ['a'] }),
    'has format 2, and this release reads up to 1. Upgrade a2a-cdk.',
  ],
  ['{"text":"secret"}', 'has no format version.'],
  ['{"format":"constructor"}', 'has no format version.'],
  ['null', 'has no format version.'],
  ['{"format":1,"text":"sec', 'is not JSON.'],
])('refuses %s', (body, problem) => {
  expect(() => first.read(body)).toThrow(`The stored note ${problem}`);
});

it('refuses a second version with no rule for when to write it', () => {
  expect(() => recordFormat('note', { readers: { 1: asStored, 2: asStored } })).toThrow('needs versionFor');
});
