import type { Limits } from './contracts/behavior.ts';

const DEFAULT_LIMITS: Required<Limits> = {
  steps: 50,
  tokens: 1_000_000,
  toolSeconds: 300,
  turnSeconds: 3600,
  historyTokens: 150_000,
  streamSeconds: 890,
};

const MAX_SECONDS = 43_200;

export const MAX_TOOL_RESULT_CHARACTERS = 100_000;
export const MAX_CALLS_PER_STEP = 32;
/** What is left of Lambda's 900 seconds once a turn has started, and has time to stop. */
export const LONGEST_CALL_SECONDS = 890;
export const MAX_ANSWER_CHARACTERS = 8_000_000;
export const MAX_SAVED_VALUES_CHARACTERS = 4_000_000;
export const MAX_STATUS_BYTES = 1024 * 1024;
export const MAX_ARTIFACT_FIELDS_BYTES = 256 * 1024;
/** Of a turn with no task, whose artifacts are stored as one object. */
export const MAX_RESULT_ARTIFACTS = 200;
export const MAX_RESULT_BYTES = 64 * 1024 * 1024;
export const MAX_NESTING = 8;
export const MAX_CALLBACK_SECONDS = 60;

/** Later arguments win. */
export function resolveLimits(...layers: (Limits | undefined)[]): Required<Limits> {
  const limits = { ...DEFAULT_LIMITS };
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    if (!(name in limits))
      throw new TypeError(`limits.${name} is unknown. Use ${Object.keys(limits).join(', ')}.`);
    if (value === undefined) continue;
    const most = name.endsWith('Seconds') ? MAX_SECONDS : Infinity;
    if (typeof value !== 'number' || !(value > 0 && value <= most)) {
      throw new TypeError(
        `limits.${name} is ${String(value)}. Give a number above 0${most < Infinity ? `, up to ${most}` : ''}.`,
      );
    }
    limits[name as keyof Limits] = value;
  }
  return limits;
}
