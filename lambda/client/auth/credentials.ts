import { A2AClientError } from '../errors.ts';
import type { ClientAuth, Secret } from '../options.ts';
import { oauthToken } from './oauth-token.ts';

export interface Outgoing {
  url: URL;
  method: string;
  headers: Headers;
  body: string | undefined;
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
      const token = oauthToken(auth, (refresh) => reveal(auth.clientSecret, refresh), send);
      return inHeader('authorization', 'Bearer ', token);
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
      throw new A2AClientError('misconfigured', "auth.type is 'apiKey', 'bearer', 'oauth' or 'iam'.");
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
