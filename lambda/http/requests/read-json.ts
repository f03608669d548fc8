import { Failure } from '../failures.ts';
import { markInexactNumbers } from '../../core/json-numbers.ts';
import { LIMITS } from './limits.ts';

/** The request's JSON body, or undefined when it has none. */
export async function readJson(request: Request): Promise<unknown> {
  const bytes = await readBytes(request);
  if (bytes.length === 0) return undefined;
  // This also keeps a web page from posting to an open local server, as JSON needs a CORS preflight.
  if (!/^application\/(a2a\+)?json\s*(;|$)/i.test(request.headers.get('content-type') ?? '')) {
    throw new Failure('CONTENT_TYPE_NOT_SUPPORTED', 'Send the header "Content-Type: application/json".', {
      status: 415,
    });
  }
  const { text, value } = parse(bytes);
  checkNesting(value, 1);
  return markInexactNumbers(text, value);
}

async function readBytes(request: Request): Promise<Buffer> {
  checkSize(Number(request.headers.get('content-length')));
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
      checkSize((size += chunk.length));
      chunks.push(chunk);
    }
  } catch (error) {
    // A client that hangs up midway is no fault of the server's.
    throw error instanceof Failure || !request.signal.aborted
      ? error
      : new Failure('PARSE_ERROR', 'The body was cut short.');
  }
  return Buffer.concat(chunks);
}

function checkSize(bytes: number): void {
  if (bytes > LIMITS.bodyBytes) {
    throw new Failure(
      'REQUEST_TOO_LARGE',
      `The body is over the limit of ${LIMITS.bodyBytes} bytes. Base64 makes a file a third larger. Send a large file as a url part.`,
    );
  }
}

function parse(bytes: Buffer): { text: string; value: unknown } {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    return { text, value: JSON.parse(text) };
  } catch (error) {
    throw new Failure('PARSE_ERROR', `The body is not JSON in UTF-8: ${(error as Error).message}`);
  }
}

function checkNesting(value: unknown, depth: number): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > LIMITS.nesting) {
    throw new Failure('INVALID_PARAMS', `The body nests more than ${LIMITS.nesting} levels deep.`);
  }
  for (const child of Array.isArray(value) ? value : Object.values(value)) checkNesting(child, depth + 1);
}
