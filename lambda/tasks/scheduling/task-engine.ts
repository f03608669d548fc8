import type { Clock } from '../../core/clock.ts';
import type { AgentOptions } from '../../agent/options.ts';
import type { AgentRunner, Surroundings } from '../../agent/agent-runner.ts';
import type { ContextLocks } from './context-locks.ts';
import type { LocalRun } from './local-runs.ts';
import type { Backend, PushSender } from '../ports.ts';
import type { TaskLog } from '../log/task-log.ts';
import type { TaskReader } from '../log/task-reader.ts';
import type { WakeUps } from '../wake-up-sender.ts';

/** What one instance's steps share. */
export interface Core {
  readonly serverId: string;
  readonly options: AgentOptions;
  readonly agent: AgentRunner;
  readonly surroundings: Surroundings;
  readonly backend: Backend;
  readonly pushSender: PushSender;
  /** Throws when the outbound policy forbids the URL. */
  readonly checkUrl: (url: string, options?: { anyHost: boolean }) => void;
  readonly log: TaskLog;
  readonly reader: TaskReader;
  readonly locks: ContextLocks;
  readonly wakeUps: WakeUps;
  readonly clock: Clock;
  readonly leaseMs: number;
  readonly streamMs: number;
  /** By task key. */
  readonly localRuns: Map<string, LocalRun>;
  /** Aborts when the server starts to shut down, and again when its grace period is over. */
  readonly closing: AbortSignal;
  readonly closed: AbortSignal;
  /** Keeps the process alive for work that no request awaits. A failure is logged. */
  background(work: Promise<unknown>): void;
}
