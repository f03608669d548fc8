import type { Construct } from 'constructs';

/** Throws one error that lists every problem, so that they can be mended in one pass. */
export function refuseProps(construct: Construct, problems: string[]): void {
  if (problems.length === 0) return;
  throw new Error([`Invalid props for ${construct.node.path}:`, ...problems].join('\n  - '));
}
