import { type Authorize, authorizer } from '../auth/credentials.ts';
import { A2AClientError } from '../errors.ts';
import type { A2AAgentOptions } from '../options.ts';
import { webUrl } from './card-address.ts';
import type { Route } from './guarded-fetch.ts';

export function endpointOf({ endpoint }: A2AAgentOptions): URL {
  const url = webUrl(endpoint);
  if (url) return url;
  throw new A2AClientError(
    'misconfigured',
    'The endpoint must be a URL that starts with https:// or http://.',
  );
}

export function routeOf(options: A2AAgentOptions): Route {
  const { origin, username, password } = endpointOf(options);
  const { auth, trustedOrigins = [] } = options;
  const send: typeof fetch = options.fetch ?? ((...request) => fetch(...request));
  const basic: Authorize = async ({ headers }) => {
    const pair = Buffer.from(decodeURIComponent(`${username}:${password}`));
    headers.set('authorization', `Basic ${pair.toString('base64')}`);
  };
  const authorize = auth ? authorizer(auth, send) : username || password ? basic : undefined;
  const trusted = new Set([origin, ...trustedOrigins.map((other) => webUrl(other)?.origin)]);
  if (trusted.has(undefined)) {
    throw new A2AClientError('misconfigured', 'Each of trustedOrigins must start with https:// or http://.');
  }
  return { send, authorize, allows: (url) => !(authorize ?? options.fetch) || trusted.has(url.origin) };
}
