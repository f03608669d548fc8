import type { Agent } from '../../lambda/agent/define-agent.ts';
import type { CallerName } from '../../lambda/core/contracts/task-event.ts';
import type { Caller } from '../../lambda/core/contracts/turn.ts';
import type { OpenApp } from '../../lambda/hosts/node/app.ts';
import type { Mount } from '../../lambda/hosts/node/mount.ts';
import { Failure } from '../../lambda/http/failures.ts';
import type { TaskEngine } from '../../lambda/tasks/scheduling/task-engine.ts';
import type { LoadStatus } from './replies.ts';

/** What the console needs of a served agent. */
export interface ConsoleAgent {
  readonly name: string;
  readonly agent: Agent | undefined;
  readonly mount: Mount;
  readonly url: string;
  readonly load: LoadStatus;
  readonly opened: Promise<OpenApp | Error>;
}

/** A task, with what it takes to read it. */
export interface TaskPlace {
  agent: ConsoleAgent;
  caller: CallerName;
  taskId: string;
}

export async function engineOf({ opened }: ConsoleAgent, caller: CallerName): Promise<TaskEngine> {
  const open = await opened;
  if (open instanceof Error) throw new Failure('UNAVAILABLE', 'The agent did not start.');
  return open.tasks.engineFor({ caller: caller as Caller });
}
