// JSON.parse rounds every number to a double. Those that it would change are kept apart, with their digits.
import { randomUUID } from 'node:crypto';

/** An escape, a quote, or a number as long as `1e999`. Matching whole strings, or `{4,}`, overflows the stack. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]{4}[\d.eE+-]*/g;
/** Without 16 digits or a long exponent, a number survives. */
const MAY_CHANGE = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const DOUBLE_DIGITS = 17;
const MAX_PRECISION = 100;
const MIN_NORMAL = 2 ** -1022;

export const WOULD_CHANGE =
  'is a number whose digits would change, since A2A carries it as a double. Send it as a string';

export class InexactNumber {
  readonly #source: string;

  constructor(source: string) {
    this.#source = source;
  }

  toJSON(): unknown {
    // Node has this, and TypeScript's library does not yet.
    return (JSON as JSON & { rawJSON(text: string): unknown }).rawJSON(this.#source);
  }
}

/**
 * Gives the value of `text` with each such number as an `InexactNumber`. A reviver could do this too, but takes
 * many times the memory.
 */
export function markInexactNumbers(text: string, parsed: unknown): unknown {
  if (!MAY_CHANGE.test(text)) return parsed;
  const mark = randomUUID();
  let [marked, copied, inString] = ['', 0, false];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === '"') inString = !inString;
    else if (!inString && !survives(token)) {
      marked += `${text.slice(copied, index)}"${mark}${token}"`;
      copied = index + token.length;
    }
  }
  return marked ? revive(JSON.parse(marked + text.slice(copied)), mark) : parsed;
}

function revive(value: unknown, mark: string): unknown {
  if (typeof value === 'string' && value.startsWith(mark)) return new InexactNumber(value.slice(mark.length));
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => revive(item, mark));
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, revive(child, mark)]));
}

/** The path to the first one in `value`. */
export function findInexactNumber(value: unknown): (string | number)[] | undefined {
  if (value instanceof InexactNumber) return [];
  if (typeof value !== 'object' || value === null) return undefined;
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const path = findInexactNumber(child);
    if (path) return [key, ...path];
  }
  return undefined;
}

function survives(source: string): boolean {
  if (!MAY_CHANGE.test(source)) return true;
  const value = Number(source);
  if (!Number.isFinite(value)) return false;
  const digits = significantDigits(source);
  if (digits === significantDigits(String(value))) return true;
  // An integer may be an id, in which every digit counts. Anything else may be a double, printed another way.
  if (!/[.eE]/.test(source) || digits.length > MAX_PRECISION) return false;
  const size = Math.abs(value);
  // Printers differ on a double's last digit.
  if (digits.length <= DOUBLE_DIGITS && size >= MIN_NORMAL && size <= Number.MAX_SAFE_INTEGER) return true;
  // They also differ on whether a tie rounds up.
  return (
    digits === significantDigits(value.toPrecision(digits.length)) ||
    significantDigits(value.toPrecision(MAX_PRECISION)).startsWith(digits)
  );
}

function significantDigits(number: string): string {
  return /[1-9](\d*[1-9])?/.exec(number.replace(/\.|e.*/gi, ''))?.[0] ?? '';
}
