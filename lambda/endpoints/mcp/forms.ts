// A pause as a form for the person at the client, and what comes back from it.
import {
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  ProtocolError,
  ProtocolErrorCode,
} from '@modelcontextprotocol/server';
import { canonicalJson, keyOf } from '../../core/keys.ts';
import type { TaskView } from '../../tasks/log/task-view.ts';
import type { Answer, CallerTasks } from '../shared/caller-tasks.ts';
import { answerText } from '../shared/outputs.ts';
import { NO_ANSWER, type Pause, pauseOf, sentencesOf, withDecisions } from '../shared/pause.ts';
import type { CallArguments } from './arguments.ts';

const FORM = 'reply';
/** The stock client fails a call at its tenth round. */
const MAX_FORMS = 9;

/** What a client sends back with a form. */
export interface FormReturn {
  state: unknown;
  responses: Record<string, unknown> | undefined;
}

interface Returned {
  view: TaskView;
  /** How many forms this call has shown. */
  forms: number;
  /** Unset where the pause has been answered meanwhile. */
  pause: Pause | undefined;
}

/** No form may ask for a secret, and none can show a file. */
export function fitsForm({ question }: Pause, formsShown: number): boolean {
  return formsShown < MAX_FORMS && !question?.needsCredentials && !question?.attached.length;
}

const approvalField = (index: number): string => `approve${index + 1}`;

/** Ties a form to its pause and its call. It needs no key, since it only selects among the caller's own pauses. */
function checker(args: CallArguments): (pauseId: string) => string {
  const call = keyOf(canonicalJson(args));
  return (pauseId) => keyOf('mcp-form', pauseId, call);
}

export function formFor(
  view: TaskView,
  pause: Pause,
  args: CallArguments,
  formsShown: number,
): InputRequiredResult {
  const { question, approvals } = pause;
  const said = [answerText(view, view.turn), ...sentencesOf(pause)];
  const properties = {
    ...(question && { answer: { type: 'string', title: 'Your answer' } as const }),
    ...Object.fromEntries(
      approvals.map(({ tool, text }, index) => [
        approvalField(index),
        { type: 'boolean', title: `Approve ${tool}`, description: text } as const,
      ]),
    ),
  };
  const form = inputRequired.elicit({
    message: said.filter(Boolean).join('\n\n'),
    requestedSchema: { type: 'object', properties, required: Object.keys(properties) },
  });
  const requestState = [view.header.id, formsShown + 1, checker(args)(pause.id)].join(':');
  return inputRequired({ inputRequests: { [FORM]: form }, requestState });
}

/** The client could have written the state, so it counts only as far as the caller's own task bears it out. */
export async function checkState(
  { state }: FormReturn,
  args: CallArguments,
  tasks: CallerTasks,
): Promise<Returned> {
  const [, taskId, forms, check] =
    (typeof state === 'string' && /^([\da-f-]{36}):(\d):(.+)$/.exec(state)) || [];
  const view = taskId ? await tasks.find(taskId) : undefined;
  const checkFor = checker(args);
  const asked = view?.history.findLast(
    ({ role, messageId }) => role === 'ROLE_AGENT' && checkFor(messageId) === check,
  );
  if (!view || !asked) {
    const problem = 'requestState is not one that this call was given, or its task has expired.';
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, problem);
  }
  const pause = pauseOf(view);
  return { view, forms: Number(forms), pause: pause?.id === asked.messageId ? pause : undefined };
}

/** Undefined where the form came back incomplete. To decline one with approvals is to deny them. */
export function answerIn({ responses }: FormReturn, pause: Pause): Answer | 'dismissed' | undefined {
  const { question, approvals } = pause;
  const response = inputResponse(responses, FORM);
  if (response.kind !== 'elicit') return undefined;
  if (response.action === 'decline' && approvals.length > 0) {
    const denied = approvals.map(() => false);
    return withDecisions(pause, denied, { parts: [], added: question ? [NO_ANSWER] : [] });
  }
  if (response.action !== 'accept') return 'dismissed';

  const { content = {} } = response;
  const text = typeof content.answer === 'string' && content.answer.trim() ? content.answer : undefined;
  const decisions = approvals.map((_, index) => content[approvalField(index)]);
  if ((question && !text) || !decisions.every((each) => typeof each === 'boolean')) return undefined;
  return withDecisions(pause, decisions, { parts: question ? [{ text }] : [] });
}
