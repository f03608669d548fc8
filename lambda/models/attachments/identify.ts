import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { imageDimensionsFromData } from 'image-dimensions';
import type { MediaBlock } from '../../core/contracts/model.ts';
import type { AttachedFile } from './attached-file.ts';
import { MAX_IMAGE_SIDE } from './media-limits.ts';

/** A file in a form that a model takes, with its text if it is a text file; or why it has no such form. */
export type Identified = { media: MediaBlock; text?: string } | { problem: string };

const IMAGE_FORMATS = ['png', 'jpeg', 'gif', 'webp'];
const ZIP = '504b0304';
const ZIP_END = Buffer.from('504b0506', 'hex');
const COMPOUND_FILE = 'd0cf11e0';

/** Each format's container, and an entry that only it has there. */
const OFFICE_FORMATS = [
  { format: 'docx', container: ZIP, entry: Buffer.from('word/document') },
  { format: 'xlsx', container: ZIP, entry: Buffer.from('xl/workbook.xml') },
  { format: 'doc', container: COMPOUND_FILE, entry: Buffer.from('WordDocument\0', 'utf16le') },
  { format: 'xls', container: COMPOUND_FILE, entry: Buffer.from('Workbook\0', 'utf16le') },
];

const TEXT_FORMATS = [
  { format: 'csv', extension: /\.csv$/i, mediaType: /csv|comma-separated|ms-excel/i },
  { format: 'md', extension: /\.(md|markdown)$/i, mediaType: /markdown/i },
  { format: 'html', extension: /\.x?html?$/i, mediaType: /html/i },
];

const UNSUPPORTED =
  'it is damaged, or is not a PNG, JPEG, GIF or WebP image, a PDF, Word or Excel document, or text with no zero bytes';

/** Goes by the bytes, because names and media types are often wrong and Bedrock refuses a mismatch. */
export function identify(file: AttachedFile): Identified {
  const { name, bytes } = file;
  if (bytes.length === 0) return { problem: 'it is empty' };
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const format = binaryDocumentFormat(buffer);
  if (format) return { media: { type: 'document', format, name, bytes } };

  // Text can begin with an image's signature, but holds no zero byte.
  const image = buffer.includes(0) ? dimensionsOf(bytes) : undefined;
  if (!image || !IMAGE_FORMATS.includes(image.type)) return asText(file);
  if (Math.max(image.width, image.height) > MAX_IMAGE_SIDE)
    return {
      problem: `it is ${image.width} by ${image.height} pixels, and the model takes up to ${MAX_IMAGE_SIDE} a side`,
    };
  return { media: { type: 'image', format: image.type, name, bytes } };
}

function binaryDocumentFormat(buffer: Buffer): string | undefined {
  if (/^(\xef\xbb\xbf)?\s*%PDF-/.test(buffer.toString('latin1', 0, 1024))) return 'pdf';
  const signature = buffer.toString('hex', 0, 4);
  const entries = signature === ZIP ? zipDirectory(buffer) : buffer;
  return OFFICE_FORMATS.find(({ container, entry }) => container === signature && entries.includes(entry))
    ?.format;
}

/** Only the directory counts: a slide deck can hold a whole workbook, names and all. */
function zipDirectory(zip: Buffer): Buffer {
  const end = zip.lastIndexOf(ZIP_END);
  if (end < 0 || end + 22 > zip.length) return Buffer.alloc(0);
  return zip.subarray(zip.readUInt32LE(end + 16));
}

function dimensionsOf(bytes: Uint8Array): ReturnType<typeof imageDimensionsFromData> {
  try {
    return imageDimensionsFromData(bytes);
  } catch {
    return undefined;
  }
}

function asText({ name, mediaType, bytes }: AttachedFile): Identified {
  const charset = /charset\s*=\s*"?([\w.:-]+)/i.exec(mediaType)?.[1] ?? 'utf-8';
  let text: string;
  try {
    text = legacyHookDecode(bytes, charset);
  } catch {
    return { problem: `its charset, ${charset}, is not supported; save it as UTF-8` };
  }
  if (text.includes('\0')) return { problem: UNSUPPORTED };
  if (text.includes('\uFFFD') && !isUtf8(bytes))
    return {
      problem:
        'it is not UTF-8 text; save it as UTF-8, or name its charset as in "text/csv; charset=windows-1252"',
    };
  if (!text.trim()) return { problem: 'it is empty' };
  const known =
    TEXT_FORMATS.find(({ extension }) => extension.test(name)) ??
    TEXT_FORMATS.find((candidate) => candidate.mediaType.test(mediaType));
  const utf8 = new TextEncoder().encode(text);
  return { media: { type: 'document', format: known?.format ?? 'txt', name, bytes: utf8 }, text };
}
