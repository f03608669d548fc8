import { readFile, stat } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import mime from 'mime';
import type { Json, Part } from '../../lambda/core/content.ts';
import { findInexactNumber, markInexactNumbers, WOULD_CHANGE } from '../../lambda/core/json-numbers.ts';
import { messageOf, usageError } from '../exit.ts';

/** Far above what servers take inline, and well below what a JSON string can hold. */
const MAX_INPUT_BYTES = 64 * 1024 * 1024;

// The registry gives `.ts` to a video format, and has no entry for much source code.
const SOURCE_CODE = /^\.([cm]?ts|tsx|py|go|rs|rb|kt|cs|swift)$/i;

/** A local file is sent as bytes, and a URL as a link for the agent to fetch. */
export async function filePart(path: string): Promise<Part> {
  if (/^https?:\/\//i.test(path)) {
    const name = basename(URL.parse(path)?.pathname ?? '');
    return { url: path, ...(extname(name) && { filename: name, mediaType: mediaTypeOf(name) }) };
  }
  const unreadable = (error: NodeJS.ErrnoException): never => {
    throw usageError(
      error.code === 'ENOENT' ? `There is no file at ${path}.` : `Cannot read ${path} (${error.code}).`,
    );
  };
  const stats = await stat(path).catch(unreadable);
  if (stats.isDirectory()) throw usageError(`${path} is a folder. Attach its files one by one.`);
  if (stats.size > MAX_INPUT_BYTES) {
    throw usageError(`${path} is over ${MAX_INPUT_BYTES / 2 ** 20} MiB. Upload it, and attach its URL.`);
  }
  return {
    raw: await readFile(path).catch(unreadable),
    filename: basename(path),
    mediaType: mediaTypeOf(path),
  };
}

function mediaTypeOf(name: string): string {
  return SOURCE_CODE.test(extname(name)) ? 'text/plain' : (mime.getType(name) ?? 'application/octet-stream');
}

export function dataPart(json: string): Part {
  let data: Json;
  try {
    data = JSON.parse(json) as Json;
  } catch (error) {
    throw usageError(`The data is not JSON: ${messageOf(error)}`);
  }
  const path = findInexactNumber(markInexactNumbers(json, data));
  if (path) throw usageError(`${['data', ...path].join('.')} ${WOULD_CHANGE}.`);
  return { data };
}

export async function readText(input: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of input) {
    if ((size += chunk.length) > MAX_INPUT_BYTES) {
      throw usageError(`Standard input is over ${MAX_INPUT_BYTES / 2 ** 20} MiB.`);
    }
    chunks.push(chunk);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw usageError('Standard input is not UTF-8 text. Save it as UTF-8, or attach it with --file.');
  }
}
