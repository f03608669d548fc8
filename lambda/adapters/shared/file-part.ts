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

/** A text file goes as text under its name, since few providers take one as a file. */
export function toFilePart({
  type,
  format,
  name,
  bytes,
}: MediaBlock): FilePart | { type: 'text'; text: string } {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (TEXT_FORMATS.has(format)) {
    const text = `[The file ${JSON.stringify(name)} begins.]\n${buffer.toString()}\n[The file ends.]`;
    return { type: 'text', text };
  }
  return {
    type: 'file',
    filename: name.toWellFormed(),
    mediaType: type === 'image' ? `image/${format}` : (DOCUMENT_TYPES[format] ?? 'application/octet-stream'),
    data: { type: 'data', data: buffer.toString('base64') },
  };
}
