// The graph's state from turn to turn. A task works on the state that it began with, also after a pause. What it
// changed is merged in when it completes, since other tasks of the context may have completed meanwhile.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type BaseMessage, HumanMessage } from '@langchain/core/messages';
import type { Json, Turn } from 'a2a-cdk/runtime';
import { setupError } from '../shared/warn.ts';
import { addFiles, humanMessage, messagesIn, shownBy, withCallsAnswered } from './messages.ts';
import { type Earlier, type Forms, keyOf } from './refusals.ts';
import {
  type Conversation,
  fromHistory,
  openingOf,
  type OpenTurn,
  type SavedMessage,
  tailOf,
  takeSummary,
  withinHistory,
  withOpenTurn,
  withoutTurns,
} from './saved-turns.ts';
import { checkFormat, Codec, FORMAT } from './saved-values.ts';

interface SavedState extends Conversation {
  format: number;
  /** Every channel but `messages`. */
  channels: Record<string, Json>;
  forms?: Forms;
  open?: OpenTurn;
  /** The turn that was merged in last, which a crash may make run again. */
  merged?: string;
}

const KEY = 'langgraph';
const MESSAGES = 'The channel messages';
const SUMMARY_ID = 'a2a-summary';
/** Leaves a quarter of `turn.state` for the user's own values, and fits the result of a step. */
const MAX_BYTES = 3_000_000;

/** Where both tasks added to a list, it gets the items of both. Otherwise the later one wins. */
function mergeChannel(
  base: Json | undefined,
  theirs: Json | undefined,
  ours: Json | undefined,
): Json | undefined {
  if (isDeepStrictEqual(base, ours)) return theirs;
  const start = base ?? [];
  if (!Array.isArray(start) || !Array.isArray(theirs) || !Array.isArray(ours)) return ours;
  const isLonger = (list: Json[]): boolean => isDeepStrictEqual(list.slice(0, start.length), start);
  return isLonger(theirs) && isLonger(ours) ? [...theirs, ...ours.slice(start.length)] : ours;
}

function withinRoom(state: SavedState): SavedState {
  while (Buffer.byteLength(JSON.stringify(state)) > MAX_BYTES) {
    const { turns } = state;
    if (turns.length === 0)
      throw setupError(`The graph's state is over ${MAX_BYTES} bytes. Keep large values in turn.workspace.`);
    const oldest = turns.slice(0, Math.ceil(turns.length / 4)).map(({ id }) => id);
    state = { ...state, ...withoutTurns(state, oldest) };
  }
  return state;
}

export class ContextState {
  /** Knows the files that the core keeps. */
  readonly files = new Codec();
  /** The caller's message. Undefined for a graph with no `messages`. */
  message: HumanMessage | undefined;
  earlier!: Earlier;
  readonly #turn: Turn;
  #opening: string | undefined;
  #current!: SavedState;
  #base!: SavedState;

  private constructor(turn: Turn) {
    this.#turn = turn;
  }

