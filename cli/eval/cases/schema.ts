// The format of a cases file. docs/reference/eval.md describes it, and the console writes it.
import * as z from 'zod';
import type { Fields } from '../../../lambda/client/loose-json.ts';
import { decodePart, type Part } from '../../../lambda/core/content.ts';
import { isObject } from '../../../lambda/core/json-shape.ts';
import { startOf } from '../../../lambda/core/text.ts';
import { messageOf } from '../../exit.ts';
import { visibleJson } from '../../visible.ts';
import { type Case, type CaseTurn, type Check, MAX_REPEAT, MAX_TIMEOUT_SECONDS } from './case.ts';
import { QUOTE_IT } from './yaml-text.ts';

export const VERSION = 1;

/** What a file names outside itself. Each rejects with what is wrong, and the fix. */
export interface References {
  file(path: string): Promise<Part>;
  check(name: string): Promise<Check>;
}

const STATES = ['completed', 'input-required', 'auth-required', 'failed', 'rejected', 'canceled'] as const;
const CONTENT_KEYS = ['text', 'data', 'raw', 'url', 'file'];

/** Words a value of the wrong kind. The key's name is put before it. */
const takes = (what: string) => ({
  error({ input }: { input?: unknown }): string {
    if (input === undefined) return `is missing. Give it ${what}.`;
    if (input === null) return `has no value. Give it ${what}.`;
    return typeof input === 'string'
      ? `takes ${what}, and not the text ${visibleJson(startOf(input, 40))}.`
      : `takes ${what}.`;
  },
});

const text = z.string({
  error({ input }) {
    if (isObject(input)) return `takes text, and YAML takes ": " or { } for a mapping. ${QUOTE_IT}`;
    if (Array.isArray(input)) return `takes one text, and YAML takes [ ] for a list. ${QUOTE_IT}`;
    return input === null
      ? 'has no value. Give it text, in quotes if that is null or ~.'
      : takes('text').error({ input });
  },
});
const words = text.refine((value) => value.trim() !== '', 'is empty. Give it text.');
const wholeNumber = (max: number) =>
  z
    .int(takes(`a whole number from 1 to ${max}`))
    .min(1)
    .max(max);
const jsonObject = z.record(z.string(), z.json(), takes('a mapping, such as { id: A-1001 }'));

function mapping<Shape extends z.ZodRawShape>(shape: Shape, what = 'a mapping') {
  const keys = Object.keys(shape).join(', ');
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `is not a key here. Use one of ${keys}.`
        : takes(`${what} with the keys ${keys}`).error(issue),
  });
}

function list<Item extends z.ZodType>(item: Item, what: string) {
  return z
    .array(item, takes(`a list of ${what}, each after "- "`))
    .refine((items) => items.length > 0, `is empty. Give it one or more ${what}.`);
}

const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);
const oneOrMore = <Item extends z.ZodType>(item: Item) => z.preprocess(asList, list(item, 'values'));

/** The arguments of `refine`, for a rule across keys that is checked even if a key has a mistake of its own. */
const rule = (holds: (given: Fields) => boolean, message: string, path: string[] = []) =>
  [
    holds,
    { message, path, params: { isSentence: true }, when: ({ value }: { value: unknown }) => isObject(value) },
  ] as const;

function attempt<Result>(work: (given: string) => Result | Promise<Result>) {
  return words.transform(async (given, context) => {
    try {
      return await work(given);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error), params: { isSentence: true } });
      return z.NEVER;
    }
  });
}

function pattern(given: string): RegExp {
  if (given.includes('\b')) throw new Error('In double quotes, \\b is a backspace. Use single quotes.');
  // A block of YAML ends in a line break.
  const typed = given.replace(/\n$/, '');
  const [, source = typed, flags] = /^\/(.+)\/([gimsu]*)$/s.exec(typed) ?? [];
  try {
    // With `g`, each test would start where the last one ended.
    return new RegExp(source, flags?.replace('g', ''));
  } catch (cause) {
    throw new Error(`${messageOf(cause)}. Write it as in JavaScript, such as '/order \\d+/i'.`, { cause });
  }
}

