import { isObject } from '../../core/json-shape.ts';
import { refuseUnknownOptions } from '../../core/known-options.ts';

/** What an option must be, and the test for that. */
type OptionRule = [expected: string, holds: (value: unknown) => boolean];

export const BOOLEAN: OptionRule = ['true or false', (value) => typeof value === 'boolean'];

/** Nothing checks types before `dev` or a bundle runs, and `'false'` would switch an option on. */
export function checkOptions<Options extends object>(
  owner: string,
  given: Options,
  rules: Record<keyof Options, OptionRule>,
): void {
  if (!isObject(given)) throw new TypeError(`${owner} takes an object of options.`);
  refuseUnknownOptions(owner, given, rules);
  for (const [name, [expected, holds]] of Object.entries<OptionRule>(rules)) {
    const value = given[name as keyof Options];
    if (value !== undefined && !holds(value)) throw new TypeError(`${owner}: ${name} must be ${expected}.`);
  }
}
