import { join } from 'node:path';
import { CODE_ROOT } from './own-package.ts';

const OURS = ['lambda', 'cli'].map((folder) => join(CODE_ROOT, folder, '/'));

/** Those lines of a stack that are in the user's code. */
export function ownFrames(stack = ''): string[] {
  return stack
    .split('\n')
    .filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line) && !/node:|node_modules/.test(line))
    .filter((line) => !OURS.some((folder) => line.includes(folder)));
}
