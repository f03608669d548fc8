// A2A does not say which part of a task is "the answer". These rules do, for our servers and for others.
import { isDeepStrictEqual } from 'node:util';
import { isOwnAnswer, isProse, isReasoning } from '../../core/answer-parts.ts';
import type { Artifact, Part } from '../../core/content.ts';

export const isAllProse = ({ parts }: Artifact): boolean => parts.every(isProse);

/** Of a turn's artifacts, those that make up its answer. */
export function answerAmong(artifacts: Artifact[]): Artifact[] {
  const own = artifacts.findLast(isOwnAnswer);
  if (own) return [own];
  // ADK for Go streams into a scratch artifact beside the real one.
  const lasting = artifacts.filter(({ metadata }) => metadata?.adk_partial !== true);
  return lasting.length > 0 ? lasting : artifacts;
}

/** Adds an update's parts. Its first may continue the text before it, and the others were sent apart. */
export function appendParts(parts: Part[], update: Part[]): Part[] {
  const [last, first] = [parts.at(-1), update[0]];
  if (!last || !first || !continues(last, first, true)) return [...parts, ...update];
  return [...parts.slice(0, -1), joined(last, first), ...update.slice(1)];
}

/** A store may keep an artifact as the chunks that it came in, which look like parts that were sent apart. */
export function joinStoredChunks(stored: Part[]): Part[] {
  const parts: Part[] = [];
  for (const [index, part] of stored.entries()) {
    const last = parts.at(-1);
    if (last && continues(last, part, false) && !areSentences(stored[index - 1]!.text!, part.text!))
      parts[parts.length - 1] = joined(last, part);
    else parts.push(part);
  }
  return parts;
}

/** Whether two lists of parts hold the same text, however it is divided. */
export function sameProse(known: Part[], seen: Part[]): boolean {
  const whole = (parts: Part[]): string => parts.map(({ text }) => text).join('');
  return known.every(isProse) && seen.every(isProse) && whole(known) === whole(seen);
}

function joined(last: Part, next: Part): Part {
  return { ...last, text: `${last.text}${next.text}` };
}

function continues(last: Part, next: Part, appended: boolean): boolean {
  if (!isProse(last) || !isProse(next)) return false;
  if (next.text === '') return true;
  const sameType = !last.mediaType || !next.mediaType || last.mediaType === next.mediaType;
  if (!sameType || isReasoning(last) !== isReasoning(next)) return false;
  return appended || isDeepStrictEqual(labelsOf(last), labelsOf(next));
}

const PER_CHUNK = /^(ts|seq|sequence|index|time|timestamp|id|(chunk|event)_?(id|index)|(created|sent)_?at)$/i;

/** What a part's metadata says that it is. A counter, a time or an id changes with every chunk of one text. */
function labelsOf({ metadata = {} }: Part): object {
  const labels = Object.entries(metadata).filter(
    ([name, value]) => value && typeof value !== 'number' && !PER_CHUNK.test(name),
  );
  return Object.fromEntries(labels);
}

/** A model puts a space between two sentences, so chunks would have it on one side. */
function areSentences(before: string, after: string): boolean {
  return /[.!?]$/.test(before.slice(-1)) && before.includes(' ') && /^\p{Lu}[\p{Ll}',]* /u.test(after);
}
