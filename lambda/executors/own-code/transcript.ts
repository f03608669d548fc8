// What `execute` adds to its context's history: the message, the tool calls and the answer. Its messages name the turn
// that began them, so a rerun finds them again, also after other turns have come between.
import { type Part, textOf } from '../../core/content.ts';
import { MAX_TOOL_RESULT_CHARACTERS } from '../../core/limits.ts';
import { shorten } from '../../core/text.ts';
import {
  estimateTokens,
  mediaIn,
  newestExchanges,
  textBlock,
  withoutFiles,
  withoutToolCalls,
  withShortResults,
} from '../../models/history.ts';
import { withDecisionsInWords } from '../../turn/pauses.ts';
import type { Call, SavedMessage } from '../../turn/session/session-data.ts';
import type { DurableCall } from '../../turn/steps/durable-call.ts';
import type { TurnRun } from '../../turn/turn-run.ts';
import { SECRET_ANSWER } from '../model-loop/exchange.ts';
import { KEPT_CHARACTERS, KEPT_SHARE, trimHistory } from '../model-loop/trim-history.ts';

/** Code that never reads the history should not pay for a long one with every save. */
const UNREAD_HISTORY_TOKENS = 8000;
const WAITS = '[This request is waiting. Unless the caller cancels it, it goes on by itself.]';

const transcripts = new WeakMap<DurableCall, Transcript>();

/** Undefined unless the call is an `execute`. */
export function transcriptOf(call: DurableCall): Transcript | undefined {
  return transcripts.get(call);
}

function inWords(parts: Pick<Part, 'text' | 'data' | 'filename'>[]): SavedMessage['content'] {
  const lines = parts.map(({ text, data, filename }) => {
    if (data !== undefined) return JSON.stringify(data);
    return text !== undefined && !filename ? text : `[File ${JSON.stringify(filename ?? 'attachment')}]`;
  });
  return [textBlock(shorten(lines.join('\n'), MAX_TOOL_RESULT_CHARACTERS))];
}

/** For a message that answers a journaled question, and so belongs to the exchange that asked it. */
export function addAnswer({ session, request }: TurnRun, origin: string, isSecret: boolean): void {
  const content = isSecret ? [textBlock(SECRET_ANSWER)] : inWords(withDecisionsInWords(request.parts));
  session.data.messages.push({ role: 'user', content, origin });
}

export class Transcript {
  /** Whether the code has asked for the history in this run. */
  isRead = false;
  readonly #call: DurableCall;
  readonly #origin: string;
  /** How much of the written text came before the latest tool call. */
  #taken = 0;

  /** Brings the call's exchange to the end of the history, or begins it. */
  constructor(call: DurableCall, parts: Part[]) {
    this.#call = call;
    const origin = (this.#origin = call.origin);
    const { run } = call;
    const own = this.#own.filter(({ content: [first] }) => first?.type !== 'text' || first.text !== WAITS);
    if (!own[0]?.opens) {
      const content = call.isSecret ? [textBlock(SECRET_ANSWER)] : inWords(parts);
      own.unshift({ role: 'user', content, origin, opens: true });
    }
    run.session.data.messages = this.#earlier;
    trimHistory(run);
    run.session.data.messages.push(...own);
    transcripts.set(call, this);
  }

  get #earlier(): SavedMessage[] {
    return this.#call.run.session.data.messages.filter(({ origin }) => origin !== this.#origin);
  }

  get #own(): SavedMessage[] {
    return this.#call.run.session.data.messages.filter(({ origin }) => origin === this.#origin);
  }

  set #own(messages: SavedMessage[]) {
    this.#call.run.session.data.messages = [...this.#earlier, ...messages];
  }

  /** Replaces the message's words with the form that a model got, files included. */
  setMessage(content: SavedMessage['content']): void {
    Object.assign(this.#own[0] ?? {}, { content });
  }

  /** What was written since this was last asked. */
  takeText(): string {
    const { output } = this.#call;
    const text = output.length > this.#taken ? output.text.slice(this.#taken) : '';
    this.#taken = output.length;
    return text;
  }

  /** Its result is filled in as the call advances. */
  addCall({ blockId: id, name, input, result }: Call, said: string): void {
    this.#makeRoom();
    const text = shorten(said.trim(), MAX_TOOL_RESULT_CHARACTERS);
    this.#add('assistant', [...(text ? [textBlock(text)] : []), { type: 'tool-call', id, name, input }]);
    this.#add('user', [{ type: 'tool-result', id, isError: true, content: result!.content }]);
  }

  /** `answer` is undefined where the code wrote it. */
  complete(answer: Pick<Part, 'text' | 'data' | 'filename'>[] | undefined): void {
    const before = this.#call.output.text.slice(0, this.#taken);
    const text = answer ? textOf(inWords(answer) as Part[]) : before + this.takeText();
    this.#end((text.startsWith(before) ? text.slice(before.length) : text).trim() || '(no reply)');
  }

  pause(question: Part[]): void {
    this.#end(`${this.takeText()}\n\n${textOf(question)}`.trim() || '(a question)');
  }

  wait(): void {
    this.#end(WAITS);
  }

  /** A model may have refused the message, a file or a result, and would then refuse every later turn too. */
  fail(isRejected: boolean): void {
    const own = isRejected ? withoutToolCalls(this.#own) : this.#own;
    const why = 'its request was not answered';
    this.#own = own.length > 1 ? withoutFiles(own, mediaIn(own), why).messages : [];
  }

  #add(role: SavedMessage['role'], content: SavedMessage['content']): SavedMessage {
    const message: SavedMessage = { role, content, origin: this.#origin };
    this.#call.run.session.data.messages.push(message);
    return message;
  }

  #end(text: string): void {
    const { data } = this.#call.run.session;
    const last = this.#add('assistant', [textBlock(shorten(text, MAX_TOOL_RESULT_CHARACTERS))]);
    if (this.isRead) last.accepted = true;
    else if (this.#isUnread) data.messages = newestExchanges(data.messages, UNREAD_HISTORY_TOKENS);
  }

  get #isUnread(): boolean {
    const { session, instance } = this.#call.run;
    return (
      !this.isRead && !instance.behavior.history && !session.data.messages.some(({ accepted }) => accepted)
    );
  }

  /** Code may call tools thousands of times. Old results are cut first, and then the oldest calls are dropped. */
  #makeRoom(): void {
    const { historyTokens } = this.#call.run.instance.limits;
    const room = Math.min(historyTokens, this.#isUnread ? UNREAD_HISTORY_TOKENS : Infinity) * KEPT_SHARE;
    if (estimateTokens(this.#own.slice(1)) <= room) return;
    const [first, ...rest] = withShortResults(this.#own, KEPT_CHARACTERS);
    let excess = estimateTokens(rest) - room / 2;
    const start = rest.findIndex((message) => {
      if (excess <= 0 && message.role === 'assistant') return true;
      excess -= estimateTokens([message]);
      return false;
    });
    this.#own = [first!, ...(start < 0 ? [] : rest.slice(start))];
  }
}
