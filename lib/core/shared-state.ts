/**
 * One value for all the copies of this package in an app, such as its CommonJS and ES builds, or two versions.
 * Other releases read it too, so a value of another shape needs another name.
 */
export function sharedState<Value>(name: string, initial: Value): Value {
  return ((globalThis as Record<symbol, unknown>)[Symbol.for(`a2a-cdk.${name}`)] ??= initial) as Value;
}
