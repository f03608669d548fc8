// A page of an export can be larger than memory, so its lists are read an item at a time.
import { A2AClientError } from '../../lambda/client/errors.ts';
import { type Fields, fieldsOf, parseJson, textOf } from '../../lambda/client/loose-json.ts';
import { isObject } from '../../lambda/core/json-shape.ts';
import { notUnderstood } from '../remote/routes.ts';

export interface ExportItem {
  /** The page so far, with its lists empty. The item belongs in its last member. */
  page: Fields;
  item: Fields;
}

/** The depth between a list's items. */
const IN_LIST = 2;

/** Resolves to the page with its lists empty, and only if it ended well: its status 200 came before the work. */
export async function readPage(
  body: AsyncIterable<Uint8Array>,
  take: (item: ExportItem) => Promise<void>,
): Promise<Fields> {
  const [decoder, splitter] = [new TextDecoder(), new ListSplitter()];
  for await (const chunk of body)
    for (const item of splitter.add(decoder.decode(chunk, { stream: true }))) await take(item);

  const page = parseJson(splitter.outside);
  if (isObject(page) && page.error !== undefined)
    throw new A2AClientError('unavailable', `The export failed: ${textOf(fieldsOf(page.error).message)}`);
  if (isObject(page) && typeof page.nextPageToken === 'string') return page;
  throw new A2AClientError('unavailable', 'The export was cut off.');
}

/** Takes the objects out of the lists that are members of a JSON object. */
class ListSplitter {
  /** All that is not in a list. */
  outside = '';
  #item = '';
  #depth = 0;
  #inList = false;
  #inString = false;
  /** The last piece of text ended in a backslash. */
  #escaping = false;

  *add(text: string): Generator<ExportItem> {
    if (!text) return;
    const marks = /["\\[\]{}]/g;
    marks.lastIndex = this.#escaping ? 1 : 0;
    this.#escaping = false;
    let kept = 0;
    const keepUpTo = (end: number): void => this.#keep(text.slice(kept, (kept = end)));

    for (let found; (found = marks.exec(text));) {
      const [mark] = found;
      if (mark === '\\') this.#escaping = ++marks.lastIndex > text.length;
      else if (mark === '"') this.#inString = !this.#inString;
      else if (!this.#inString) {
        keepUpTo(found.index);
        const opens = mark === '[' || mark === '{';
        // A list's own brackets stay outside it, and an item's go with the item.
        if (opens) this.#depth++;
        if (!opens && this.#depth === IN_LIST) this.#inList = false;
        keepUpTo(found.index + 1);
        if (mark === '[' && this.#depth === IN_LIST) this.#inList = true;
        if (!opens && --this.#depth === IN_LIST && this.#inList) yield this.#takeItem();
      }
    }
    keepUpTo(text.length);
  }

  #keep(text: string): void {
    if (!this.#inList) this.outside += text;
    else if (this.#depth > IN_LIST) this.#item += text;
    else if (/[^\s,]/.test(text)) throw notUnderstood('an export');
  }

  #takeItem(): ExportItem {
    const [page, item] = [parseJson(`${this.outside}]}`), parseJson(this.#item)];
    this.#item = '';
    if (isObject(page) && isObject(item)) return { page, item };
    throw notUnderstood('an export');
  }
}
