import { parseSseStream } from '@a2a-js/sdk';
import { isObject } from '../../core/json-shape.ts';
import { fieldsOf, parseJson, textOf } from '../loose-json.ts';
import { type NoteTask, ReplyMender } from './reply-mender.ts';

const EVENT_STREAM = 'text/event-stream';
const GIVES_EVENTS = /^(Send|Subscribe|message\/|tasks\/resubscribe)|:(send|stream|subscribe)$/;
const SERVER_ERROR = -32000;

/** Stands between the SDK and a server, and mends each reply before the SDK decodes it. */
export function lenientFetch(
  send: typeof fetch,
  binding: string,
  version: string,
  note: NoteTask,
): typeof fetch {
  const rpc = binding === 'JSONRPC';
  // That pair has a third spelling, which only the official SDKs' generated code writes.
  if (!rpc && version === '0.3') return send;

  return async (input, init = {}) => {
    const response = await send(input, init);
    if (!response.ok) return response;
    const { id, method } = rpc ? fieldsOf(parseJson(init.body as string)) : {};
    const operation = textOf(method) || new URL(input as string).pathname;
    const mender = new ReplyMender(version === '0.3', note);
    const mendResult = (result: unknown): unknown =>
      GIVES_EVENTS.test(operation) ? mender.event(result) : mender.tasks(result);
    /** Undefined for what holds nothing that A2A knows. */
    const mend = (reply: unknown): unknown => {
      const { error, result } = fieldsOf(reply);
      if (!rpc) return error ? reply : mendResult(reply);
      // One request has one response, so the envelope's own fields tell nothing.
      const envelope = { jsonrpc: '2.0', id };
      if (error)
        return {
          ...envelope,
          error: isObject(error) ? error : { code: SERVER_ERROR, message: textOf(error) },
        };
      const mended = mendResult(result);
      return mended === undefined ? undefined : { ...envelope, result: mended };
    };

    const headers = { 'content-type': EVENT_STREAM };
    if (response.body && response.headers.get('content-type')?.toLowerCase().startsWith(EVENT_STREAM))
      return new Response(mendedStream(response.body, mend), { headers });
    const text = await response.text();
    const mended = mend(parseJson(text));
    if (mended === undefined) throw notA2A(text);
    // A server that cannot stream may answer at once, whatever its card says.
    const wantsStream = new Headers(init.headers).get('accept') === EVENT_STREAM;
    return wantsStream
      ? new Response(frame('message', JSON.stringify(mended)), { headers })
      : Response.json(mended);
  };
}

function frame(type: string, data: string): string {
  return `event: ${type}\ndata: ${data.replaceAll('\n', '\ndata: ')}\n\n`;
}

/** Leaves out what is no A2A event, such as a heartbeat or a closing `[DONE]`. */
function mendedStream(body: ReadableStream, mend: (reply: unknown) => unknown): ReadableStream<Uint8Array> {
  const left = new AbortController();
  // The parser cannot be stopped while it waits, so its source is.
  const events = parseSseStream(
    new Response(body.pipeThrough(new TransformStream(), { signal: left.signal })),
  );
  let skipped: string | undefined;
  let understood = false;
  // The server has taken the message, whatever it said, so a break is no reason to send it again.
  const read = (): ReturnType<typeof events.next> =>
    events
      .next()
      .catch((error: unknown) =>
        Promise.reject(understood || skipped === undefined ? error : notA2A(skipped)),
      );
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    for (let next = await read(); !next.done; next = await read()) {
      const { type, data } = next.value;
      const mended = JSON.stringify(mend(parseJson(data))) ?? (type === 'error' && data);
      if (mended) {
        understood = true;
        return controller.enqueue(Buffer.from(frame(type, mended)));
      }
      skipped ??= data;
    }
    // An empty stream would look like a lost connection, and the message would be sent again.
    if (!understood && skipped !== undefined) throw notA2A(skipped);
    controller.close();
  }
  return new ReadableStream({ pull, cancel: () => left.abort() }, { highWaterMark: 0 });
}

function notA2A(text: string): Error {
  return new Error(`it is not A2A, and begins ${JSON.stringify(text.slice(0, 100))}`);
}
