// A schema may fill in or change a model's input, and differently each time: an id, a date. A call that is approved,
// or that may run again, keeps its first value as JSON, and every later value is made to match that.
import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../../core/content.ts';
import type { Schema, Tool } from '../../../core/contracts/tool.ts';
import { validate } from '../../../core/tools/schemas.ts';
import { keptInput } from '../../../turn/pauses.ts';
import type { Call } from '../../../turn/session/session-data.ts';

/** JSON, also of what `JSON.stringify` would refuse or leave empty. */
export function jsonText(value: unknown): string | undefined {
  return JSON.stringify(value, (_, item: unknown) => {
    if (typeof item === 'bigint') return String(item);
    return item instanceof Map || item instanceof Set ? [...item] : item;
  });
}

export function jsonOf(value: unknown): Json {
  return JSON.parse(jsonText(value) ?? 'null') as Json;
}

/** The first value of calls that keep it only if they pause. */
const unkept = new WeakMap<Call, { value: Json; schema: Schema }>();

export function isKeptInput(call: Call, input: unknown): boolean {
  return isDeepStrictEqual(shownAs(input, call.input), keptInput(call));
}

/** For a call that asks the caller something, perhaps about this very input. */
export async function keepInput(call: Call): Promise<void> {
  const first = unkept.get(call);
  if (!first) return;
  call.validated = first.value;
  // 0.1.0 runs what the schema makes of `input`, so that gets the defaults too, unless the schema would change them.
  const filled = filledIn(call.input, first.value);
  if (isDeepStrictEqual(filled, call.input)) return;
  const again = await validate(first.schema, structuredClone(filled)).catch(() => undefined);
  if (isKeptInput(call, again)) call.input = filled;
}

/** The value to run the tool with. If it cannot be the one that was approved, the approval lapses. */
export async function inputOf(call: Call, tool: Tool): Promise<unknown> {
  const fresh = await validate(tool.input, structuredClone(call.input));
  const input = call.validated === undefined ? fresh : matched(fresh, call.validated);
  if (isKeptInput(call, input)) return input;
  unkept.set(call, { value: shownAs(fresh, call.input), schema: tool.input });
  if (tool.needsApproval || tool.approvedBy || tool.idempotent || call.approved || call.approval)
    await keepInput(call);
  delete call.approved;
  return fresh;
}

const isPlain = (value: unknown): value is Record<string, unknown> =>
  Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

/** `given`, with the fields that only `kept` has. */
function filledIn(given: Json, kept: Json | undefined): Json {
  if (Array.isArray(given) && Array.isArray(kept))
    return given.map((item, index) => filledIn(item, kept[index]));
  if (!isPlain(given) || !isPlain(kept)) return given;
  const own = Object.entries(given).map(([key, item]) => [key, filledIn(item, kept[key])] as const);
  return { ...kept, ...Object.fromEntries(own) };
}

/** Where JSON says nothing of a value, as of a RegExp or of bytes, what the model gave for it says more. */
function shownAs(input: unknown, given: Json): Json {
  const visit = (value: unknown, source: Json | undefined): unknown => {
    const inner = Object(source) as Record<string, Json>;
    if (Array.isArray(value)) return value.map((item, index) => visit(item, inner[index]));
    if (isPlain(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, inner[key])]));
    const isOpaque = typeof value === 'function' || ArrayBuffer.isView(value) || jsonText(value) === '{}';
    return isOpaque ? source : value;
  };
  try {
    return jsonOf(visit(input, given));
  } catch {
    // It has a cycle.
    return given;
  }
}

/** Takes its values from `kept` and its types from `fresh`, as far as both have one shape. */
function matched(fresh: unknown, kept: Json | undefined): unknown {
  if (kept === undefined || fresh === undefined || kept === null) return fresh;
  if (typeof kept !== 'object') {
    if (fresh instanceof Date && typeof kept === 'string') return new Date(kept);
    return typeof fresh === typeof kept ? kept : fresh;
  }
  const inner = kept as Record<string, Json>;
  if (Array.isArray(fresh)) return fresh.map((item, index) => matched(item, inner[index]));
  if (!isPlain(fresh)) return fresh;
  return Object.fromEntries(Object.entries(fresh).map(([key, item]) => [key, matched(item, inner[key])]));
}
