import { crc32 } from 'node:zlib';

const ONE_PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/** A PNG whose header claims this width, padded to this size. */
export function png({ width = 1, size = 0 } = {}) {
  const image = Buffer.from(ONE_PIXEL, 'base64');
  image.writeUInt32BE(width, 16);
  return Buffer.concat([image], Math.max(size, image.length));
}

export const gif = () => Buffer.from('R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7', 'base64');
export const webp = () => Buffer.from('UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==', 'base64');
export const jpeg = () =>
  Buffer.from('ffd8ffe000104a46494600010100000100010000ffc0000b080001000101011100ffd9', 'hex');
export const pdf = (content = '') => Buffer.from(`%PDF-1.4\n${content}\n%%EOF\n`);

/** The outline of a Word or Excel 97 file: the signature, and the name of a stream. */
export const compoundFile = (stream: string) =>
  Buffer.concat([
    Buffer.from('d0cf11e0a1b11ae1', 'hex'),
    Buffer.alloc(504),
    Buffer.from(`${stream}\0`, 'utf16le'),
  ]);

/** An archive with no compression. */
export function zip(files: Record<string, string | Buffer>) {
  const number = (bytes: number, value: number) => Buffer.from(Uint32Array.of(value).buffer, 0, bytes);
  const hex = (text: string) => Buffer.from(text, 'hex');
  let body = Buffer.alloc(0);
  let directory = Buffer.alloc(0);
  for (const [path, content] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.from(content)];
    const sizes = [crc32(data), data.length, data.length].map((value) => number(4, value));
    const header = [hex('14000000000000002100'), ...sizes, number(4, name.length)];
    directory = Buffer.concat([
      directory,
      hex('504b01021400'),
      ...header,
      Buffer.alloc(10),
      number(4, body.length),
      name,
    ]);
    body = Buffer.concat([body, hex('504b0304'), ...header, name, data]);
  }
  const count = number(2, Object.keys(files).length);
  const end = [
    hex('504b050600000000'),
    count,
    count,
    number(4, directory.length),
    number(4, body.length),
    hex('0000'),
  ];
  return Buffer.concat([body, directory, ...end]);
}
