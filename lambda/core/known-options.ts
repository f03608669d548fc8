/** Every name of an options type. The compiler keeps the two in step. */
export type OptionNames<Options> = Record<keyof Options, true>;

/** A sentence that names the first unknown option, if there is one. */
export function unknownOptionIn(owner: string, given: unknown, known: object): string | undefined {
  // An instance of a class has fields of its own.
  if (!given || Object.getPrototypeOf(given) !== Object.prototype) return undefined;
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(known, name));
  if (unknown === undefined) return undefined;
  return `${owner} has no option ${unknown}. It takes ${Object.keys(known).join(', ')}.`;
}

/** Nothing checks types before `dev` or a bundle runs, and a misspelt guard would silently not guard. */
export function refuseUnknownOptions(owner: string, given: object | undefined, known: object): void {
  const problem = unknownOptionIn(owner, given, known);
  if (problem) throw new TypeError(problem);
}
