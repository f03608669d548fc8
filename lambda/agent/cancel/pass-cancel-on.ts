// A canceled task may have left work running or paused elsewhere. Its calls' checkpoints say where.
import type { Invokable } from '../../core/contracts/invokable.ts';
import { durableClients, remoteTasksOf, unnamedTask } from '../../core/contracts/remote-tasks.ts';
import type { AgentContext, Tool } from '../../core/contracts/tool.ts';
import { misuse } from '../../core/errors.ts';
import { nestedSessionKey } from '../../core/keys.ts';
import { CALL_FORMAT } from '../../executors/delegation/delegate.ts';
import { Session, type SessionPlace } from '../../turn/session/session.ts';
import type { Call } from '../../turn/session/session-data.ts';
import type { UnheardCancel } from '../../turn/turn-runner.ts';
import { callEach } from '../../turn/user-code.ts';
import { AgentInstance } from '../agent-instance.ts';
import type { AgentOptions } from '../options.ts';

const canceling = new WeakMap<AgentContext, { place: SessionPlace; tools: Tool[] }>();

/** For an `onCancel`, given its context: the tools of the agent whose task was canceled. */
export function toolsOf(context: AgentContext): Tool[] {
  return canceling.get(context)?.tools ?? [];
}

function withInnerCalls(call: Call): Call[] {
  return [call, ...Object.values(call.inner ?? {}).flatMap(withInnerCalls)];
}

const isUnlisted = (error: unknown): boolean => (error as Error | undefined)?.name === 'TaskNotListed';
const mayPass = (error: unknown): boolean =>
  isUnlisted(error) || (error as { retryable?: boolean } | undefined)?.retryable === true;

/** Resolves to what may succeed on another try. */
export async function passCancelOn(
  instance: AgentInstance,
  { data, place }: Session,
  context: AgentContext,
  onlyCalls?: string[],
): Promise<UnheardCancel | undefined> {
  canceling.set(context, { place, tools: instance.tools });
  const calls = [data.turn, ...data.paused, ...(data.sleeping ?? []), ...(data.abandoned ?? [])]
    .flatMap((owner) => (owner?.taskId === context.taskId ? owner.calls : []))
    .flatMap(withInnerCalls)
    .filter(({ id, status }) => status !== 'done' && (onlyCalls?.includes(id) ?? true));
  const cancelRemote = ([taskId, name]: [string, string]): Promise<void> => {
    const client = durableClients.get(name);
    if (client) return client.cancel(taskId, context);
    throw misuse(
      new Error('Its durable A2AAgent is not in this process. Make it at the top level of a module.'),
    );
  };
  const failures = await Promise.all(
    calls.map(async (call) => {
      const remoteTasks = Object.entries(call.remoteTasks ?? {});
      const errors = [
        ...(await callEach(place.clock, 'onCancel', [call], () => instance.executor.cancel(call, context))),
        ...(await callEach(place.clock, 'Canceling a remote task', remoteTasks, cancelRemote)),
      ];
      return errors.filter(mayPass).map((error) => ({ id: call.id, error }));
    }),
  );
  const failed = failures.flat();
  const { error } = failed.find((each) => !isUnlisted(each.error)) ?? failed[0] ?? {};
  return error ? { calls: failed.map(({ id }) => id), error, isUnlisted: isUnlisted(error) } : undefined;
}

/** For an `onCancel`, given its context: passes the cancel on to a local agent's task, by default its latest. */
export async function cancelLocalTask(
  options: AgentOptions,
  task: { contextId: string; taskId?: string },
  parent: AgentContext,
): Promise<void> {
  const place = canceling.get(parent)?.place;
  if (!place) return;
  const { contextId } = task;
  const instance = await AgentInstance.create(options, { ...parent, contextId }, place.clock);
  try {
    const key = nestedSessionKey(parent.contextKey, place.key, options.name, contextId);
    const session = await Session.open({
      ...place,
      store: instance.sessionStore ?? place.store,
      key,
    });
    const { sleeping, turn } = session.data;
    // While this one sleeps, the latest turn may be another task's.
    const taskId =
      task.taskId ?? (sleeping?.findLast((each) => each.parentTaskId === parent.taskId) ?? turn)?.taskId;
    const unheard = taskId && (await passCancelOn(instance, session, { ...parent, contextId, taskId }));
    if (unheard) throw unheard.error;
  } finally {
    await instance.close();
  }
}

/** For an `onCancel`: cancels what a saved call left running or paused. */
export async function cancelDelegated(
  agent: Invokable,
  saved: unknown,
  context: AgentContext,
): Promise<void> {
  if (!saved) return;
  const { contextId, taskId, sent } = CALL_FORMAT.open(saved);
  const remoteId = taskId ?? (sent && unnamedTask(sent, contextId));
  const { options } = agent as { options?: AgentOptions };
  if (options && contextId) await cancelLocalTask(options, { contextId, taskId }, context);
  else if (remoteId) await remoteTasksOf(agent)?.cancel(remoteId, context);
}
