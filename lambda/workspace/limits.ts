export const MIB = 1024 * 1024;

/** What one request carries of a file. As base64 it stays under Lambda's 6 MiB payload. */
export const CHUNK_BYTES = 4 * MIB;
export const MAX_FILE_BYTES = 64 * MIB;
/** Files and folders. At the longest path, a listing still fits in one payload. */
export const MAX_ENTRIES = 5000;
export const MAX_PATH_BYTES = 512;
export const DEFAULT_QUOTA_BYTES = 512 * MIB;

export const MAX_SOURCE_CHARACTERS = 500_000;
export const MAX_OUTPUT_CHARACTERS = 30_000;
export const MAX_RUN_SECONDS = 600;
/** A call's changes wait in memory until it ends. */
export const MAX_CHANGED_BYTES = 192 * MIB;

/** A refusal that a retry cannot mend. Its message names no host path, so a model may read it. */
export class WorkspaceError extends Error {
  override readonly name = 'WorkspaceError';
}

export const ERASED = 'The workspace was erased.';
export const CANCELED = 'The call was canceled.';

export function inMib(bytes: number): string {
  return `${Number((bytes / MIB).toFixed(1))} MiB`;
}

export function checkFileSize(path: string, bytes: number): void {
  if (bytes <= MAX_FILE_BYTES) return;
  throw new WorkspaceError(
    `${JSON.stringify(path)} is too large: a workspace file holds at most ${inMib(MAX_FILE_BYTES)}.`,
  );
}

export function quotaFromEnvironment(): number {
  const setting = process.env.A2A_WORKSPACE_QUOTA_MIB;
  if (!setting) return DEFAULT_QUOTA_BYTES;
  if (Number(setting) > 0) return Number(setting) * MIB;
  throw new RangeError(
    `A2A_WORKSPACE_QUOTA_MIB is ${JSON.stringify(setting)}, but must be a positive number.`,
  );
}
