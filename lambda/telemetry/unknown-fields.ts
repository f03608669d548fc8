import { unknownOptionIn } from '../core/known-options.ts';
import { log } from './log.ts';

/** For objects that have always been allowed more fields, which programs may rely on. */
export function warnOfUnknownFields(owner: string, given: unknown, known: object): void {
  const problem = unknownOptionIn(owner, given, known);
  if (problem) log.warnOnce(problem);
}
