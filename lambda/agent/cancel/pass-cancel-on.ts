// A canceled task may have left work running or paused elsewhere. Its calls' checkpoints say where.
import { callEach } from '../../turn/user-code.ts';
import { EXECUTE } from '../../executors/execute.ts';
import { AgentInstance } from '../agent-instance.ts';
import { nestedSessionKey } from '../../core/keys.ts';
import type { AgentOptions } from '../options.ts';
import { Session, type SessionPlace } from '../../turn/session/session.ts';
import type { AgentContext, Tool } from '../../core/contracts/tool.ts';

const canceling = new WeakMap<AgentContext, { place: SessionPlace; tools: Tool[] }>();

/** For an `onCancel`, given its context: the tools of the agent whose task was canceled. */
export function toolsOf(context: AgentContext): Tool[] {
  return canceling.get(context)?.tools ?? [];
}

export async function passCancelOn(
  instance: AgentInstance,
  { data, place }: Session,
  context: AgentContext,
): Promise<void> {
  canceling.set(context, { place, tools: instance.tools });
  const calls = [data.turn, ...data.paused, ...(data.abandoned ?? [])]
    .flatMap((owner) => (owner?.taskId === context.taskId ? owner.calls : []))
    .filter(({ status }) => status !== 'done');
  const { behavior, tools } = instance;
  await callEach(place.clock, 'onCancel', calls, ({ name, checkpoint }) => {
    const owner = name === EXECUTE && behavior.execute ? behavior : tools.find((tool) => tool.name === name);
    return owner?.onCancel?.(checkpoint, context);
  });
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
    const taskId = task.taskId ?? session.data.turn?.taskId;
    if (taskId) await passCancelOn(instance, session, { ...parent, contextId, taskId });
  } finally {
    await instance.close();
  }
}
