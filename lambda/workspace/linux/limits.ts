import { MAX_ENTRIES, MAX_OUTPUT_CHARACTERS, MAX_PATH_BYTES, MIB } from '../limits.ts';
import { DEFAULT_MEMORY_MIB, MEMORY_VARIABLE } from './microvm/settings.ts';

/** What /tmp and a call's own changes may add to a full workspace. */
const SCRATCH_BYTES = 1024 * MIB;
/** The guest's time to restore and save variables, and to find what changed. */
export const HOUSEKEEPING_SECONDS = 180;

/** More than the guest program ever sends. */
export const MAX_REPLY_BYTES = 32 * MIB;

export const diskBytesFor = (quotaBytes: number): number => quotaBytes + SCRATCH_BYTES;

export function memoryBytes(): number {
  const setting = process.env[MEMORY_VARIABLE] || DEFAULT_MEMORY_MIB;
  if (Number(setting) >= 64) return Math.floor(Number(setting)) * MIB;
  throw new RangeError(
    `${MEMORY_VARIABLE} is ${JSON.stringify(setting)}, but must be a number, at least 64.`,
  );
}

/** What the guest program enforces. */
export function guestLimits(quotaBytes: number): Record<string, number> {
  return {
    memoryBytes: memoryBytes(),
    diskBytes: diskBytesFor(quotaBytes),
    processes: 256,
    outputBytes: 100 * MIB,
    keptOutputBytes: MAX_OUTPUT_CHARACTERS,
    entries: MAX_ENTRIES,
    pathBytes: MAX_PATH_BYTES,
    pythonStateBytes: 32 * MIB,
    shellStateBytes: MIB,
  };
}
