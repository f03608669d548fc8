// Each route shows a caller only its own tasks and contexts, which the keys of their records see to.
import type { Caller } from '../../lambda/core/contracts/turn.ts';
import type { Workspace } from '../../lambda/core/contracts/workspace.ts';
import { contextKeyOf } from '../../lambda/core/keys.ts';
import { AccessDenied } from '../../lambda/http/auth/authenticator.ts';
import { Failure } from '../../lambda/http/failures.ts';
import { Refusal } from '../../lambda/tasks/refusal.ts';
import type { SandboxWorkspace } from '../../lambda/workspace/client.ts';
import { WorkspaceError } from '../../lambda/workspace/limits.ts';
import { type ConsoleAgent, engineOf } from './console-agent.ts';
import type { Recorder } from './record/recorder.ts';
import type { Status } from './replies.ts';
import { labelOf, TaskStory } from './task-story.ts';

interface Asked {
  agents: ConsoleAgent[];
  recorder: Recorder;
  agent: ConsoleAgent;
  query: URLSearchParams;
  authenticate: () => Promise<Caller>;
}

const MAX_LABELS = 100;

async function storyOf({ agent, agents, recorder, query, authenticate }: Asked): Promise<TaskStory> {
  return TaskStory.of(
    { agent, caller: await authenticate(), taskId: query.get('task') ?? '' },
    agents,
    recorder,
  );
}

async function inWorkspace<Result>(
  { agent, query, authenticate }: Asked,
  work: (workspace: Pick<Workspace, 'read' | 'list'>) => Promise<Result>,
): Promise<Result> {
  const caller = await authenticate();
  const { serverId, backend } = await engineOf(agent, caller);
  const workspace = backend.workspaces!(contextKeyOf(serverId, caller, query.get('context') ?? ''));
  return work((workspace as SandboxWorkspace).passive()).catch((error: unknown) => {
    throw error instanceof WorkspaceError ? new Failure('INVALID_PARAMS', error.message) : error;
  });
}

async function status({ agents, recorder, authenticate }: Asked): Promise<Status> {
  const { id } = await authenticate();
  return {
    caller: id,
    agents: agents.map(({ name, url, agent, load }) => ({
      name,
      path: new URL(url).pathname,
      hasApprovers: Boolean(agent?.options.access?.approvers),
      load,
    })),
    requestProblem: recorder.requestProblems.get(id),
  };
}

async function labels({ agent, query, authenticate }: Asked): Promise<object> {
  const caller = await authenticate();
  const tasks = [];
  for (const taskId of query.getAll('task').slice(0, MAX_LABELS))
    tasks.push(...(await labelOf({ agent, caller, taskId })));
  return { tasks };
}

async function traces(asked: Asked): Promise<object> {
  const story = await storyOf(asked).catch((error: unknown) => {
    if (!(error instanceof AccessDenied || error instanceof Refusal)) throw error;
  });
  return { traces: story?.traces() ?? [] };
}

function found<Value>(value: Value | undefined | false, problem: string): Value {
  if (!value) throw new Failure('METHOD_NOT_FOUND', problem);
  return value;
}

export const ROUTES = new Map<string, (asked: Asked) => Promise<object>>([
  ['GET /console/status', status],
  ['GET /console/labels', labels],
  ['GET /console/traces', traces],
  ['GET /console/insights', async (asked) => (await storyOf(asked)).insights()],
  ['GET /console/inspect', async (asked) => (await storyOf(asked)).inspection()],
  [
    'GET /console/span',
    async (asked) =>
      found((await storyOf(asked)).detailsOf(asked.query.get('span') ?? ''), 'This span is no longer kept.'),
  ],
  [
    'POST /console/skip',
    async (asked) => ({
      skipped: found(
        await (await storyOf(asked)).skip(asked.query.get('sleep') ?? ''),
        'That sleep is over.',
      ),
    }),
  ],
  ['GET /console/files', async (asked) => ({ files: await inWorkspace(asked, (own) => own.list()) })],
  [
    'GET /console/file',
    async (asked) =>
      found(await inWorkspace(asked, (own) => own.read(asked.query.get('path') ?? '')), 'That file is gone.'),
  ],
]);
