// Writes a Response to Lambda's response stream, and never waits for a reader that is gone or has stopped.
import type { Writable } from 'node:stream';
import type { Context } from 'aws-lambda';

/** For the reader to take what has been written when the body ends. */
const LAST_BYTES_MS = 45_000;

/** Resolves once the body is written or the stream has closed, and rejects when the body fails. */
export async function sendResponse(response: Response, stream: Writable, context: Context): Promise<void> {
  const { status: statusCode, body } = response;
  if (stream.destroyed) return body?.cancel();
  const headers = Object.fromEntries(response.headers);
  if (!body) delete headers['content-length'];
  const output = awslambda.HttpResponseStream.from(stream, { statusCode, headers });
  // Only a write sends the prelude.
  output.write('');
  let isEmpty = true;
  try {
    if (body) await pump(body, output, () => (isEmpty = false));
  } catch (error) {
    // Ending it would wait for the reader, and keep the runtime's one connection from the next response.
    if (output.writableNeedDrain) output.destroy();
    throw error;
  } finally {
    if (!output.destroyed) {
      // A streamed reply with no byte after its prelude can hang, or lose its status and headers.
      if (isEmpty) output.write('\n');
      endWithin(Math.min(LAST_BYTES_MS, context.getRemainingTimeInMillis() / 2), output);
    }
  }
}

/** Unlike `pipeline`, hears of a failed body while the output is full, and destroys nothing. */
async function pump(body: ReadableStream<Uint8Array>, output: Writable, onWrite: () => void): Promise<void> {
  const reader = body.getReader();
  let resume = (): void => {};
  let isOver = false;
  const stopWaiting = (): void => {
    isOver = true;
    resume();
  };
  reader.closed.then(stopWaiting, stopWaiting);
  output.on('drain', () => resume());
  output.once('close', () => void reader.cancel().catch(() => {}));
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    onWrite();
    if (!output.write(next.value) && !isOver) await new Promise<void>((resolve) => (resume = resolve));
  }
}

/** The runtime holds the invocation until the last byte is taken. */
function endWithin(ms: number, output: Writable): void {
  const timer = setTimeout(() => output.destroy(), ms).unref();
  output.once('close', () => clearTimeout(timer));
  output.end();
}
