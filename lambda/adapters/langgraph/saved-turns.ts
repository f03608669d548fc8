// Keeps a graph's messages in step with the core's history, which decides how many turns stay, and which alone knows
// what a canceled, failed or paused task has done.
import type { Json, ModelMessage } from 'a2a-cdk/runtime';
import { toMessages } from './messages.ts';
import { type Codec, hashOf } from './saved-values.ts';

export interface SavedMessage {
  id: string;
  /** The `id` of its turn. One with none, such as the graph's own summary, stays when turns are dropped. */
  turn?: string;
  value: Json;
}

interface SavedTurn {
  /** The `callId` of its `execute`. */
  id: string;
  /** The hash of the first text in its message, by which it is found in the history. */
  opening?: string;
}

export interface Conversation {
  messages: SavedMessage[];
  turns: SavedTurn[];
}

/** A task that began and has not completed. `tail` is how the history ended before it. */
export type OpenTurn = SavedTurn & { tail: string };

const SUMMARY = '[A summary of the earlier part of this conversation';

function openingsOf({ role, content }: ModelMessage): string[] {
  return role === 'user' ? content.flatMap((block) => (block.type === 'text' ? hashOf(block.text) : [])) : [];
}

export function openingOf(content: ModelMessage['content']): string | undefined {
  return openingsOf({ role: 'user', content })[0];
}

export function tailOf(history: ModelMessage[]): string {
  return hashOf(history.slice(-2).map(({ content }) => content.filter((block) => !('bytes' in block))));
}

/** Removes from the history what `history.summarize` put at its start. */
export function takeSummary([first]: ModelMessage[]): string | undefined {
  const [block] = first?.content ?? [];
  if (block?.type !== 'text' || !block.text.startsWith(SUMMARY)) return undefined;
  first!.content.shift();
  return block.text;
}

export function withoutTurns({ messages, turns }: Conversation, ids: string[]): Conversation {
  const dropped = new Set<string | undefined>(ids);
  return {
    messages: messages.filter(({ turn }) => !dropped.has(turn)),
    turns: turns.filter(({ id }) => !dropped.has(id)),
  };
}

function withTurn(
  before: Conversation,
  turn: SavedTurn,
  exchange: ModelMessage[],
  codec: Codec,
): Conversation {
  const { messages, turns } = withoutTurns(before, [turn.id]);
  const added = exchange
    .flatMap(toMessages)
    .map((message) => ({ id: message.id!, turn: turn.id, value: codec.encode(message, 'The history') }));
  return { messages: [...messages, ...added], turns: [...turns, turn] };
}

/** The exchange of the task that ran last is the last in the history, unless it left nothing there. */
export function withOpenTurn(
  conversation: Conversation,
  { tail, ...turn }: OpenTurn,
  history: ModelMessage[],
  codec: Codec,
): Conversation {
  const start = history.findLastIndex((message) => openingsOf(message).includes(turn.opening!));
  if (start < 0 || tail === tailOf(history)) return conversation;
  // The same message can hold the end of the turn before.
  const { content } = history[start]!;
  const at = content.findLastIndex((block) => openingOf([block]) === turn.opening);
  const first: ModelMessage = { role: 'user', content: content.slice(at) };
  return withTurn(conversation, turn, [first, ...history.slice(start + 1)], codec);
}

/** For a context that began before its agent was a graph. */
export function fromHistory(history: ModelMessage[], codec: Codec): Conversation {
  const isStart = ({ role, content }: ModelMessage): boolean =>
    role === 'user' && content[0]?.type !== 'tool-result';
  const starts = history.flatMap((message, index) => (isStart(message) ? index : []));
  return starts.reduce<Conversation>(
    (conversation, start, index) => {
      const turn = { id: `earlier-${index}`, opening: openingsOf(history[start]!)[0] };
      return withTurn(conversation, turn, history.slice(start, starts[index + 1]), codec);
    },
    { messages: [], turns: [] },
  );
}

/** Drops the turns that come before the oldest one that the history still has. */
export function withinHistory(conversation: Conversation, history: ModelMessage[]): Conversation {
  const { turns } = conversation;
  const openings = history.flatMap(openingsOf);
  let oldest = turns.length;
  for (const [index, { opening }] of [...turns.entries()].reverse()) {
    const at = opening ? openings.lastIndexOf(opening) : -1;
    if (at >= 0) openings.length = at;
    if (at >= 0 || (!opening && oldest === index + 1 && openings.length > 0)) oldest = index;
  }
  return withoutTurns(
    conversation,
    turns.slice(0, oldest).map(({ id }) => id),
  );
}
