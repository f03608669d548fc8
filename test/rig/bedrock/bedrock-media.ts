/** What Bedrock refuses in a request's images and documents. */
import { claudeOf } from './bedrock-models.ts';
import { blocksOf, bytesOf, fromModel } from './bedrock-request.ts';

const MEGABYTE = 1024 * 1024;
const DOCUMENT_NAME = /^[a-zA-Z0-9\-()[\] ]{1,200}$/;
const DOCUMENT_FORMATS = ['pdf', 'csv', 'doc', 'docx', 'xls', 'xlsx', 'html', 'txt', 'md'];
const IMAGE_SIGNATURES: Record<string, string> = {
  png: '\x89PNG',
  jpeg: '\xff\xd8',
  gif: 'GIF8',
  webp: 'RIFF',
};

const isCited = (document: any) => document.citations?.enabled === true;

export function* imageProblems(request: any) {
  const images = blocksOf(request, 'image');
  const pdfs = blocksOf(request, 'document').filter(isCited).length;
  if (images.length + pdfs > 20)
    yield fromModel(`too many images and documents: ${images.length} + ${pdfs} > 20`);
  for (const image of images) {
    const bytes = bytesOf(image);
    const signature = IMAGE_SIGNATURES[image.format];
    if (!signature) yield `An image's format is png, jpeg, gif or webp, not ${image.format}.`;
    else if (!bytes.toString('latin1', 0, 4).startsWith(signature)) {
      yield `Could not process image: it does not match the provided media type image/${image.format}.`;
    } else if (longestSide(image.format, bytes) > 8000) yield 'An image dimension exceeds 8000 pixels.';
    if (bytes.length > 3.75 * MEGABYTE) yield `An image exceeds 3.75 MB: ${bytes.length} bytes.`;
  }
}

function longestSide(format: string, bytes: Buffer): number {
  if (bytes.length < 24) return 0;
  if (format === 'png') return Math.max(bytes.readUInt32BE(16), bytes.readUInt32BE(20));
  if (format === 'gif') return Math.max(bytes.readUInt16LE(6), bytes.readUInt16LE(8));
  if (format === 'webp') {
    if (bytes.length < 30) return 0;
    const coding = bytes.toString('latin1', 12, 16);
    if (coding === 'VP8X') return Math.max(bytes.readUIntLE(24, 3), bytes.readUIntLE(27, 3)) + 1;
    if (coding === 'VP8 ') return Math.max(bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff);
    return Math.max(bytes.readUInt32LE(21) & 0x3fff, (bytes.readUInt32LE(21) >> 14) & 0x3fff) + 1;
  }
  for (let at = 2; at + 9 <= bytes.length && bytes[at] === 0xff; at += 2 + bytes.readUInt16BE(at + 2)) {
    const startsFrame = [0xc0, 0xc1, 0xc2].includes(bytes[at + 1]);
    if (startsFrame) return Math.max(bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7));
  }
  return 0;
}

export function* documentProblems(request: any) {
  const documents = blocksOf(request, 'document');
  const claude = claudeOf(request.modelId);
  if (documents.length > 5) {
    yield "You can't include more than 5 documents in a request. Reduce the number of documents and retry your request.";
  }
  const pages = documents
    .filter(({ format }) => format === 'pdf')
    .reduce((sum, pdf) => sum + pagesOf(pdf), 0);
  if (claude && pages > claude.maxPdfPages)
    yield fromModel(`A maximum of ${claude.maxPdfPages} PDF pages may be provided.`);
  if (new Set(documents.map(({ name }) => name)).size < documents.length) {
    yield "Messages can't contain duplicate document names.";
  }
  for (const document of documents) {
    const { name = '', format } = document;
    const { length } = bytesOf(document);
    if (!DOCUMENT_NAME.test(name) || name.includes('  ')) {
      yield `The document file name ${JSON.stringify(name)} can only contain alphanumeric characters, single spaces, hyphens, parentheses, and square brackets.`;
    }
    if (!DOCUMENT_FORMATS.includes(format)) yield `A document's format cannot be ${format}.`;
    if (length === 0 && !document.source?.text) yield 'A document cannot be empty.';
    if (length > 4.5 * MEGABYTE && !(claude && format === 'pdf')) {
      yield 'The maximum document size is 4.5 MB. Reduce the size of your document and retry your request.';
    }
  }
  for (const { content = [] } of request.messages ?? []) {
    if (content.some((block) => block.document) && !content.some((block) => block.text)) {
      yield 'A text block must be included when using documents.';
    }
  }
}

/** Misses pages in compressed object streams. */
const pagesOf = (pdf: any) =>
  bytesOf(pdf)
    .toString('latin1')
    .match(/\/Type\s*\/Page\b/g)?.length ?? 0;

export function* citationProblems(request: any) {
  const cited = blocksOf(request, 'document').filter(isCited);
  if (cited.length === 0) return;
  if (cited.some(({ format }) => format !== 'pdf' && format !== 'txt')) {
    yield 'Unsupported document format. Only txt and pdf formats are supported when citations are enabled';
  }
  if (cited.some(({ format, source }) => format === 'txt' && source?.bytes)) {
    yield fromModel('image.source.bytes: The PDF specified was not valid.');
  }
  const own = request.messages.flatMap(({ content = [] }) =>
    content.flatMap((block) => block.document ?? []),
  );
  if (cited.some((document) => !own.includes(document)))
    yield 'Citations are not supported in tool result documents.';
  // Claude's rule is all or none. Bedrock turns other formats into text, so only PDFs are held to it.
  if (own.some((document) => document.format === 'pdf' && !isCited(document))) {
    yield fromModel(
      'Citations must be either enabled or disabled on all `document` blocks. A mixture of enabling and disabling is not supported at this time.',
    );
  }
  if (request.outputConfig?.textFormat) {
    yield fromModel(
      'Citations cannot be enabled when output format is set. Please disable citations on uploaded document blocks.',
    );
  }
}
