import type { Caller } from '../../core/contracts/turn.ts';
import { A2AClientError } from '../errors.ts';
import type { ClientAuth, Secret } from '../options.ts';
import { expiring } from './expiring.ts';
import { tokenEndpoint } from './oauth-token.ts';
import { tokenExchange } from './token-exchange.ts';

interface Outgoing {
  url: URL;
  method: string;
  headers: Headers;
  body: string | undefined;
  /** Whom the request is made for. A card's is made for nobody, since all users share the card. */
  user: Caller | undefined;
}

/** Adds credentials to a request's headers. `refresh` says that the last ones were refused. */
export type Authorize = (request: Outgoing, refresh: boolean) => Promise<void>;

export function authorizer(auth: ClientAuth, send: typeof fetch): Authorize {
  const inHeader =
    (name: string, prefix: string, secret: Secret): Authorize =>
    async ({ headers }, refresh) =>
      headers.set(name, prefix + (await reveal(secret, refresh)));

  switch (auth.type) {
    case 'apiKey':
      if (auth.header !== undefined && !/^[\w.-]+$/.test(auth.header)) {
        throw new A2AClientError('misconfigured', "auth.header is only a header's name, such as x-api-key.");
      }
      return inHeader(auth.header ?? 'x-api-key', '', auth.key);
    case 'bearer':
      return inHeader('authorization', 'Bearer ', auth.token);
    case 'oauth': {
      const grant = tokenEndpoint(auth, (refresh) => reveal(auth.clientSecret, refresh), send);
      return inHeader(
        'authorization',
        'Bearer ',
        expiring(() => grant({ grant_type: 'client_credentials' })),
      );
    }
    case 'tokenExchange': {
      const grant = tokenEndpoint(auth, (refresh) => reveal(auth.clientSecret, refresh), send);
      const tokenOf = tokenExchange(auth, grant);
      return async (request, refresh) => {
        const { user } = request;
        if (user) await inHeader('authorization', 'Bearer ', () => tokenOf(user, refresh))(request, refresh);
      };
    }
    case 'iam': {
      let signer: Promise<Authorize> | undefined;
      return async (request, refresh) => {
        signer ??= import('./sigv4.ts').then(({ sigV4 }) => sigV4(auth));
        await (
          await signer
        )(request, refresh);
      };
    }
    default:
      throw new A2AClientError(
        'misconfigured',
        "auth.type is 'apiKey', 'bearer', 'oauth', 'tokenExchange' or 'iam'.",
      );
  }
}

async function reveal(secret: Secret, refresh: boolean): Promise<string> {
  const value: unknown = typeof secret === 'function' ? await secret({ refresh }) : secret;
  const trimmed = typeof value === 'string' ? value.trim() : '';
  // Headers would refuse it too, but with the secret in the message.
  if (!/^[ -~]+$/.test(trimmed)) {
    throw new A2AClientError('misconfigured', 'The credential is empty, or is not one line of ASCII text.');
  }
  return trimmed;
}
