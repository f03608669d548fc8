/** What Claude refuses in the JSON Schemas of tools and of structured output. */
import { Ajv2020 } from 'ajv/dist/2020.js';
import { claudeOf } from './bedrock-models.ts';
import { fromModel, isObject } from './bedrock-request.ts';

const PROPERTY_KEY = /^[a-zA-Z0-9_.-]{1,64}$/;
const DRAFT = 'https://json-schema.org/draft/2020-12/schema';
const NUMBER_BOUNDS = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];
/** The guide lists string lengths too, but Bedrock has been seen to take them. */
const NOT_ENFORCEABLE: Record<string, string[]> = {
  number: NUMBER_BOUNDS,
  integer: NUMBER_BOUNDS,
  array: ['maxItems', 'uniqueItems'],
};
const ajv = new Ajv2020({ validateFormats: false });

export function schemaProblems(request: any): string[] {
  const specs: any[] = (request.toolConfig?.tools ?? []).flatMap((entry) => entry.toolSpec ?? []);
  return [
    ...specs.flatMap((spec, index) => [
      ...inputProblems(spec.inputSchema?.json ?? {}, `tools.${index}.custom.input_schema`),
    ]),
    ...structuredOutputProblems(request, specs),
  ].map(fromModel);
}

function* inputProblems(schema: any, at: string) {
  if (['oneOf', 'allOf', 'anyOf'].some((key) => schema[key])) {
    yield `${at}: input_schema does not support oneOf, allOf, or anyOf at the top level`;
  }
  if (Object.keys(schema.properties ?? {}).some((key) => !PROPERTY_KEY.test(key))) {
    yield `${at}.properties: Property keys should match pattern '${PROPERTY_KEY.source}'`;
  }
  if (!ajv.validate(DRAFT, schema)) {
    yield `${at}: JSON schema is invalid. It must match JSON Schema draft 2020-12 (https://json-schema.org/draft/2020-12).`;
  }
}

function* structuredOutputProblems({ modelId, outputConfig }: any, specs: any[]) {
  const enforced = specs.flatMap(({ strict, inputSchema }, index) =>
    strict
      ? [{ field: `tools.${index}.custom.strict`, at: `tools.${index}.custom`, schema: inputSchema?.json }]
      : [],
  );
  if (enforced.length > 20) yield `Too many strict tools (${enforced.length}). The maximum is 20.`;
  if (outputConfig?.textFormat) {
    const at = 'output_config.format.schema';
    try {
      const schema = JSON.parse(outputConfig.textFormat.structure.jsonSchema.schema);
      enforced.push({ field: 'output_config.format', at, schema });
    } catch {
      yield `${at}: The schema must be a string of JSON.`;
    }
  }
  const claude = claudeOf(modelId);
  if (!claude) return;
  for (const { field, at, schema } of enforced) {
    if (!claude.takesStructuredOutput) yield `${field}: Extra inputs are not permitted`;
    for (const node of nodesOf(schema))
      for (const problem of keywordProblems(node)) yield `${at}: ${problem}`;
    if (isRecursive(schema, schema, ['#'])) yield `${at}: Recursive schemas are not supported.`;
  }
  yield* sizeProblems(enforced.flatMap(({ schema }) => nodesOf(schema)));
}

function nodesOf(schema: any): any[] {
  if (!isObject(schema)) return [];
  const named = [schema.properties, schema.$defs, schema.definitions].flatMap((map) =>
    Object.values(map ?? {}),
  );
  return [
    schema,
    ...[named, schema.items, schema.prefixItems, schema.anyOf, schema.allOf].flat().flatMap(nodesOf),
  ];
}

function* keywordProblems(node: any) {
  if (node.oneOf) yield "Schema type 'oneOf' is not supported";
  if (node.$ref?.startsWith('#') === false) yield 'External references are not supported.';
  if (node.enum?.some((value) => value && typeof value === 'object'))
    yield 'An enum cannot hold complex types.';
  for (const type of [node.type].flat()) {
    if (type === 'object' && node.additionalProperties !== false) {
      yield "For 'object' type, 'additionalProperties' must be explicitly set to false";
    }
    if (type === 'array' && node.minItems > 1)
      yield "For 'array' type, 'minItems' values other than 0 or 1 are not supported";
    const keys = (NOT_ENFORCEABLE[type] ?? []).filter((key) => key in node).sort();
    if (keys.length === 1) yield `For '${type}' type, property '${keys[0]}' is not supported`;
    if (keys.length > 1) yield `For '${type}' type, properties ${keys.join(', ')} are not supported`;
  }
}

function isRecursive(root: any, schema: any, trail: string[]): boolean {
  return nodesOf({ ...schema, $defs: {}, definitions: {} }).some(({ $ref }) => {
    if (!$ref?.startsWith('#')) return false;
    const target = $ref
      .split('/')
      .slice(1)
      .reduce((node, key) => node?.[key], root);
    return trail.includes($ref) || isRecursive(root, target, [...trail, $ref]);
  });
}

/** These limits hold for all of a request's enforced schemas together. */
function* sizeProblems(nodes: any[]) {
  const parameters = nodes.flatMap(({ properties = {}, required = [] }) =>
    Object.entries<any>(properties).map(([key, { anyOf, type }]) => ({
      isOptional: !required.includes(key),
      isUnion: Boolean(anyOf) || Array.isArray(type),
    })),
  );
  const optional = parameters.filter(({ isOptional }) => isOptional).length;
  const unions = parameters.filter(({ isUnion }) => isUnion).length;
  if (optional > 24) yield `Schemas contains too many optional parameters (${optional}). The limit is 24.`;
  if (unions > 16) {
    yield `Schemas contains too many parameters with union types (${unions} parameters with type arrays or anyOf). The limit is 16.`;
  }
}
