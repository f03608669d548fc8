// How a turn enters the model's history, and how it leaves it fit for the next.
import { keyOf } from '../../core/keys.ts';
import { MAX_TOOL_RESULT_CHARACTERS } from '../../core/limits.ts';
import { shorten } from '../../core/text.ts';
import { errorResult, startsExchange, textBlock } from '../../models/history.ts';
import { withDecisionsInWords } from '../../turn/pauses.ts';
import type { Call, SavedMessage, SessionData } from '../../turn/session/session-data.ts';
import type { TurnRun } from '../../turn/turn-run.ts';
import { saveContent } from './save-content.ts';
import { NOT_RUN } from './tool-calls/results.ts';
import { applyAnswer } from './tool-calls/tool-calls.ts';
import { trimHistory } from './trim-history.ts';

const MAX_QUOTED_CHARACTERS = 2000;
const REJOINS = 'An earlier request goes on, with the calls that were waiting.';
/** A caller may send credentials in its answer, though it should not. A model gets this in their place. */
export const SECRET_ANSWER = '[The caller has answered the request for credentials.]';

/** What the request says besides its message. */
export function requestNotes({ request: { referencedTasks, acceptedOutputModes } }: TurnRun): string[] {
  const notes = referencedTasks.map(
    ({ id, state, text }) =>
      `[The caller refers to task ${id} (${state}). Its result: ${shorten(text, MAX_TOOL_RESULT_CHARACTERS)}]`,
  );
  if (acceptedOutputModes.some((mode) => !/^(text(\/plain|\/\*)?|\*\/\*)$/i.test(mode))) {
    notes.push(`[The caller accepts these media types: ${acceptedOutputModes.join(', ')}]`);
  }
  return notes;
}

export async function callerContent(
  run: TurnRun,
  parts = run.request.parts,
): Promise<SavedMessage['content']> {
  return [...(await saveContent(run, parts, 'caller')), ...requestNotes(run).map(textBlock)];
}

export async function openExchange(run: TurnRun, isSecret: boolean): Promise<void> {
  const { session, checkpoint } = run;
  const content = isSecret ? [textBlock(SECRET_ANSWER)] : await callerContent(run);
  // The answer to a hook belongs to the exchange that the hook paused.
  if (checkpoint.firstMessage === session.data.messages.length) {
    trimHistory(run);
    checkpoint.firstMessage = session.data.messages.length;
  }
  session.data.messages.push({ role: 'user', content });
}

/** A call's result must follow it, and other turns have come between. So the calls are made again, under new ids. */
function repeatCalls({ request, session }: TurnRun, calls: Call[], note: string): void {
  for (const call of calls) call.blockId = `call_${keyOf(request.id, call.id, call.blockId).slice(0, 24)}`;
  session.data.messages.push(
    { role: 'user', content: [textBlock(`[${note}]`)] },
    {
      role: 'assistant',
      content: calls.map(({ blockId, name, input }) => ({ type: 'tool-call', id: blockId, name, input })),
    },
    { role: 'user', content: calls.map(({ blockId }) => errorResult(blockId, NOT_RUN)) },
  );
}

/** A call that polls would otherwise fill the history, with three messages each time that it wakes. */
function dropLastRejoin(messages: SavedMessage[], waiting: Call[]): void {
  const at = messages.findLastIndex(
    ({ role, content }) =>
      role === 'assistant' &&
      content.every(
        (block) => block.type === 'tool-call' && waiting.some(({ blockId }) => blockId === block.id),
      ),
  );
  const [note] = messages[at - 1]?.content ?? [];
  if (note?.type === 'text' && note.text.startsWith(`[${REJOINS}`)) messages.splice(at - 1, 3);
}

/** Brings the calls of a turn that has waited to the end of the history, with its request, which may be gone from that. */
export function rejoinExchange(run: TurnRun): void {
  const { checkpoint, session, request } = run;
  checkpoint.calls = checkpoint.calls.filter(({ status }) => status !== 'done');
  dropLastRejoin(session.data.messages, checkpoint.calls);
  trimHistory(run);
  checkpoint.firstMessage = session.data.messages.length;
  const quoted = checkpoint.isSecret
    ? ''
    : ` Its message was: ${shorten(request.text, MAX_QUOTED_CHARACTERS)}`;
  repeatCalls(run, checkpoint.calls, REJOINS + quoted);
}

/** Puts the paused calls back at the end of the history, and applies the caller's answer to them. */
export async function resumeExchange(run: TurnRun, calls: Call[], isSecret: boolean): Promise<void> {
  const { checkpoint } = run;
  const { messages } = run.session.data;
  const answer = isSecret ? [] : await callerContent(run, withDecisionsInWords(run.request.parts));
  const stillLast = calls.every(({ blockId }) =>
    messages.at(-1)?.content.some((block) => block.type === 'tool-result' && block.id === blockId),
  );
  if (!stillLast)
    repeatCalls(run, calls, 'The caller returns to an earlier task, which was waiting for an answer.');
  messages.at(-1)?.content.push(...answer);
  checkpoint.firstMessage = Math.max(0, messages.findLastIndex(startsExchange));
  checkpoint.calls = calls;

  for (const call of calls.filter(({ pause }) => pause)) await applyAnswer(run, call);
}

/** Without this, the model would take an unanswered request as still wanted. */
export function noteUnfinished({ messages }: SessionData, how: string): void {
  if (messages.at(-1)?.role === 'user')
    messages.push({ role: 'assistant', content: [textBlock(`[This request ${how}.]`)] });
}

/** Removes an exchange that the model refuses, which would otherwise fail every later turn too. */
export function dropExchange({ session, checkpoint }: TurnRun): void {
  const { messages } = session.data;
  const dropped = messages.splice(checkpoint.firstMessage);
  const names = dropped.flatMap(({ content }) =>
    content.flatMap((block) => (block.type === 'tool-call' ? block.name : [])),
  );
  if (names.length === 0) return;
  const note = `[A request was removed from this conversation, after calls to ${[...new Set(names)].join(', ')}.]`;
  messages.push({ role: 'user', content: [textBlock(note)] });
}
