import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';

/** A request handler, as `http.createServer` and Express take it. */
export type NodeListener = (request: IncomingMessage, response: ServerResponse) => void;

export interface Listening {
  /** Such as `http://127.0.0.1:9000`. A wildcard host is given as loopback. */
  origin: string;
  /** Takes no more connections, runs `finish`, lets the last answers out and drops what is left. */
  close(finish: () => Promise<void>): Promise<void>;
}

const LAST_ANSWERS_MS = 2000;
// Longer than a load balancer's idle timeout of 60 s, so that it never reuses a connection that we are closing.
const KEEP_ALIVE_MS = 65_000;

export function toNodeListener(
  handle: (request: Request, incoming: IncomingMessage) => Promise<Response>,
): NodeListener {
  const listener = getRequestListener(
    (request, { incoming }) => handle(request, incoming as IncomingMessage),
    {
      // The process may be someone else's application.
      overrideGlobalObjects: false,
    },
  );
  return (request, response) => void listener(request, response);
}

export async function listen(
  handle: (request: Request) => Promise<Response>,
  host: string,
  port: number,
): Promise<Listening> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, toNodeListener(handle));
  await once(server.listen(port, host), 'listening');
  const name = host === '0.0.0.0' ? '127.0.0.1' : host === '::' ? '[::1]' : isIPv6(host) ? `[${host}]` : host;

  return {
    origin: `http://${name}:${(server.address() as AddressInfo).port}`,
    async close(finish) {
      const closed = new Promise((resolve) => server.close(resolve));
      try {
        await finish();
      } finally {
        const idle = setInterval(() => server.closeIdleConnections(), 10);
        const deadline = setTimeout(() => server.closeAllConnections(), LAST_ANSWERS_MS);
        await closed;
        clearInterval(idle);
        clearTimeout(deadline);
      }
    },
  };
}
