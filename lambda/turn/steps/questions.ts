// `turn.ask` and `turn.approve`. Each pauses the task, and the next turn's message is saved as its outcome.
import {
  decodePart,
  type EncodedPart,
  encodePart,
  type Json,
  type Part,
  textOf,
} from '../../core/content.ts';
import type { Answer } from '../../core/contracts/steps.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { canonicalJson, idOf, keyOf } from '../../core/keys.ts';
import { UnreadableRecord } from '../../core/record-format.ts';
import { approvalIn, Question, statusParts } from '../pauses.ts';
import type { Scope } from './activity.ts';
import type { DurableCall } from './durable-call.ts';
import { checkedJson } from './saved-outcome.ts';
import type { Slot } from './step-log.ts';

type KeptMessage = Pick<Turn, 'messageId' | 'metadata'> & { parts: EncodedPart[] };

const messageKey = ({ origin }: DurableCall): string => keyOf('message', origin);

function answerOf(encoded: EncodedPart[]): Answer {
  return { text: textOf(encoded), parts: encoded.map(decodePart) };
}

async function answerTo(
  call: DurableCall,
  slot: Slot,
  scope: Scope,
  question: Question,
): Promise<Json | undefined> {
  const { journal, activity } = call;
  const after = activity.waitsEnded;
  const answer: Slot = { key: question.asked.key, kind: 'note' };
  if (!journal.resultOf(answer)) {
    call.throwIfStopped(scope);
    if (!call.log.read(slot)) await journal.start([slot]);
    await activity.pend(question, Infinity, call.signal, after);
  }
  return call.deliver(answer, scope);
}

export function ask(call: DurableCall, name: string, content: string | Part[]): Promise<Answer> {
  return call.journaled('ask', name, () => {
    const parts = statusParts(content);
    return async (slot, scope) => {
      const question = new Question(parts, { key: keyOf('answer', slot.key) });
      return answerOf((await answerTo(call, slot, scope, question)) as EncodedPart[]);
    };
  });
}

export function approve(call: DurableCall, name: string, payload: unknown): Promise<boolean> {
  return call.journaled('approve', name, (subject) => {
    const input = checkedJson(`The payload of ${subject}`, payload) ?? null;
    const shown = input === null ? '' : ` with ${JSON.stringify(input)}`;
    const parts = statusParts(`Do you approve ${name}${shown}? Answer yes or no.`);
    return async (slot, scope) => {
      // The decision is found by the payload too, so it holds for no other.
      const key = keyOf('decision', slot.key, canonicalJson(input));
      const approval = { id: idOf(call.call.id, key), tool: name, input };
      return (await answerTo(call, slot, scope, new Question(parts, { key, approval }))) as boolean;
    };
  });
}

/** For a call that stops, and may run again in a turn with another message. */
export async function keepMessage(call: DurableCall, { messageId, metadata, parts }: Turn): Promise<void> {
  const key = messageKey(call);
  if (!(await call.note(key)))
    await call.keepNote(key, { messageId, metadata, parts: parts.map(encodePart) });
  call.call.origin = call.origin;
}

/** Gives the turn the message that the call began with, and saves the new one as the answer to its question. */
export async function restoreMessage(call: DurableCall, turn: Turn): Promise<void> {
  const kept = await call.note<KeptMessage>(messageKey(call));
  if (!kept) throw new UnreadableRecord('The journal of a paused call has expired.');
  Object.assign(turn, kept, answerOf(kept.parts));

  const { asked } = call.call;
  const { request } = call.run;
  if (!asked || (await call.note(asked.key)) !== undefined) return;
  const answer = asked.approval ? approvalIn(request, asked.approval) : request.parts.map(encodePart);
  if (answer !== undefined) await call.keepNote(asked.key, answer);
}
