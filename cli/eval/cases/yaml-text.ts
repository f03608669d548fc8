// From bytes to a YAML document, with the parser's complaints put in terms of their usual causes.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { type Document, type ErrorCode, LineCounter, parseDocument, type YAMLError } from 'yaml';
import { asSentence } from '../../exit.ts';

export interface Mistake {
  offset: number;
  /** What is wrong, and the fix. */
  message: string;
}

interface YamlText {
  text: string;
  lines: LineCounter;
  /** Absent if the mistakes leave its structure in doubt. */
  document?: Document;
  mistakes: Mistake[];
}

export const QUOTE_IT = "Put the text in 'single quotes'.";

const ADVICE: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE:
    'In double quotes, a backslash starts an escape. Use single quotes, or double the backslash.',
  BLOCK_AS_IMPLICIT_KEY: `YAML takes ": " for the end of a key. ${QUOTE_IT} If the next line is a key, line it up with its neighbors.`,
  DUPLICATE_KEY: 'This key is given twice. Keep one, and give it a list if it takes several values.',
  MULTIPLE_DOCS:
    'A second YAML document starts here. Remove the "---", and keep one list of cases in a file.',
  TAB_AS_INDENT: 'This line is indented with a tab. Use spaces.',
  TAG_RESOLVE_FAILED: `YAML takes a leading "!" for a tag. ${QUOTE_IT}`,
};
/** These leave the structure as it was meant. */
const LOCAL: ErrorCode[] = ['BAD_DQ_ESCAPE', 'DUPLICATE_KEY', 'MULTIPLE_DOCS', 'TAG_RESOLVE_FAILED'];
/** What pasted text brings with it. The parser stumbles on these somewhere else, or in other words. */
const PASTED: [RegExp, string][] = [
  [/(?<=^[ -]*(\w+:)?)\u00A0/m, 'This is a no-break space. Use a plain one.'],
  [/^```/m, 'This is a fence of Markdown. Remove it, and any text around the cases.'],
];

export function parseYaml(bytes: Uint8Array): YamlText {
  const encoding = getBOMEncoding(bytes) ?? 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes).replaceAll(/\r\n?/g, '\n');
  const lines = new LineCounter();
  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false });
  const stop = (offset: number, message: string): YamlText => ({
    text,
    lines,
    mistakes: [{ offset, message }],
  });

  if (text.includes('\0') || !decodes(bytes, encoding))
    return stop(
      text.replaceAll('\0', '\uFFFD').indexOf('\uFFFD'),
      'This is not UTF-8 text. Save the file as UTF-8.',
    );

  const errors = [...document.errors, ...document.warnings];
  const isSound = errors.every(({ code }) => LOCAL.includes(code));
  const pasted = isSound ? undefined : PASTED.find(([sign]) => sign.test(text));
  if (pasted) return stop(text.search(pasted[0]), pasted[1]);
  // A tab makes nonsense of all that follows it.
  const tabs = errors.filter(({ code }) => code === 'TAB_AS_INDENT');
  const byLine = Map.groupBy(tabs.length > 0 ? tabs : errors, ({ pos }) => lines.linePos(pos[0]).line);
  const mistakes = [...byLine.values()].map(([first]) => explain(first!));
  const isUsable = errors.every(({ code }) => LOCAL.includes(code) || code === 'BLOCK_AS_IMPLICIT_KEY');
  return { text, lines, mistakes, ...(isUsable && { document }) };
}

function decodes(bytes: Uint8Array, encoding: string): boolean {
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}

function explain({ code, message, pos }: YAMLError): Mistake {
  const general = `This is not YAML: ${asSentence(message)} Check the indentation, and quote text that starts with punctuation.`;
  return { offset: pos[0], message: ADVICE[code] ?? general };
}
