import type { MediaBlock } from 'a2a-cdk/runtime';
import { TEXT_FORMATS } from './conversation.ts';

/** A file in a prompt. Its data is in base64, which survives being saved as JSON. */
export interface FilePart {
  /** Marks the part as a file. */
  type: 'file';
  /** The file's name as it was given. */
  filename: string;
  /** Such as `image/png`. */
  mediaType: string;
  /** The file's content. */
  data: { type: 'data'; data: string };
}

const DOCUMENT_TYPES: Record<string, string> = {
  pdf: 'application/pdf',
  doc: 'application/msword',
  docx: 'application/vnd.openxmlformats-officedocument.wordprocessingml.document',
  xls: 'application/vnd.ms-excel',
  xlsx: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
};

/** A text file goes as text under its name, since few providers take one as a file. Undefined for any other. */
export function asText({ format, name, bytes }: MediaBlock): string | undefined {
  if (!TEXT_FORMATS.has(format)) return undefined;
  return `[The file ${JSON.stringify(name)} begins.]\n${new TextDecoder().decode(bytes)}\n[The file ends.]`;
}

export function toFilePart(block: MediaBlock): FilePart | { type: 'text'; text: string } {
  const text = asText(block);
  if (text) return { type: 'text', text };
  const { type, format, name, bytes } = block;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return {
    type: 'file',
    filename: name.toWellFormed(),
    mediaType: type === 'image' ? `image/${format}` : (DOCUMENT_TYPES[format] ?? 'application/octet-stream'),
    data: { type: 'data', data: buffer.toString('base64') },
  };
}
