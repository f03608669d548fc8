import { readFileSync } from 'node:fs';
import type { AwsCall } from '../test/rig/aws-endpoint.ts';
import type { LambdaFunction } from '../test/rig/lambda-function.ts';
import type { Instance, Invocation } from '../test/rig/lambda-instance.ts';

export { now } from '../test/rig/aws-endpoint.ts';

export interface Writes {
  writes: number;
  bytes: number;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];
}

export const median = (values: number[]): number => percentile(values, 50);

export function medianOf<Key extends string>(samples: Record<Key, number>[], key: Key): number {
  return median(samples.map((sample) => sample[key]));
}

/** Round by round, since the two samples of a round saw the machine in the same state. */
export const ratios = (values: number[], bases: number[]): number[] =>
  values.map((value, round) => value / bases[round]);

/** Gives every subject one go in each round, so that a slow spell of the machine falls on all of them. */
export async function interleave<Subject, Sample>(
  subjects: Subject[],
  rounds: number,
  measure: (subject: Subject) => Promise<Sample>,
): Promise<Sample[][]> {
  const samples = subjects.map((): Sample[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, subject] of subjects.entries()) samples[index].push(await measure(subject));
  }
  return samples;
}

export const isStoreCall = ({ action }: AwsCall): boolean => /^(dynamodb|s3|sqs):/.test(action);

/** Whole request bodies, so the bytes include the table's name and each condition. */
export function storeWrites(calls: AwsCall[]): Writes {
  const writes = calls.filter((call) => isStoreCall(call) && /:(Put|Delete|Send)/.test(call.action));
  return { writes: writes.length, bytes: sum(writes.map(({ requestBytes }) => requestBytes)) };
}

/** An invocation goes on after its response has ended, and that work is billed too. */
export async function lastInvocation({ invocations }: LambdaFunction): Promise<Invocation> {
  const invocation = invocations.at(-1)!;
  await invocation.done;
  return invocation;
}

/** The most memory that a living instance has held. Off Linux, the most at the end of an invocation. */
export function peakBytes({ invocations }: LambdaFunction, instance: Instance): number {
  if (process.platform === 'linux')
    return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${instance.pid}/status`, 'utf8'))![1]);
  return Math.max(...invocations.map((each) => (each.instance === instance && each.rssBytes) || 0));
}
