/** A problem for each name in `given` that `known` lacks. `prefix` leads to `given`, as in `rollout.`. */
export function unknownNames(prefix: string, given: object, known: object, noun = 'option'): string[] {
  return Object.keys(given)
    .filter((name) => !Object.hasOwn(known, name))
    .map((name) => `'${prefix}${name}' is no ${noun}; use ${Object.keys(known).join(', ')}.`);
}
