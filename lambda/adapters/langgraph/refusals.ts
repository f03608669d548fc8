// What a model refuses once it would refuse in every later turn, so a refused call is made again in a plainer or
// shorter form. The graph's state stays whole, since another of its models may take it all. What is kept is the form in
// which each model accepted each message.
import { BaseMessage, type BaseMessageLike, SystemMessage } from '@langchain/core/messages';
import { isRefusedContent, KINDS } from '../shared/conversation.ts';
import { factsOf } from '../shared/error-chain.ts';
import { isTooLong, WINDOW_ADVICE } from '../shared/too-long.ts';
import { warnOnce } from '../shared/warn.ts';
import { inPlainWords, withoutFiles } from './messages.ts';
import { hashOf } from './saved-values.ts';

/** Each leaves out what it names, and all that those before it do. */
const FORMS = [...KINDS, 'history'] as const;
type Form = (typeof FORMS)[number];

/** By the key of a message, and then by the id of a model. */
export type Forms = Record<string, Record<string, Form>>;

export interface Earlier {
  /** The ids of each earlier turn's messages, in the order in which they are given up. */
  turns: string[][];
  forms: Forms;
}

type Prompts = BaseMessageLike[][];

/** With its text, since a summary takes the id of a message that it replaces. */
export const keyOf = ({ id, text }: BaseMessage): string => hashOf([id, text]);

/** The same object where the form changes nothing. */
function inForm(message: BaseMessage, form: Form | undefined): BaseMessage | undefined {
  if (!form) return message;
  if (form === 'history') return undefined;
  const plainer = withoutFiles(message, form !== 'documents');
  return form === 'tools' ? inPlainWords(plainer) : plainer;
}

/** LangChain's providers refuse some files themselves, with a plain `Error`. */
function isRefused(error: unknown): boolean {
  const { status, words } = factsOf(error);
  return isRefusedContent(error) || (!status && /unsupported|not supported/i.test(words));
}

/** The next form that could help with this error, and the messages to give in it. */
function nextForm(
  error: unknown,
  forms: Map<BaseMessage, Form | undefined>,
  { turns }: Earlier,
): [Form, BaseMessage[]] | undefined {
  const sent = [...forms.keys()].filter((message) => forms.get(message) !== 'history');
  const byId = Map.groupBy(sent, ({ id }) => id);
  const earlier = turns.map((ids) => ids.flatMap((id) => byId.get(id) ?? [])).filter(({ length }) => length);
  if (isTooLong(error)) {
    warnOnce(WINDOW_ADVICE);
    const older = earlier.slice(0, Math.ceil(earlier.length / 2)).flat();
    return older.length > 0 ? ['history', older] : undefined;
  }
  if (!isRefused(error)) return undefined;
  for (const form of FORMS) {
    const changed = (form === 'documents' || form === 'images' ? sent : earlier.flat()).filter((message) =>
      isChangedBy(form, message, forms.get(message)),
    );
    if (changed.length > 0) return [form, changed];
  }
  return undefined;
}

function isChangedBy(form: Form, message: BaseMessage, current: Form | undefined): boolean {
  const sent = inForm(message, current)!;
  return inForm(sent, form) !== sent;
}

/** Only a message with an id is changed. Any other is one that the node made for this call. */
export async function inAcceptedForm<Result>(
  earlier: Earlier,
  model: string,
  prompts: Prompts,
  call: (prompts: Prompts) => Promise<Result>,
): Promise<Result> {
  const hasForms = Object.keys(earlier.forms).length > 0;
  const forms = new Map<BaseMessage, Form | undefined>();
  for (const message of prompts.flat())
    if (BaseMessage.isInstance(message) && message.id && !SystemMessage.isInstance(message))
      forms.set(message, hasForms ? earlier.forms[keyOf(message)]?.[model] : undefined);
  const formed = (message: BaseMessageLike): BaseMessageLike[] =>
    BaseMessage.isInstance(message) ? [inForm(message, forms.get(message)) ?? []].flat() : [message];

  let hasRepeated = false;
  for (let refused: Form | undefined; ;) {
    try {
      const result = await call(prompts.map((messages) => messages.flatMap(formed)));
      if (!refused) return result;
      warnOnce(`The model ${model} refused a request, and took it without some of its ${refused}.`);
      for (const [message, form] of forms) if (form) (earlier.forms[keyOf(message)] ??= {})[model] = form;
      return result;
    } catch (error) {
      const next = nextForm(error, forms, earlier);
      if (!next) throw error;
      // A stray refusal must cost no history.
      if (!hasRepeated && !isTooLong(error)) {
        hasRepeated = true;
        continue;
      }
      [refused] = next;
      for (const message of next[1]) forms.set(message, refused);
    }
  }
}