function partOf(references: References) {
  const fields = {
    text: text.optional(),
    data: z.json().optional(),
    raw: text
      .transform((given) => given.replaceAll(/\s/g, ''))
      .refine((given) => /^[\w+/-]*={0,2}$/.test(given), 'takes base64. To attach a file, use "file".')
      .optional(),
    url: text
      .refine((given) => URL.canParse(given), 'takes a whole URL. To attach a file, use "file".')
      .optional(),
    file: attempt((path) => references.file(path)).optional(),
    filename: text.optional(),
    mediaType: text.optional(),
    metadata: jsonObject.optional(),
  };
  return mapping(fields, 'parts')
    .refine(
      ...rule(
        (part) => CONTENT_KEYS.filter((key) => key in part).length === 1,
        `A part has exactly one of ${CONTENT_KEYS.join(', ')}. Start each part with "- ".`,
      ),
    )
    .transform(({ file, ...part }): Part => ({ ...file, ...decodePart(part) }));
}

function expectationOf(references: References) {
  const outcome = z.enum(['succeeded', 'failed'], takes('succeeded or failed')).optional();
  const tool = mapping({ name: toolName, input: jsonObject.optional(), outcome }, 'names, or mappings');
  const named = (item: unknown): unknown => (typeof item === 'string' ? { name: item } : item);
  return mapping({
    state: z.enum(STATES, takes(`one of ${STATES.join(', ')}`)).default('completed'),
    text: text.optional(),
    contains: oneOrMore(words).optional(),
    notContains: oneOrMore(words).optional(),
    matches: oneOrMore(attempt(pattern)).optional(),
    tools: z
      .preprocess(
        (given) => (given === null ? given : asList(given).map(named)),
        z.array(tool, takes('a list of names, or [] for none')),
      )
      .optional(),
    notTools: oneOrMore(toolName).optional(),
    check: oneOrMore(attempt((name) => references.check(name))).optional(),
    judge: oneOrMore(words).optional(),
  });
}

// `notTools: refund, cancel` would name one tool that never runs, and so always pass.
const toolName = words.refine(
  (name) => !name.includes(','),
  'takes one name at a time. Write several as [a, b].',
);

function turnOf(references: References) {
  const parts = z.array(partOf(references), takes('text, or a list of parts such as "- data: { id: 1 }"'));
  const decisions = takes('true, false, or a list of true, false and null');
  return mapping(
    {
      send: z
        .preprocess(
          (given) => (typeof given === 'string' ? (given.trim() ? [{ text: given }] : []) : given),
          parts.refine((given) => given.length > 0, 'is empty. Give it text, or a list of parts.'),
        )
        .optional(),
      approve: z
        .union([z.boolean(), z.array(z.boolean().nullable())], decisions)
        .refine(
          (given) => asList(given).some((each) => each !== null),
          'decides nothing. Give it a true or a false.',
        )
        .optional(),
      newTask: z.boolean(takes('true or false')).optional(),
      expect: expectationOf(references).prefault({}),
    },
    'mappings',
  )
    .refine(
      ...rule(
        (turn) => 'send' in turn !== 'approve' in turn,
        'A turn has either "send" or "approve". Give it exactly one.',
      ),
    )
    .refine(
      ...rule(
        (turn) => !('approve' in turn && turn.newTask === true),
        'An approval answers the paused task. Remove "newTask".',
        ['newTask'],
      ),
    );
}

type Written = Omit<Case, 'place' | 'turns'> & { turns: Omit<CaseTurn, 'place'>[] };

export function casesFileOf(references: References): z.ZodType<{ cases: Written[] }> {
  const oneCase = mapping(
    {
      name: words,
      repeat: wholeNumber(MAX_REPEAT).optional(),
      timeout: wholeNumber(MAX_TIMEOUT_SECONDS).optional(),
      turns: list(turnOf(references), 'turns'),
    },
    'mappings',
  );
  return mapping({
    version: z.literal(VERSION, takes(`the number ${VERSION}`)).optional(),
    cases: list(oneCase, 'cases'),
  });
}
