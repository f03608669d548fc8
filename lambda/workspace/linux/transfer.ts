// Carries changed files between the workspace and the sandbox, in requests that fit a Lambda payload.
import { randomUUID } from 'node:crypto';
import { checkFileSize, CHUNK_BYTES, inMib, MAX_CHANGED_BYTES, MIB, type WorkspaceError } from '../limits.ts';
import type { CallChanges, Entry, Piece, Range } from '../linux-protocol.ts';
import type { Ask } from '../protocol.ts';
import { type Ended, type Guest, Overtaken } from './guest-client.ts';
import { SandboxLost } from './machines.ts';

const RANGES_IN_BATCH = 500;
/** With the few files that travel beside it, this fits one payload. */
const MAX_LISTING_BYTES = 5 * MIB;

type Changed = NonNullable<Ended['changes']>;
type Numbered = Range & { index: number };

/** An empty file has one empty range, and a folder has none. */
export function* batchesOf(entries: Entry[]): Generator<Numbered[]> {
  let [batch, room]: [Numbered[], number] = [[], CHUNK_BYTES];
  for (const [index, { path, size, version }] of entries.entries()) {
    for (let offset = 0; size !== undefined;) {
      const length = Math.min(size - offset, room);
      batch.push({ index, path, version, offset, length });
      [offset, room] = [offset + length, room - length];
      if (room === 0 || batch.length === RANGES_IN_BATCH) {
        yield batch;
        [batch, room] = [[], CHUNK_BYTES];
      }
      if (offset === size) break;
    }
  }
  if (batch.length > 0) yield batch;
}

export async function sendFiles(ask: Ask, guest: Guest, files: Entry[], signal: AbortSignal): Promise<void> {
  for (const ranges of batchesOf(files)) {
    const contents = await ask('readRanges', { ranges }, signal);
    if (contents === 'stale') throw new Overtaken();
    await guest('put', { pieces: ranges.map((range, index) => ({ ...range, base64: contents[index]! })) });
  }
}

/** Why the changes cannot be kept, as far as that is known before they are moved. */
export function problemWith({ removed, written }: Changed): string | undefined {
  try {
    for (const { path, size = 0 } of written) checkFileSize(`/${path}`, size);
  } catch (error) {
    return (error as WorkspaceError).message;
  }
  if (written.reduce((sum, { size = 0 }) => sum + size, 0) > MAX_CHANGED_BYTES)
    return `One call may write at most ${inMib(MAX_CHANGED_BYTES)}.`;
  if (Buffer.byteLength(JSON.stringify([removed, written])) > MAX_LISTING_BYTES)
    return 'It changed too many files with long paths. Change fewer in one call.';
  return undefined;
}

export async function fetchChanges(
  ask: Ask,
  guest: Guest,
  { removed, written, contents }: Changed,
  signal: AbortSignal,
): Promise<CallChanges> {
  if (contents) {
    const whole = written.flatMap(({ size }, index) =>
      size === undefined ? [] : { index, offset: 0, length: size },
    );
    return { removed, written, pieces: piecesOf(whole, contents) };
  }
  const stageId = randomUUID();
  let isFirst = true;
  for (const ranges of batchesOf(written)) {
    const pieces = piecesOf(ranges, (await guest('get', { ranges })).contents);
    if ((await ask('stagePieces', { stageId, isFirst, pieces }, signal)) === 'stale') throw new Overtaken();
    isFirst = false;
  }
  return { removed, written, stageId: isFirst ? undefined : stageId, pieces: [] };
}

function piecesOf(ranges: Omit<Numbered, 'path'>[], contents: string[]): Piece[] {
  return ranges.map(({ index, offset, length }, position) => {
    const base64 = contents[position];
    if (base64 === undefined || Buffer.byteLength(base64, 'base64') !== length)
      throw new SandboxLost('A file changed after its call had ended.');
    return { index, offset, base64 };
  });
}
