// Claude refuses a whole request if one tool's schema is not valid JSON Schema 2020-12.
import { isObject } from '../../core/json-shape.ts';
import { type JsonObject, textOf } from './json.ts';

/** Gives the reference that takes the place of one, or nothing if it leads nowhere. */
export type Relink = (reference: unknown) => string | undefined;

/** Gives a keyword's value in a valid form, or nothing if it has none. */
type Rule = (value: unknown, relink: Relink) => unknown;

const TYPES = new Map([
  ...['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'].map(
    (type) => [type, type] as const,
  ),
  ...Object.entries({
    str: 'string',
    int: 'integer',
    float: 'number',
    bool: 'boolean',
    dict: 'object',
    list: 'array',
  }),
]);

/** They name or hold schemas for references to find, and references are relinked. */
const DROPPED = /^(\$(schema|id|anchor|dynamicAnchor|recursiveAnchor|vocabulary|defs)|definitions)$/;

const when =
  (isValid: (value: unknown) => boolean): Rule =>
  (value) =>
    isValid(value) ? value : undefined;
const never: Rule = () => undefined;
const subschema: Rule = (value, relink) => (typeof value === 'boolean' ? value : validSchema(value, relink));

const RULES = new Map(
  (
    [
      ['$ref', (value, relink) => relink(value)],
      ['type', validType],
      [
        'title description $comment format contentEncoding contentMediaType',
        when((value) => typeof value === 'string'),
      ],
      ['minimum maximum exclusiveMinimum exclusiveMaximum', when(Number.isFinite)],
      ['multipleOf', when((value) => Number.isFinite(value) && Number(value) > 0)],
      [
        'minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties',
        when((value) => Number.isSafeInteger(value) && Number(value) >= 0),
      ],
      ['uniqueItems deprecated readOnly writeOnly', when((value) => typeof value === 'boolean')],
      ['enum examples', when(Array.isArray)],
      ['pattern', when(isPortablePattern)],
      ['required', when(Array.isArray)],
      [
        'items contains additionalProperties unevaluatedItems unevaluatedProperties propertyNames not if then else contentSchema',
        subschema,
      ],
      [
        'allOf anyOf oneOf prefixItems',
        (value, relink) =>
          Array.isArray(value) && value.length > 0 ? value.map((each) => subschema(each, relink)) : undefined,
      ],
      ['properties dependentSchemas', subschemas],
      [
        'patternProperties',
        (value, relink) =>
          Object.keys(value as object).every(isPortablePattern) ? subschemas(value, relink) : undefined,
      ],
      ['dependencies dependentRequired $dynamicRef $recursiveRef', never],
    ] satisfies [string, Rule][]
  ).flatMap(([keywords, rule]) => keywords.split(' ').map((keyword): [string, Rule] => [keyword, rule])),
);

/** Rewrites the forms of older drafts. What has no valid form moves into the description, where the model still reads it. */
export function validSchema(given: unknown, relink: Relink): JsonObject {
  const kept: [string, unknown][] = [];
  const remarks: string[] = [];
  for (const [keyword, value] of Object.entries(modernized(asSchema(given)))) {
    const rule = RULES.get(keyword);
    if (DROPPED.test(keyword) || value === undefined || (rule && value === null)) continue;
    const valid = rule ? rule(value, relink) : value;
    if (valid === undefined) remarks.push(`(${keyword}: ${textOf(value) ?? JSON.stringify(value)})`);
    else kept.push([keyword, valid]);
  }
  return described(Object.fromEntries(kept), remarks);
}

/** Some servers write a type's name where its schema belongs. */
export function asSchema(value: unknown): JsonObject {
  if (isObject(value)) return value;
  return typeof value === 'string' || (Array.isArray(value) && value.length > 0) ? { type: value } : {};
}

export function described(schema: JsonObject, remarks: string[]): JsonObject {
  if (remarks.length === 0) return schema;
  return { ...schema, description: [textOf(schema.description) ?? [], remarks].flat().join(' ') };
}

/** Draft 3 marks each property itself as required. */
export function requiredOf({ required, properties }: JsonObject): string[] {
  const marked = Object.entries(isObject(properties) ? properties : {}).filter(
    ([, property]) => isObject(property) && property.required === true,
  );
  const names = [required, marked.map(([name]) => name)].flat();
  return [...new Set(names.filter((name) => typeof name === 'string'))];
}

export function validType(value: unknown): string | string[] | undefined {
  const types = [value]
    .flat()
    .map((name) => TYPES.get(name === null ? 'null' : (textOf(name)?.toLowerCase() ?? '')));
  if (types.length === 0 || types.includes(undefined)) return undefined;
  return Array.isArray(value) ? [...new Set(types as string[])] : types[0];
}

function modernized(schema: JsonObject): JsonObject {
  const required = requiredOf(schema);
  const changed: JsonObject = { ...schema, required: required.length > 0 ? required : undefined };
  for (const [exclusive, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (schema[exclusive] === true)
      Object.assign(changed, { [exclusive]: schema[bound], [bound]: undefined });
    else if (schema[exclusive] === false) changed[exclusive] = undefined;
  }
  if (Array.isArray(schema.items)) {
    const prefixItems = schema.items.length > 0 ? schema.items : undefined;
    Object.assign(changed, { prefixItems, items: schema.additionalItems, additionalItems: undefined });
  }
  return changed;
}

function subschemas(value: unknown, relink: Relink): JsonObject | undefined {
  // PHP writes an empty object as an empty list.
  if (!isObject(value)) return Array.isArray(value) && value.length === 0 ? {} : undefined;
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, subschema(each, relink)]));
}

/** Engines differ over lookaround, named groups, back references, Unicode classes and a bracket inside brackets. */
function isPortablePattern(pattern: unknown): boolean {
  if (typeof pattern !== 'string' || /\(\?[^:]|\\[1-9kpPu]/.test(pattern)) return false;
  const classes = pattern.replaceAll(/\\./gs, '_').split(']');
  if (classes.some((part) => part.indexOf('[') !== part.lastIndexOf('['))) return false;
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}
