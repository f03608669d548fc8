import { expect, it } from 'vitest';
import { shorten, startOf } from '../../lambda/core/text.ts';

it.each([
  ['', 3, ''],
  ['abc', 0, ''],
  ['abcd', 3, 'abc'],
  ['a📦', 3, 'a📦'],
  ['a📦d', 3, 'a📦'],
  ['ab📦', 3, 'ab'],
  ['📦', 1, ''],
])('takes from %j at most %i units as %j', (text, most, start) => {
  expect(startOf(text, most)).toBe(start);
});

it.each([
  ['a📦', 'a📦'],
  ['abcde', 'abc\n[2 more characters were left out.]'],
  ['ab📦e', 'ab\n[3 more characters were left out.]'],
])('shortens %j to three characters as %j', (text, shortened) => {
  expect(shorten(text, 3)).toBe(shortened);
});
