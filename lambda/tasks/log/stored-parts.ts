import { randomUUID } from 'node:crypto';
import { encodePart, type Part } from '../../core/content.ts';
import { fromStore } from '../../core/errors.ts';
import { keyOf } from '../../core/keys.ts';
import type { WireArtifact } from '../../core/wire.ts';
import { MAX_FILE_BYTES, MAX_INLINE_PART_BYTES } from '../limits.ts';
import type { FileStore } from '../ports.ts';
import type { StoredPart } from './entries.ts';

/** Moves a raw or data part that is too large for one event into the file store. */
export async function storePart(files: FileStore, task: string, part: Part): Promise<StoredPart> {
  const { raw, data, ...fields } = part;
  const bytes = data === undefined ? raw : Buffer.from(JSON.stringify(data));
  if (!bytes || bytes.length <= MAX_INLINE_PART_BYTES) return encodePart(part);
  if (bytes.length > MAX_FILE_BYTES) throw new RangeError(`A file holds at most ${MAX_FILE_BYTES} bytes.`);
  const file = `${task}/${keyOf(randomUUID())}`;
  await fromStore('save a file', () => files.put(file, bytes));
  return { ...(!raw && { mediaType: 'application/json' }), ...fields, file };
}

export async function withUrls(files: FileStore, artifact: WireArtifact<StoredPart>): Promise<WireArtifact> {
  if (!artifact.parts.some(({ file }) => file)) return artifact;
  const parts = artifact.parts.map(async ({ file, ...part }) =>
    file ? { ...part, url: await fromStore('sign a URL', () => files.url(file, part)) } : part,
  );
  return { ...artifact, parts: await Promise.all(parts) };
}
