// Bedrock takes only a plain object at the top of a tool's schema: no union, intersection or reference.
import { unescape } from 'node:querystring';
import { isObject } from '../../core/json-shape.ts';
import type { JsonObject } from './json.ts';
import { requiredOf } from './valid-schema.ts';

/** Branches can share a definition, so the work is not bounded by the schema's length. */
const MAX_REQUIRED_NAMES = 200_000;

interface Fields {
  /** A field has several schemas if the branches differ over it. */
  schemas: Map<string, unknown[]>;
  required: string[];
  /** What the unions ask for, in words. */
  choices: string[];
}

/** What a JSON pointer such as `#/$defs/Address` leads to. Nothing is ever fetched. */
export function resolve(root: JsonObject, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined;
  let found: unknown = root;
  for (const segment of reference.split('/').slice(1)) {
    const holder = Object(found) as JsonObject;
    const key = [unescape(segment), segment]
      .map((form) => form.replaceAll('~1', '/').replaceAll('~0', '~'))
      .find((form) => Object.hasOwn(holder, form));
    if (key === undefined) return undefined;
    found = holder[key];
  }
  return found;
}

/** The fields of a schema and of all its branches. A field is required only if every way of calling needs it. */
export function fieldsOf(root: JsonObject): Fields {
  const schemas = new Map<string, unknown[]>();
  const choices = new Set<string>();
  const own = new Set(Object.keys(isObject(root.properties) ? root.properties : {}));
  const needs = new Map<JsonObject, string[]>();

  let names = 0;
  const visit = (schema: unknown): string[] => {
    const required = requiredBy(schema);
    if ((names += required.length) > MAX_REQUIRED_NAMES)
      throw new RangeError(`The branches of its schema require over ${MAX_REQUIRED_NAMES} names in all.`);
    return required;
  };
  const requiredBy = (schema: unknown): string[] => {
    if (!isObject(schema)) return [];
    if (needs.has(schema)) return needs.get(schema)!;
    // Ends a circle of references.
    needs.set(schema, []);
    for (const [name, field] of Object.entries(isObject(schema.properties) ? schema.properties : {})) {
      if (!schemas.has(name)) schemas.set(name, [field]);
      else if (!own.has(name)) schemas.get(name)!.push(field);
    }
    const parts = [resolve(root, schema.$ref), ...listOf(schema.allOf)].flatMap(visit);
    const unions = [schema.anyOf, schema.oneOf].flatMap((union) => {
      const ways = listOf(union).map(visit);
      const uses = Map.groupBy(ways.flat(), (name) => name);
      const common = [...uses.keys()].filter((name) => uses.get(name)!.length === ways.length);
      const sets = new Set(ways.map((way) => JSON.stringify(way)));
      if (ways.every((way) => way.length > common.length)) choices.add([...sets].join(' or '));
      return common;
    });
    needs.set(schema, [...new Set([...requiredOf(schema), ...parts, ...unions])]);
    return needs.get(schema)!;
  };

  const required = visit(root);
  return {
    schemas,
    required,
    choices: [...choices].filter(Boolean).map((sets) => `Give the arguments ${sets}.`),
  };
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
