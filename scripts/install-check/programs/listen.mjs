import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** Starts a server that does not keep the process alive, and gives its URL. */
export async function listen(answer) {
  const server = createServer(
    (request, response) => void buffer(request).then((body) => answer(request, body, response)),
  );
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

/** The AWS service that a request is signed for. */
export const serviceOf = ({ headers }) => /\/(\w+)\/aws4_request/.exec(headers.authorization ?? '')?.[1];
