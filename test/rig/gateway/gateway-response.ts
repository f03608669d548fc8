import type { ServerResponse } from 'node:http';
import type { Invocation } from '../lambda-instance.ts';
import { GatewayRefusal } from './gateway-routes.ts';

const DELIMITER = Buffer.alloc(8);
const MAX_PRELUDE_BYTES = 16 * 1024;
const PRELUDE_KEYS = ['statusCode', 'headers', 'multiValueHeaders', 'cookies'];
const REMAPPED =
  /^(www-authenticate|authorization|connection|date|server|content-md5|user-agent|max-forwards)$/i;
const DROPPED = /^(trailer|transfer-encoding|upgrade|te)$/i;

function writeHead(
  response: ServerResponse,
  { statusCode = 200, headers, multiValueHeaders, cookies }: any,
): void {
  for (const [name, value] of Object.entries<string>({ ...headers, ...multiValueHeaders })) {
    if (!DROPPED.test(name))
      response.setHeader(REMAPPED.test(name) ? `x-amzn-Remapped-${name}` : name, value);
  }
  if (cookies) response.setHeader('set-cookie', cookies);
  response.writeHead(statusCode);
}

function parsePrelude(bytes: Buffer): object {
  try {
    const prelude = JSON.parse(bytes.toString());
    if (Object.keys(prelude).every((key) => PRELUDE_KEYS.includes(key))) return prelude;
  } catch {
    // Refused below, as a prelude with a wrong key is.
  }
  throw new GatewayRefusal('API_CONFIGURATION_ERROR');
}

/** Passes on a streamed response. A client that leaves does not stop the function. */
export async function relayStream(
  invocation: Invocation,
  response: ServerResponse,
  limits: { silenceMs: number; totalMs: number },
): Promise<void> {
  const cut = () => invocation.output.destroy(new GatewayRefusal('INTEGRATION_TIMEOUT'));
  const total = setTimeout(cut, limits.totalMs);
  let silence: NodeJS.Timeout | undefined;
  // The limit on silence is scaled down in tests, so a cold start does not count toward it.
  void invocation.started.then(() => (silence = setTimeout(cut, limits.silenceMs).unref()));
  let head = Buffer.alloc(0);
  try {
    for await (const chunk of invocation.output) {
      silence?.refresh();
      if (response.headersSent) {
        response.write(chunk);
        continue;
      }
      head = Buffer.concat([head, chunk]);
      const end = head.subarray(0, MAX_PRELUDE_BYTES).indexOf(DELIMITER);
      if (end === -1) continue;
      writeHead(response, parsePrelude(head.subarray(0, end)));
      // The head goes out with the first byte of the body.
      if (head.length > end + DELIMITER.length) response.write(head.subarray(end + DELIMITER.length));
    }
  } finally {
    clearTimeout(total);
    clearTimeout(silence);
  }
  if (!response.headersSent)
    throw new GatewayRefusal(invocation.error ? 'DEFAULT_5XX' : 'API_CONFIGURATION_ERROR');
  // A failure after the prelude cannot change the status: the body just stops.
  response.end();
}

export function relayBuffered(
  { payload, failed }: { payload: string; failed: boolean },
  response: ServerResponse,
) {
  const reply = JSON.parse(payload);
  if (failed || !reply?.statusCode) throw new GatewayRefusal('DEFAULT_5XX');
  writeHead(response, reply);
  response.end(reply.body);
}
