import { expect, it } from 'vitest';
import { clip } from '../../cli/clip.ts';

it.each([
  ['abc', 'abc'],
  ['abcd', 'abc…'],
  ['a📦d', 'a📦…'],
  ['ab📦', 'ab…'],
])('clips %j to three characters as %j', (text, clipped) => {
  expect(clip(text, 3)).toBe(clipped);
});
