// Schemas that read values by ProtoJSON's rules. Each error message completes a sentence that starts with the field.
import * as z from 'zod/mini';
import { toDotPath } from 'zod/v4/core';
import type { Json, Metadata } from '../../core/content.ts';
import { isObject as isAnyObject } from '../../core/json-shape.ts';
import { Refusal } from '../../tasks/refusal.ts';
import { findInexactNumber, InexactNumber, WOULD_CHANGE } from '../../core/json-numbers.ts';

type Schema<Output> = z.ZodMiniType<Output>;

export function isObject(value: unknown): value is Record<string, unknown> {
  return isAnyObject(value) && !(value instanceof InexactNumber);
}

export function parseParams<Output>(schema: Schema<Output>, params: unknown): Output {
  const result = schema.safeParse(params, { reportInput: true });
  if (result.success) return result.data;
  const [{ path, message, input }] = result.error.issues as [z.core.$ZodIssue];
  const field = toDotPath(path) || 'params';
  throw new Refusal('INVALID_PARAMS', `${field} ${input === undefined ? 'is required' : message}.`, field);
}

/**
 * A protobuf message. Keys may be in snake_case, and unknown ones are dropped. Null and the empty string mean
 * that a field is unset, except in the fields named as `literal`.
 */
export function message<Shape extends z.core.$ZodShape>(
  shape: Shape,
  literal: string[] = [],
): Schema<z.output<z.ZodMiniObject<Shape>>> {
  const names = Object.keys(shape).map((key) => [key, key.replace(/[A-Z]/g, '_$&').toLowerCase()] as const);
  const knownFields = (input: unknown): unknown => {
    if (!isObject(input)) return input instanceof InexactNumber ? NaN : input;
    const fields: Record<string, unknown> = {};
    for (const [key, snakeKey] of names) {
      const value = input[key] ?? input[snakeKey];
      if (value !== undefined && ((value !== null && value !== '') || literal.includes(key)))
        fields[key] = value;
    }
    return fields;
  };
  return z.pipe(z.transform(knownFields), z.object(shape, 'must be an object'));
}

/** Refuses, with the given complaint, a value for which `read` returns undefined. */
export function scalar<Output>(
  complaint: string,
  read: (value: unknown) => Output | undefined,
): Schema<Output> {
  return z.transform((input, context) => {
    const output = read(input);
    if (output === undefined) context.issues.push({ code: 'custom', message: complaint, input });
    return output as Output;
  });
}

export function text(maxLength: number): z.ZodMiniString<string> {
  return z.string('must be a string').check(
    z.maxLength(maxLength, `must be at most ${maxLength} characters`),
    // Lone surrogates all encode to the same bytes, so two ids would hash alike.
    z.refine((value) => value.isWellFormed(), 'must be valid Unicode, but holds half of a surrogate pair'),
  );
}

/** The length is checked first, so that a huge list is refused without a look at its items. */
export function list<Item>(item: Schema<Item>, min: number, max: number): Schema<Item[]> {
  const sized = z.custom<unknown[]>(
    (value) => Array.isArray(value) && value.length >= min && value.length <= max,
    `must be a list of ${min} to ${max} items`,
  );
  return z.pipe(sized, z.array(item));
}

export function integer(min: number, max = 2 ** 31 - 1): Schema<number> {
  return scalar(`must be a whole number from ${min} to ${max}`, (value) => {
    const number = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
    return typeof number === 'number' && Number.isInteger(number) && number >= min && number <= max
      ? number
      : undefined;
  });
}

/** Takes a name or its number. `names` are in the order of their numbers, from 1. */
export function enumeration<const Name extends string>(names: Name[]): Schema<Name> {
  return scalar(`must be one of ${names.join(', ')}`, (value) =>
    names.find((name, index) => value === name || value === index + 1 || value === String(index + 1)),
  );
}

/** A query string gives it as a word. */
export const flag = scalar('must be true or false', (value) => {
  if (typeof value === 'string' && /^(true|false)$/i.test(value)) return value.toLowerCase() === 'true';
  return typeof value === 'boolean' ? value : undefined;
});

const exactNumbers = z.check<unknown>(({ value, issues }) => {
  const path = findInexactNumber(value);
  if (path) issues.push({ code: 'custom', message: WOULD_CHANGE, path, input: value });
});

export const json = z.custom<Json>().check(exactNumbers);
export const struct = z.custom<Metadata>(isObject, 'must be an object').check(exactNumbers);

/** Standard or URL-safe, padded or not, on one line or wrapped. Gives the standard, padded form. */
export const base64 = scalar('must be base64', (value) => {
  if (typeof value !== 'string') return undefined;
  const digits = /^([\w+/-]*)={0,2}$/.exec(value.replace(/[\r\n]/g, ''))?.[1];
  if (digits === undefined || digits.length % 4 === 1) return undefined;
  return Buffer.from(digits, 'base64').toString('base64');
});
