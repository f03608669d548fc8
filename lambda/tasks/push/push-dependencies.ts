import type { TaskRecords } from '../log/task-records.ts';
import type { PushSender } from '../ports.ts';
import type { TaskOptions } from '../task-options.ts';
import type { WakeUpSender } from '../wake-up-sender.ts';

export interface PushDependencies extends TaskRecords {
  readonly options: TaskOptions;
  readonly wakeUps: WakeUpSender;
  readonly pushSender: PushSender;
  /** Throws when the outbound policy forbids the URL. */
  readonly checkUrl: (url: string, options?: { anyHost: boolean }) => void;
  /** Aborts when the server starts to shut down. */
  readonly closing: AbortSignal;
}
