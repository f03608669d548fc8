// The tasks that a task gave the other served agents.
import { endUserOf, readEndUser } from '../../lambda/core/access/end-user.ts';
import { taskKeyOf } from '../../lambda/tasks/log/ownership.ts';
import { STATUS_ONLY } from '../../lambda/tasks/log/task-reader.ts';
import { type ConsoleAgent, engineOf, type TaskPlace } from './console-agent.ts';
import { entriesOf } from './journals.ts';
import type { SpanTrees } from './record/span-trees.ts';

/** Any call that this process has traced. */
function traced({ taskId }: TaskPlace, trees: SpanTrees): TaskPlace[] {
  return trees.ofTask(taskId).flatMap((joined) =>
    joined.slice(1).map(({ scope: { agent, caller }, taskId: below }) => {
      const { id, endUserHeader } = caller!;
      return {
        agent,
        taskId: below!,
        caller: { id, onBehalfOf: endUserHeader ? readEndUser(endUserHeader) : undefined },
      };
    }),
  );
}

/** A durable call can outlast its trace. Its journal names the task, but neither the agent nor the end user. */
async function journaled({ agent, caller, taskId }: TaskPlace, agents: ConsoleAgent[]): Promise<TaskPlace[]> {
  if (agents.length === 1) return [];
  const engine = await engineOf(agent, caller);
  const ids = (await entriesOf(engine, taskKeyOf(engine, caller, taskId))).flatMap((entry) => {
    const note = entry.kind === 'note' && entry.state === 'ended' ? entry.result.value : undefined;
    return (note as { taskId?: string } | null | undefined)?.taskId ?? [];
  });
  const { id, onBehalfOf: user } = caller;
  const onBehalfOf = endUserOf({ id, claims: {}, onBehalfOf: user && { ...user, claims: {} } }, []);
  const found: TaskPlace[] = [];
  for (const other of agents.filter((each) => each !== agent)) {
    for (const as of [{ id: agent.name }, { id: agent.name, onBehalfOf }]) {
      const theirs = await engineOf(other, as);
      for (const each of ids) {
        if (await theirs.reader.read(taskKeyOf(theirs, as, each), STATUS_ONLY))
          found.push({ agent: other, caller: as, taskId: each });
      }
    }
  }
  return found;
}

/** The task itself comes first. */
export async function withRelated(
  top: TaskPlace,
  agents: ConsoleAgent[],
  trees: SpanTrees,
): Promise<TaskPlace[]> {
  const places = new Map([[top.taskId, top]]);
  for (const place of places.values()) {
    // An agent may not have started.
    const below = [...traced(place, trees), ...(await journaled(place, agents).catch(() => []))];
    for (const each of below) if (!places.has(each.taskId)) places.set(each.taskId, each);
  }
  return [...places.values()];
}
