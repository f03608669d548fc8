// The history and the message, in a form that the model takes. What it refuses once it would refuse in every later
// turn, so after a refusal plainer or shorter forms are tried, and the first that it accepts is kept.
import type { HistoryOptions, MediaBlock, ModelMessage, TextBlock, Turn } from 'a2a-cdk/runtime';
import { factsOf } from './error-chain.ts';
import { isTooLong, WINDOW_ADVICE } from './too-long.ts';
import { warnOnce } from './warn.ts';

type Kind = NonNullable<HistoryOptions['without']>[number];
type Form = Pick<HistoryOptions, 'maxTokens'> & { without: Kind[] };

/** In the checkpoint: what the message is shown without, which a rerun must leave out too. */
const LEFT_OUT = 'a2a-cdk/left-out';
const CHARACTERS_PER_TOKEN = 4;
const MAX_HALVINGS = 4;
export const KINDS: Kind[] = ['documents', 'images', 'tools'];
export const TEXT_FORMATS = new Set(['csv', 'html', 'md', 'txt']);

function kindsOf(block: ModelMessage['content'][number]): Kind[] {
  if (block.type === 'tool-result') return ['tools', ...block.content.flatMap(kindsOf)];
  if (block.type === 'image') return ['images'];
  return block.type === 'document' && !TEXT_FORMATS.has(block.format) ? ['documents'] : [];
}

/** A provider's package refuses some files itself, with no request. */
export function isRefusedContent(error: unknown): boolean {
  const { status = 0, words } = factsOf(error);
  return [400, 415, 422].includes(status) || /^AI_UnsupportedFunctionalityError$/m.test(words);
}

export class Conversation {
  readonly #turn: Turn;
  #form: Form;
  #isKept = true;
  #halvings = 0;
  #hasRepeated = false;
  /** Of the history that was last given. */
  #tokens = 0;
  /** In the whole history and message. */
  readonly #present = new Set<Kind>();

  constructor(turn: Turn) {
    this.#turn = turn;
    this.#form = { without: turn.checkpoint.get<Kind[]>(LEFT_OUT) ?? [] };
  }

  async history(): Promise<ModelMessage[]> {
    const messages = await this.#turn.history(this.#form);
    for (const kind of messages.flatMap(({ content }) => content.flatMap(kindsOf))) this.#present.add(kind);
    const text = JSON.stringify(messages, (_, value: unknown) =>
      typeof value === 'object' && value && 'bytes' in value && value.bytes instanceof Uint8Array
        ? ''
        : value,
    );
    this.#tokens = messages.length > 0 ? text.length / CHARACTERS_PER_TOKEN : 0;
    return messages;
  }

  async message(): Promise<(TextBlock | MediaBlock)[]> {
    return (await this.#turn.modelContent()).map((block) => {
      const [kind] = kindsOf(block);
      if (kind) this.#present.add(kind);
      if (block.type === 'text' || !kind || !this.#form.without.includes(kind)) return block;
      const text = `[The file ${JSON.stringify(block.name)} is left out: the model could not read it.]`;
      return { type: 'text', text };
    });
  }

  /** Moves on to the next form, if there is one that could help with this error. */
  reduce(error: unknown): boolean {
    const { without } = this.#form;
    const kind = KINDS.find((each) => this.#present.has(each) && !without.includes(each));
    const hasHistory = this.#tokens > 0;
    if (isTooLong(error)) {
      warnOnce(WINDOW_ADVICE);
      if (!hasHistory) return false;
      this.#form.maxTokens = this.#halvings++ < MAX_HALVINGS ? this.#tokens / 2 : 0;
    } else if (!isRefusedContent(error) || !(kind ?? hasHistory)) return false;
    // Some gateways report their own faults as a refusal, and a stray one must cost no history.
    else if (!this.#hasRepeated) return (this.#hasRepeated = true);
    else if (kind) without.push(kind);
    else this.#form.maxTokens = 0;
    this.#isKept = false;
    return true;
  }

  /** For when the model has accepted the current form. */
  async keep(): Promise<void> {
    if (this.#isKept) return;
    this.#isKept = true;
    const { without } = this.#form;
    if (without.length > 0) {
      warnOnce(`The model refused a request, and took it without its ${without.join(' and ')}.`);
      await this.#turn.checkpoint.set(LEFT_OUT, without);
    }
    if (this.#form.maxTokens === 0)
      warnOnce('The model took a request only without its history, so that was dropped.');
    await this.#turn.history({ ...this.#form, keep: true });
  }
}
