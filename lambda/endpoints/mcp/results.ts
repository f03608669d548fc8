// A task as a tool's result. A model reads it, so an unfinished one says how to go on.
import type { CallToolResult } from '@modelcontextprotocol/server';
import type { Json } from '../../core/content.ts';
import { plainState } from '../../core/task-state.ts';
import type { WireArtifact, WireMessage, WirePart, WireTask } from '../../core/wire.ts';
import type { TaskView } from '../../tasks/log/task-view.ts';
import type { CallerTasks } from '../shared/caller-tasks.ts';
import { answerData, answerText, artifactsSince, turnsOf } from '../shared/outputs.ts';
import { isPlainText, type Pause, pauseOf, sentencesOf, textIn } from '../shared/pause.ts';
import { blocksOf, outlinesOf, withChunksJoined } from './content.ts';

/** Who can approve on this call. */
export interface Approvers {
  form: boolean;
  model: boolean;
  /** Where a person can reach the agent instead, if that is known. */
  agentUrl: string | undefined;
}

interface Summary {
  contextId: string;
  taskId?: string;
  state: string;
  questionId?: string;
  next?: string;
}

interface Outputs {
  text?: string;
  data?: Json;
  artifacts?: WireArtifact[];
}

const after = (...sentences: (string | undefined)[]): string => sentences.filter(Boolean).join(' ');

const TO_WAIT = 'Call this tool again with only this taskId';

function resultOf(
  summary: Summary,
  { text, data, artifacts = [] }: Outputs,
  isError: boolean,
): CallToolResult {
  const outlines = outlinesOf(artifacts).filter(
    (outline) => data === undefined || Object(outline).data !== data,
  );
  return {
    content: [
      ...(text ? [{ type: 'text', text } as const] : []),
      ...blocksOf(artifacts, summary.taskId ?? 'reply'),
      { type: 'text', text: JSON.stringify(summary) },
    ],
    structuredContent: {
      ...summary,
      ...(text && { text }),
      ...(data !== undefined && { data }),
      ...(outlines.length > 0 && { artifacts: outlines }),
    },
    isError,
  };
}

export const questionIdOf = (pauseId: string): string => pauseId.slice(0, 8);

function summaryOf({ header, state, status, paused, awaitsApproval }: TaskView, next?: string): Summary {
  return {
    contextId: header.contextId,
    taskId: header.id,
    state: awaitsApproval ? 'auth-required' : state,
    ...(paused && status.message && { questionId: questionIdOf(status.message.messageId) }),
    ...(next && { next }),
  };
}

export function howToApprove(taskId: string, { form, model, agentUrl = '<agent URL>' }: Approvers): string {
  const toDecline = 'To decline, call this tool again with this taskId and questionId, and the message "no".';
  if (model)
    return 'Ask the user, then call this tool again with this taskId and questionId, and the message "yes" or "no".';
  if (form) return `Only the user can approve. ${TO_WAIT} to show them the form. ${toDecline}`;
  return (
    'Only a person can approve, and this client cannot show them a form. Tell the user that they can approve from a ' +
    `client that supports elicitation in MCP 2026-07-28, or by running, with this client's credential: a2a-cdk send ${agentUrl} yes --task ${taskId}. Do not run that for them. ` +
    `The agent's author can allow approval from here with mcp({ modelMayApprove: true }). ${toDecline}`
  );
}

function howToAnswer({ question }: Pause, taskId: string, approvers: Approvers): string {
  if (!question) return howToApprove(taskId, approvers);
  return question.needsCredentials
    ? 'Tell the user what the agent needs. Once that is done, call this tool again with this taskId and questionId, and a message.'
    : 'Call this tool again with this taskId and questionId, and the answer as message. Ask the user if you do not know it.';
}

function attachedAs(name: string, parts: WirePart[]): WireArtifact[] {
  const files = parts.filter((part) => !isPlainText(part));
  return files.length > 0 ? [{ artifactId: name, name, parts: files }] : [];
}

export function replyResult({ contextId = '', parts }: WireMessage): CallToolResult {
  const outputs = { text: textIn(parts), artifacts: attachedAs('answer', parts) };
  return resultOf({ contextId, state: 'completed' }, outputs, false);
}

/** A call that changed nothing. It still names the task, if there is one. */
export function errorResult(text: string, view?: TaskView, next?: string): CallToolResult {
  return view
    ? resultOf(summaryOf(view, next), { text }, true)
    : { content: [{ type: 'text', text }], isError: true };
}

/** How a model finds the task of a call whose result it never got. */
export function latestTasksResult(latest: WireTask[]): CallToolResult {
  const lines = latest.map(({ id, status }) => {
    const seconds = Math.round((Date.now() - Date.parse(status.timestamp)) / 1000);
    return `- ${id}: ${plainState(status.state)} for ${seconds} s`;
  });
  const problem = 'Give a message, or the taskId of a task to wait for.';
  return errorResult(lines.length > 0 ? [`${problem} Your latest tasks are:`, ...lines].join('\n') : problem);
}

interface Shown {
  /** The first turn that the model has not seen. */
  fromTurn: number;
  approvers: Approvers;
  /** What became of this call's own answer, if it was not used. */
  notice?: string;
  askedToCancel?: boolean;
}

export async function taskResult(view: TaskView, tasks: CallerTasks, shown: Shown): Promise<CallToolResult> {
  const { state, status, header } = view;
  const said = status.message?.parts ?? [];
  if (view.awaitsApproval) {
    const next = `Neither you nor the user can decide this from here. ${TO_WAIT} to wait for the decision.`;
    return resultOf(summaryOf(view, after(shown.notice, next)), { text: textIn(said) }, false);
  }
  if (!view.settled) {
    const next = `The task is still running. ${TO_WAIT} to get its result. Do not send the message again.`;
    return resultOf(summaryOf(view, after(shown.notice, next)), { text: textIn(said) }, false);
  }

  const pause = pauseOf(view);
  const answers = turnsOf(view).flatMap((turn) => (turn < shown.fromTurn ? [] : answerText(view, turn)));
  const ending = pause
    ? sentencesOf(pause)
    : [textIn(said) || (state === 'completed' ? '' : `The task is ${state}.`)];
  const records = Map.groupBy(view.kept, ({ artifactId }) => artifactId);
  const stored = artifactsSince(view, shown.fromTurn).map((artifact) =>
    (records.get(artifact.artifactId)?.length ?? 0) > 1 ? withChunksJoined(artifact) : artifact,
  );
  const outputs = {
    text: [...answers, ...ending].filter(Boolean).join('\n\n'),
    data: answerData(view),
    artifacts: [
      ...(await Promise.all(stored.map((artifact) => tasks.withUrls(artifact)))),
      ...attachedAs('status', pause ? (pause.question?.attached ?? []) : said),
    ],
  };
  const next = after(shown.notice, pause && howToAnswer(pause, header.id, shown.approvers));
  const wentWell = pause || state === 'completed' || (state === 'canceled' && shown.askedToCancel);
  return resultOf(summaryOf(view, next), outputs, !wentWell);
}