  static async open(turn: Turn, hasMessages: boolean): Promise<ContextState> {
    const state = new ContextState(turn);
    const saved = turn.state.get<SavedState>(KEY);
    state.#current = checkFormat(saved ?? { format: FORMAT, channels: {}, messages: [], turns: [] });
    const summary = hasMessages ? await state.#catchUp(!saved) : [];
    if (hasMessages && !isDeepStrictEqual(saved, state.#current)) await turn.state.set(KEY, state.#current);
    const { channels, messages, turns, forms } = state.#current;
    const begun = { format: FORMAT, channels, messages: [...summary, ...messages], turns };
    // In the task's own journal: the session would carry a copy for each task that is paused.
    state.#base = checkFormat(await turn.step('langgraph state', () => begun, { idempotent: true }));
    const byTurn = Map.groupBy(state.#base.messages, (message) => message.turn);
    const order = [...state.#base.turns.map(({ id }) => id), undefined];
    const ids = order.map((each) => byTurn.get(each)?.map(({ id }) => id) ?? []);
    state.earlier = { turns: ids, forms: structuredClone(forms ?? {}) };
    return state;
  }

  /** The channels' values when the task began. */
  values(codec: Codec): Record<string, unknown> {
    const { channels, messages } = this.#base;
    const values = Object.entries(channels).map(([name, value]) => [name, codec.decode(value)]);
    if (messages.length > 0) values.push(['messages', messages.map(({ value }) => codec.decode(value))]);
    return Object.fromEntries(values) as Record<string, unknown>;
  }

  isEarlier({ id }: BaseMessage): boolean {
    return this.#base.messages.some((message) => message.id === id);
  }

  async commit(values: Record<string, unknown>): Promise<void> {
    const { callId } = this.#turn;
    if (this.#current.merged === callId) return;
    const { messages, turns } = withoutTurns(this.#current, [callId]);
    const channels = Object.entries(values).flatMap(([name, value]) => {
      if (name === 'messages' && this.message) return [];
      const ours = value === undefined ? undefined : this.files.encode(value, `The channel ${name}`);
      const merged = mergeChannel(this.#base.channels[name], this.#current.channels[name], ours);
      return merged === undefined ? [] : [[name, merged] as const];
    });
    const final = this.message ? messagesIn(values.messages) : [];
    const { forms } = this.earlier;
    const keys = Object.keys(forms).length > 0 ? final.map(keyOf).filter((key) => forms[key]) : [];
    const state: SavedState = {
      format: FORMAT,
      channels: Object.fromEntries(channels),
      messages: this.message ? this.#mergeMessages(messages, withCallsAnswered(final)) : [],
      turns: this.message ? [...turns, { id: callId, opening: this.#opening }] : [],
      forms: Object.fromEntries(keys.map((key) => [key, forms[key]!])),
      merged: callId,
    };
    await this.#turn.state.set(KEY, withinRoom(state));
  }

  /** Brings the messages in step with the core's history. Gives the core's summary, if it has one. */
  async #catchUp(isNew: boolean): Promise<SavedMessage[]> {
    const [turn, { files }] = [this.#turn, this];
    const [history, content] = [await turn.history(), await turn.modelContent()];
    addFiles(files, [...history.flatMap((message) => message.content), ...content]);
    this.message = humanMessage(content, turn.callId);
    this.#opening = openingOf(content);
    const summary = takeSummary(history);

    const { open, merged } = this.#current;
    let conversation = isNew ? fromHistory(history, files) : this.#current;
    if (open && open.id !== turn.callId) conversation = withOpenTurn(conversation, open, history, files);
    // The history never shows a task its own exchange.
    if (merged !== turn.callId)
      this.#current = withinRoom({
        ...this.#current,
        ...withinHistory(withoutTurns(conversation, [turn.callId]), history),
        // After `askForInput` the message is the answer, and the task still began with the first.
        open:
          open?.id === turn.callId
            ? open
            : { id: turn.callId, opening: this.#opening, tail: tailOf(history) },
      });
    if (!summary) return [];
    const message = new HumanMessage({ id: SUMMARY_ID, content: summary });
    return [{ id: SUMMARY_ID, value: files.encode(message, 'The summary') }];
  }

  #mergeMessages(current: SavedMessage[], messages: BaseMessage[]): SavedMessage[] {
    const { callId } = this.#turn;
    const before = new Map(this.#base.messages.map((message) => [message.id, message]));
    const stillThere = new Map(current.map((message) => [message.id, message]));
    for (const block of messages.flatMap(shownBy)) this.files.addFile(block);
    const opening = messages.findIndex(({ id }) => id === callId);
    const start = opening >= 0 ? opening : messages.findLastIndex((message) => this.isEarlier(message)) + 1;

    const ours = messages.flatMap((message, index): SavedMessage[] => {
      const id = (message.id ??= randomUUID());
      // It takes the id of the oldest message that it replaces, and must outlast that one's turn.
      const isSummary = message.additional_kwargs.lc_source === 'summarization';
      if (before.has(id) && !stillThere.has(id) && !isSummary) return [];
      const isUnchanged = isDeepStrictEqual(before.get(id)?.value, this.files.encode(message, MESSAGES));
      // Another task may have edited it, or put a summary in its place.
      if (isUnchanged) return stillThere.has(id) ? [stillThere.get(id)!] : [];
      const own = before.has(id) ? before.get(id)!.turn : index >= start ? callId : undefined;
      if (id === SUMMARY_ID) message.id = randomUUID();
      const value = this.files.encode(message, MESSAGES);
      return [{ id: message.id, turn: isSummary ? undefined : own, value }];
    });
    const theirs = current.filter(({ id }) => !before.has(id));
    const first = ours.findIndex(({ turn }) => turn === callId);
    const latest = first < 0 ? [] : ours.splice(first);
    return [...theirs.filter(({ turn }) => !turn), ...ours, ...theirs.filter(({ turn }) => turn), ...latest];
  }
}
