type JsonSchema = Record<string, unknown>;

/** Bedrock refuses these in a schema that it enforces. */
const UNENFORCED = new Set([
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
  'uniqueItems',
  'pattern',
]);
const FORMATS = /^(date-time|time|date|duration|email|hostname|uri|ipv4|ipv6|uuid)$/;
const NAMED_SCHEMAS = new Set(['properties', '$defs', 'definitions']);
const SCHEMAS = new Set(['items', 'prefixItems', 'anyOf', 'oneOf', 'allOf']);

/** A schema in the subset that Bedrock can enforce. Objects are closed, and other bounds move to descriptions. */
export function strictSchema(schema: JsonSchema): JsonSchema {
  const strict: JsonSchema = schema.type === 'object' ? { additionalProperties: false } : {};
  const bounds: string[] = [];
  for (const [keyword, value] of Object.entries(schema)) {
    if (UNENFORCED.has(keyword) || (keyword === 'format' && !FORMATS.test(String(value)))) {
      bounds.push(`${keyword}: ${JSON.stringify(value)}`);
    } else if (NAMED_SCHEMAS.has(keyword)) {
      const entries = Object.entries(value as JsonSchema).map(([name, inner]) => [name, within(inner)]);
      strict[keyword] = Object.fromEntries(entries);
    } else strict[keyword === 'oneOf' ? 'anyOf' : keyword] = SCHEMAS.has(keyword) ? within(value) : value;
  }
  if (bounds.length > 0) strict.description = [schema.description, `(${bounds.join(', ')})`].join(' ').trim();
  return strict;
}

function within(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(within);
  return typeof value === 'object' && value !== null ? strictSchema(value as JsonSchema) : value;
}
