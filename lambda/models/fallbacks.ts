// Smaller or plainer forms of a conversation, to try in order after the model has refused it.
// The first that it accepts is kept, so those that lose least come first.
import type { LeftOutFile } from '../turn/notes.ts';
import type { SavedMedia, SavedMessage } from '../turn/session/session-data.ts';
import {
  estimateTokens,
  mapBlocks,
  mediaIn,
  newestExchanges,
  withoutFiles,
  withShortResults,
} from './history.ts';

export interface Conversation {
  earlier: SavedMessage[];
  /** The running turn's exchange, which is never dropped. */
  current: SavedMessage[];
  /** The caller's files that this form lacks. */
  leftOut?: LeftOutFile[];
}

/** Each costs a refused call. */
const MAX_FILES_TRIED = 20;

function without({ earlier, current }: Conversation, files: SavedMedia[], why: string): Conversation {
  if (files.length === 0) return { earlier, current };
  const [before, now] = [withoutFiles(earlier, files, why), withoutFiles(current, files, why)];
  return { earlier: before.messages, current: now.messages, leftOut: [...before.leftOut, ...now.leftOut] };
}

function withoutReasoning(messages: SavedMessage[]): SavedMessage[] {
  return mapBlocks<SavedMedia>(messages, (block) => (block.type === 'reasoning' ? [] : [block]));
}

function largestFirst(messages: SavedMessage[]): SavedMedia[] {
  return mediaIn(messages).sort((a, b) => b.size - a.size);
}

export function* shorterForms({ earlier, current }: Conversation): Generator<Conversation> {
  const why = 'it does not fit in the context window';
  for (let halvings = 0, kept = earlier; halvings < 4; halvings++) {
    kept = newestExchanges(kept, estimateTokens(kept) / 2);
    if (kept.length > 0) yield { earlier: kept, current };
  }
  yield { earlier: [], current };

  // This exchange is too long by itself, so the earlier ones may be blameless.
  const files = largestFirst(current);
  const shorter = (results: number, fileCount: number): Conversation =>
    without({ earlier: [], current: withShortResults(current, results) }, files.slice(0, fileCount), why);
  const counts = files.slice(0, MAX_FILES_TRIED).map((_, index) => index + 1);
  for (const [results, fileCount] of [
    [20_000, 0],
    [2_000, 0],
    ...counts.map((count) => [Infinity, count]),
    [Infinity, Infinity],
    [200, Infinity],
  ] as [number, number][]) {
    const form = shorter(results, fileCount);
    if (JSON.stringify(form.current) === JSON.stringify(current)) continue;
    yield { ...form, earlier };
    yield form;
  }
}

export function* plainerForms(whole: Conversation): Generator<Conversation> {
  const why = 'the model could not read it';
  // Reasoning is signed for one model and one history, and either may have changed.
  const unsigned = { earlier: withoutReasoning(whole.earlier), current: withoutReasoning(whole.current) };
  yield { earlier: unsigned.earlier, current: whole.current };
  yield unsigned;

  // The model has read the older files before, but may not take their pages and the new ones together.
  const newest = whole.current.slice(-1);
  const older = mediaIn([...whole.earlier, ...whole.current.slice(0, -1)]);
  const files = largestFirst(newest);
  if (files.length > 0) yield without(whole, older, 'the model could not take it beside the newer files');
  for (const file of files.slice(0, MAX_FILES_TRIED)) yield without(whole, [file], why);

  // More than one is at fault, and the model does not say which.
  const oneOfThem = 'the model could not read it, or another file that was left out with it';
  for (const kept of files.slice(0, MAX_FILES_TRIED))
    yield without(
      whole,
      files.filter((file) => file !== kept),
      oneOfThem,
    );
  yield without(whole, files, oneOfThem);
  yield without(unsigned, [...older, ...files], oneOfThem);
  yield without({ earlier: [], current: unsigned.current }, [...older, ...files], oneOfThem);
}

/** What a filter blocked may be in an earlier exchange that ended before the model saw it. Undefined if none did. */
export function withoutUnchecked(conversation: Conversation): Conversation | undefined {
  const { earlier, current } = conversation;
  const checked = [...earlier, ...current].findLastIndex((message) => message.accepted) + 1;
  return checked < earlier.length ? { ...conversation, earlier: earlier.slice(0, checked) } : undefined;
}
