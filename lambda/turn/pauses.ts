// Calls that wait for the caller: what the caller is asked, and what the answer means.
import {
  checkParts,
  type Content,
  type EncodedPart,
  encodePart,
  type Json,
  type Part,
} from '../core/content.ts';
import type { CallerMessage } from '../core/contracts/turn.ts';
import { TurnEnded } from '../core/errors.ts';
import { MAX_STATUS_BYTES } from '../core/limits.ts';
import type { Asked, Call, Outcome, Stage } from './session/session-data.ts';

// Only marks that cannot change the meaning: `\W` would let in other scripts' words, such as the "not" of 不ok.
const YES = /^[\s"'“”‘’*]*(yes|y|ok|okay|approve|approved)[\s"'“”‘’*.,!。！]*$/i;
const NO = /^\W*(no|n|deny|denied|decline|declined|reject|rejected)\b/i;

/** The pause of `turn.ask`, `turn.approve` or `turn.callTool`, after which the code keeps its own message. */
export class Question extends TurnEnded {
  readonly asked: Asked;

  constructor(parts: Part[], asked: Asked, state: TurnEnded['state'] = 'input-required') {
    super(state, parts);
    this.asked = asked;
  }
}

export function statusParts(content: Content): Part[] {
  const parts = checkParts(content);
  if (Buffer.byteLength(JSON.stringify(parts.map(encodePart))) > MAX_STATUS_BYTES) {
    throw new RangeError(
      `A status message holds at most ${MAX_STATUS_BYTES} bytes. Publish an artifact instead.`,
    );
  }
  return parts;
}

const STAGES: Stage[] = [
  'load',
  'beforeModel',
  'afterModel',
  'needsApproval',
  'beforeTool',
  'run',
  'afterTool',
];

/** The code that asked, and the code before it, which must be passed again. Later code has yet to ask for itself. */
export function isResumedAt(stage: Stage, pausedIn: Stage | undefined): boolean {
  return pausedIn !== undefined && STAGES.indexOf(stage) <= STAGES.indexOf(pausedIn);
}

export function isCallResumedAt(stage: Stage, { resumed = false, pausedIn = 'run' }: Call): boolean {
  return resumed && isResumedAt(stage, pausedIn);
}

export function pauseCall(call: Call, question: TurnEnded): void {
  const { state, parts } = question;
  call.status = 'paused';
  call.asked = question instanceof Question ? question.asked : undefined;
  // After `askForInput` the code gets a new message, so what it does is new too.
  if (!call.asked) {
    delete call.origin;
    delete call.usage;
  }
  call.pause = { kind: state === 'auth-required' ? 'auth' : 'input', parts: parts.map(encodePart) };
}

/** Takes up a call whose own question has been answered. */
export function resumeCall(call: Call, turnId: string): Call {
  delete call.pause;
  if (call.asked) call.asked.answeredIn = turnId;
  else call.resumed = true;
  return call;
}

export function pauseForApproval(call: Call): void {
  delete call.wait;
  call.status = 'paused';
  const text = `May I run ${call.name} with ${JSON.stringify(keptInput(call))}? Answer yes or no.`;
  call.pause = { kind: 'approval', parts: [{ text }] };
}

/** What the model is told, should the conversation go on without an answer to this task. */
export function waitingNote({ pause, held }: Call): string {
  if (pause?.kind === 'approval') return 'Not run: the caller was asked to approve this call, and has not.';
  const asked = pause?.parts.flatMap((part) => part.text ?? []).join('\n');
  const state = held ? 'This call has run, and its output is held back' : 'This call stopped';
  return `${state} to ask the caller: ${asked}\nIf the caller has answered, the answer follows.`;
}

export function questionOf(paused: Call[]): Pick<Outcome, 'state' | 'message'> {
  const message: EncodedPart[] = paused.flatMap((call) => call.pause?.parts ?? []);
  const approvals = paused.flatMap((call) =>
    call.pause?.kind === 'approval'
      ? { id: call.id, tool: call.name, input: keptInput(call) }
      : (call.asked?.approval ?? []),
  );
  if (approvals.length > 0) message.push({ data: { approvals }, mediaType: 'application/json' });
  return {
    state: paused.some((call) => call.pause?.kind === 'auth') ? 'auth-required' : 'input-required',
    message,
  };
}

/** Undefined when the message decides nothing about this call. A data part overrules any text. */
export function approvalIn(
  { parts, text }: Pick<CallerMessage, 'parts' | 'text'>,
  call: { id: string },
): boolean | undefined {
  const decisions = parts.flatMap(
    ({ data }) => (data as { approvals?: Json } | null | undefined)?.approvals ?? [],
  );
  if (decisions.length === 0) return YES.test(text) ? true : NO.test(text) ? false : undefined;
  const decision = (decisions as ({ id?: Json; approved?: Json } | null)[]).find(
    (item) => item?.id === call.id,
  );
  return typeof decision?.approved === 'boolean' ? decision.approved : undefined;
}

/** For a model, to which the ids in a decision mean nothing. */
export function withDecisionsInWords(parts: Part[]): Part[] {
  return parts.map((part) => {
    const { approvals, ...rest } = Object(part.data) as {
      approvals?: ({ id?: Json; approved?: Json } | null)[];
    };
    if (!Array.isArray(approvals) || approvals.length === 0 || Object.keys(rest).length > 0) return part;
    const isDecision = (item: (typeof approvals)[number]): boolean =>
      typeof item?.id === 'string' && typeof item.approved === 'boolean' && Object.keys(item).length === 2;
    if (!approvals.every(isDecision)) return part;
    const yes = approvals.filter((decision) => decision?.approved).length;
    if (yes === 0) return { text: 'No.' };
    return { text: yes === approvals.length ? 'Yes.' : `Yes to ${yes} of the ${approvals.length}.` };
  });
}

/** The input as the caller is shown it, and as it runs. */
export function keptInput(call: Call): Json {
  return call.validated ?? call.input;
}
