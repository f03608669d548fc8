// The runtime differs under `a2a-cdk dev` only where it finds these hooks, which nothing else sets.
import type { Model } from '../core/contracts/model.ts';
import type { Observation, ObservedContent } from './observations.ts';

export interface DevHooks {
  /** Answers in Bedrock's place. */
  readonly model: Model | undefined;
  /** The other agents that are being served, in the form of A2A_CONNECTIONS. */
  readonly connections: Record<string, object>;
  /** Hears what the active span was given, gave or threw. None of it reaches an exporter. */
  note(content: ObservedContent): void;
  /** Hears all that a served turn observes, whether or not its log keeps that. */
  observe(observation: Observation, content?: ObservedContent): void;
  /** Hears each line for the log, at any level, and what only a developer needs to be told. */
  log(level: string, message: string, fields: Record<string, unknown>): void;
  /** The key of a callback that ends this sleep early. */
  skipKeyOf(journal: string, sleep: string): string;
}

/** Global, since an unbundled package may bring another copy of the runtime. */
export const DEV_HOOKS = Symbol.for('a2a-cdk.devHooks');

export function devHooks(): DevHooks | undefined {
  return (globalThis as { [DEV_HOOKS]?: { getStore(): DevHooks | undefined } })[DEV_HOOKS]?.getStore();
}
