// A paused task's status message, taken apart into what a person can be asked.
import { isNote, isReasoning, proseOf } from '../../core/answer-parts.ts';
import { decodePart, type Json } from '../../core/content.ts';
import type { WireMessage, WirePart } from '../../core/wire.ts';
import type { TaskView } from '../../tasks/log/task-view.ts';

/** Ends the sentence that asks for an approval, wherever the turn makes one. */
const HOW_TO_APPROVE = ' Answer yes or no.';

/** In a text part's metadata, with `{ id, tool }`: the text asks for an approval, as an adapter's framework words it. */
const CONFIRMS = 'a2a-cdk/confirms';

export const NO_ANSWER: WirePart = { text: 'The user chose not to answer.' };

interface AskedApproval {
  id: string;
  tool: string;
  input: Json;
  /** Shows the input that will run. */
  text: string;
}

interface Question {
  text: string;
  /** The question's files and data. */
  attached: WirePart[];
  needsCredentials: boolean;
}

export interface Pause {
  /** The status message's id. */
  id: string;
  /** What the answer so far lacks, or ''. */
  note: string;
  question: Question | undefined;
  approvals: AskedApproval[];
}

export interface Said {
  parts: WirePart[];
  /** Parts of the endpoint's own making, which the agent's input modes do not apply to. */
  added?: WirePart[];
}

/** Undefined where nobody has decided. */
type Decisions = (boolean | undefined)[];

export const textIn = (parts: WirePart[] = []): string => proseOf(parts.map(decodePart));

export const isPlainText = ({ text, filename }: WirePart): boolean => text !== undefined && !filename;

function approvalsIn({ data, text, metadata }: WirePart): AskedApproval[] {
  const listed = (data as { approvals?: Json } | null | undefined)?.approvals ?? metadata?.[CONFIRMS] ?? [];
  return [listed].flat().flatMap((each) => {
    const { id, tool, input = null } = Object(each) as Record<string, Json>;
    if (typeof id !== 'string' || typeof tool !== 'string') return [];
    const shown = input === null ? '' : ` with ${JSON.stringify(input)}`;
    return { id, tool, input, text: text ?? `Do you approve ${tool}${shown}?` };
  });
}

/** Undefined unless the task waits for its caller's message. */
export function pauseOf({ paused, state, status: { message } }: TaskView): Pause | undefined {
  return paused && message ? pauseIn(message, state === 'auth-required') : undefined;
}

export function pauseIn({ messageId: id, parts }: WireMessage, needsCredentials = false): Pause {
  const approvals = parts.flatMap(approvalsIn);
  const sentences = new Set(
    approvals.flatMap(({ tool, input, text }) => [text, `May I run ${tool} with ${JSON.stringify(input)}?`]),
  );
  const asksApproval = (part: WirePart): boolean =>
    approvalsIn(part).length > 0 ||
    Boolean(part.text?.endsWith(HOW_TO_APPROVE) && sentences.has(part.text.slice(0, -HOW_TO_APPROVE.length)));
  const note = textIn(parts.filter(isNote));
  const rest = parts.filter((part) => !asksApproval(part) && !isNote(part) && !isReasoning(part));
  const question = {
    text: textIn(rest),
    attached: rest.filter((part) => !isPlainText(part)),
    needsCredentials,
  };
  return { id, note, question: rest.length > 0 || approvals.length === 0 ? question : undefined, approvals };
}

/** All that a pause says. Some may be empty. */
export function sentencesOf({ note, question, approvals }: Pause): string[] {
  return [note, question?.text ?? '', ...approvals.map(({ text }) => text)];
}

/** Names every approval, also an undecided one, so that no "yes" in what else is said can count. */
export function withDecisions({ approvals }: Pause, decisions: Decisions, { parts, added = [] }: Said): Said {
  const listed = approvals.map(({ id }, index) => ({ id, approved: decisions[index] ?? null }));
  const decided = listed.length > 0 ? [{ data: { approvals: listed }, mediaType: 'application/json' }] : [];
  return { parts, added: [...added, ...decided] };
}
