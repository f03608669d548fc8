// A document's values, each with its place. The library's own conversion forgets both the place and what was typed.
import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  type Scalar,
  visit,
  type YAMLMap,
} from 'yaml';
import { findInexactNumber, markInexactNumbers } from '../../../lambda/core/json-numbers.ts';
import { isObject } from '../../../lambda/core/json-shape.ts';
import { type Mistake, QUOTE_IT } from './yaml-text.ts';

export type Path = readonly PropertyKey[];

/** Aliases count as often as they are used, which is what stops a small file from filling the memory. */
const MAX_VALUES = 200_000;
const MAX_DEPTH = 64;
/** Under these keys is the user's own JSON. */
const JSON_KEYS: Path = ['data', 'input', 'metadata'];
/** These take numbers or booleans. Anywhere else, 007 and true are text. */
const TYPED_KEYS: Path = ['version', 'repeat', 'timeout', 'newTask', 'approve'];
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export class YamlValues {
  readonly mistakes: Mistake[] = [];
  readonly value: unknown;
  /** False if `value` is only a part of the document. */
  isWhole = true;
  readonly #text: string;
  readonly #targets = new Map<Alias, Node | undefined>();
  readonly #places = new Map<string, number>();
  readonly #keyPlaces = new Map<string, number>();
  /** Text that was taken for a mapping, which has been reported. */
  readonly #misread = new Set<string>();
  #count = 0;

  constructor(document: Document, text: string) {
    this.#text = text;
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node) => {
        if (isAlias(node)) this.#targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    // "&now please" would lose its first word.
    const used = new Set(this.#targets.values());
    for (const node of anchors.values()) {
      const message = `YAML takes a leading "&" for an anchor, and no alias uses this one. ${QUOTE_IT}`;
      if (isScalar(node) && !used.has(node)) this.mistakes.push({ offset: node.range?.[0] ?? 0, message });
    }
    this.value = this.#convert(document.contents, [], false);
  }

  /** Of the value, or else of the nearest that holds it. */
  offsetOf(path: Path): number {
    return this.#places.get(idOf(path)) ?? (path.length > 0 ? this.offsetOf(path.slice(0, -1)) : 0);
  }

  offsetOfKey(path: Path): number {
    return this.#keyPlaces.get(idOf(path)) ?? this.offsetOf(path);
  }

  /** Whether a mistake here would only follow from one that is already known. */
  isInDoubt(path: Path): boolean {
    return this.#misread.has(idOf(path)) || (path.length > 0 && this.isInDoubt(path.slice(0, -1)));
  }

  #convert(node: unknown, path: Path, inFlow: boolean, depth = 0): unknown {
    if (!isNode(node) || !this.isWhole) return null;
    const offset = node.range?.[0] ?? 0;
    if (++this.#count > MAX_VALUES || depth > MAX_DEPTH) {
      this.isWhole = false;
      const message = `With its aliases written out, the file has over ${MAX_VALUES} values or ${MAX_DEPTH} levels. Split it, and let no alias contain itself.`;
      this.mistakes.push({ offset, message });
      return null;
    }
    this.#places.set(idOf(path), offset);
    if (isAlias(node)) {
      const target = this.#targets.get(node);
      if (target) return this.#convert(target, path, false, depth + 1);
      this.#misread.add(idOf(path));
      this.mistakes.push({
        offset,
        message: `YAML takes a leading "*" for an alias, and there is no anchor &${node.source}. ${QUOTE_IT}`,
      });
      return null;
    }
    if (isSeq(node))
      return node.items.map((item, index) => this.#convert(item, [...path, index], !!node.flow, depth + 1));
    return isMap(node) ? this.#mapping(node, path, depth + 1) : this.#scalar(node, path, inFlow);
  }

  #mapping({ items, flow = false }: YAMLMap, path: Path, depth: number): object {
    const merged: [string, unknown][] = [];
    const own: [string, unknown][] = [];
    for (const { key, value } of items) {
      const offset = (isNode(key) && key.range?.[0]) || 0;
      if (!isScalar(key)) {
        this.#misread.add(idOf(path));
        this.mistakes.push({ offset, message: `YAML takes { } and [ ] for its own. ${QUOTE_IT}` });
        continue;
      }
      const name = key.source ?? String(key.value);
      if (name === '<<' && key.type === 'PLAIN') {
        for (const each of isSeq(value) ? value.items.toReversed() : [value]) {
          const source = this.#convert(each, path, flow, depth);
          if (isObject(source)) merged.push(...Object.entries(source));
          else
            this.mistakes.push({ offset, message: 'Give "<<" the alias of a mapping, such as *defaults.' });
        }
        continue;
      }
      const inner = [...path, name];
      this.#keyPlaces.set(idOf(inner), offset);
      if (flow && value === null) {
        this.#misread.add(idOf(inner));
        this.mistakes.push({
          offset,
          message: `Within { }, a comma ends text, and a key needs ": " and a value. ${QUOTE_IT}`,
        });
      }
      // The parser has reported `key: text: more`, and may have put the next lines under it.
      if (isMap(value) && !value.flow && !this.#text.slice(offset, value.range?.[0]).includes('\n'))
        this.#misread.add(idOf(path));
      own.push([name, this.#convert(value, inner, flow, depth)]);
    }
    return Object.fromEntries([...merged, ...own]);
  }

  #scalar({ value, source = '', type, range }: Scalar, path: Path, inFlow: boolean): unknown {
    if (type !== 'PLAIN' || !range) return source;
    const isJson = path.some((key) => JSON_KEYS.includes(key));
    if (!isJson && path.some((key) => TYPED_KEYS.includes(key))) return value;

    const report = (message: string): void => void this.mistakes.push({ offset: range[0], message });
    const after = this.#text.slice(range[1], range[1] + 200);
    // "order #5" and "order # 5". A comment that is meant has a space and a word.
    if (/^[ \t]+#[^\s#]|^ # \d/.test(source ? after : ` ${after}`)) {
      report(
        `YAML takes " #" for the start of a comment, and drops the rest. ${QUOTE_IT} For a comment, write "  # ".`,
      );
      this.#misread.add(idOf(path));
    }
    if (value === null) return null;
    if (!isJson) {
      if (inFlow && /\d$/.test(source) && /^,\d{3}\b/.test(after))
        report(`Within [ ], a comma ends text. ${QUOTE_IT} For two items, put a space after the comma.`);
      return source;
    }
    if (typeof value !== 'number') return typeof value === 'boolean' ? value : source;
    if (!JSON_NUMBER.test(source) || findInexactNumber(markInexactNumbers(source, value))) {
      report(
        `YAML reads ${source} as the number ${value}. Quote it if it is text, or else write it as a JSON number.`,
      );
      this.#misread.add(idOf(path));
    }
    return value;
  }
}

const idOf = (path: Path): string => JSON.stringify(path);
