import { misuse } from './errors.ts';
import { MAX_ARTIFACT_FIELDS_BYTES } from './limits.ts';

/** A value that JSON can hold. */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
/** A JSON object with keys of your choice. */
export type Metadata = Record<string, Json>;

/** One piece of a message or artifact. Exactly one of `text`, `raw`, `url` and `data` is set. */
export interface Part {
  /** Plain text, or text in the format that `mediaType` names. */
  text?: string;
  /** A file's bytes. */
  raw?: Uint8Array;
  /** Where a file can be downloaded. */
  url?: string;
  /** Structured data. */
  data?: Json;
  /** The file's name, such as `orders.csv`. */
  filename?: string;
  /** The MIME type, such as `text/csv`. */
  mediaType?: string;
  /** Further facts about this part. */
  metadata?: Metadata;
}

/** Plain text, or parts. */
export type Content = string | Part[];

/** An output of a task, such as its answer or a file. */
export interface Artifact {
  /** Unique within the task. */
  artifactId: string;
  /** Its content, in order. */
  parts: Part[];
  /** A name for people to read. This kit names an agent's answer `answer`. */
  name?: string;
  /** What it holds, for people to read. */
  description?: string;
  /** Further facts about this artifact. */
  metadata?: Metadata;
  /** URIs of the A2A extensions that contributed to it. */
  extensions?: string[];
}

export function textOf(parts: readonly { text?: string }[]): string {
  return parts.flatMap((part) => part.text ?? []).join('\n');
}

/** An artifact with a later chunk's parts added, and its other fields replaced. */
export function withChunk<Chunk extends { parts: unknown[] }>(
  earlier: Chunk | undefined,
  chunk: Chunk,
): Chunk {
  return { ...earlier, ...chunk, parts: [...(earlier?.parts ?? []), ...chunk.parts] };
}

/** A part as JSON: `raw` is standard, padded base64. */
export type EncodedPart = Omit<Part, 'raw'> & { raw?: string };

function base64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64');
}

/** Parts come from users' code, and a malformed one would break every client that reads the task. */
export function checkParts(content: Content): Part[] {
  const parts: Part[] = typeof content === 'string' ? [{ text: content }] : content;
  if (!Array.isArray(parts) || parts.length === 0) {
    throw new TypeError(
      'Content is a string or a list of one or more parts, such as [{ data: { total: 3 } }].',
    );
  }
  return parts.map(({ text, raw, url, data, filename, mediaType, metadata }) => {
    if ([text, raw, url, data].filter((value) => value !== undefined).length !== 1) {
      throw new TypeError('A part has exactly one of text, raw, url and data.');
    }
    if (raw !== undefined && !(raw instanceof Uint8Array))
      throw new TypeError("A part's raw is a Uint8Array.");
    if ([text, url, filename, mediaType].some((value) => value !== undefined && typeof value !== 'string')) {
      throw new TypeError("A part's text, url, filename and mediaType are strings.");
    }
    return { ...copyJson({ text, url, data, filename, mediaType, metadata }), ...(raw && { raw }) };
  });
}

/** Names, URLs and metadata cannot be split between events, or moved to a file. */
export function checkArtifactFields({ parts, ...fields }: Partial<Artifact> & { parts: Part[] }): void {
  const partFields = parts.map(({ text: _t, raw: _r, data: _d, ...rest }) => rest);
  if (Buffer.byteLength(JSON.stringify([fields, partFields])) <= MAX_ARTIFACT_FIELDS_BYTES) return;
  const fix = `An artifact's names, URLs and metadata hold at most ${MAX_ARTIFACT_FIELDS_BYTES} bytes.`;
  throw misuse(new RangeError(fix));
}

export function encodePart({ raw, ...rest }: Part): EncodedPart {
  return raw ? { ...rest, raw: base64(raw) } : rest;
}

export function decodePart({ raw, ...rest }: EncodedPart): Part {
  return raw === undefined ? rest : { ...rest, raw: Buffer.from(raw, 'base64') };
}

/** The value as it would be read back from a store. */
export function copyJson<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value)) as Value;
}
