import { anyAuthenticator } from '../../../http/auth/any-of.ts';
import { preloadableApiKeys } from '../../../http/auth/api-key.ts';
import type { Authenticator } from '../../../http/auth/authenticator.ts';
import type { ApiKeyConfig, AuthConfig } from '../../../http/auth/config.ts';
import {
  authorizerAuthenticator,
  iamAuthenticator,
  mutualTlsAuthenticator,
} from '../../../http/auth/gateway.ts';
import type { jwtAuthenticator } from '../../../http/auth/jwt.ts';
import { openAuthenticator } from '../../../http/auth/open.ts';
import { loadApiKeys } from './stored-api-keys.ts';

interface Configured {
  authenticator: Authenticator;
  /** Reads any API keys ahead of the first request. It never rejects. */
  preload(): Promise<unknown>;
}

export function configuredAuthenticator(schemes: AuthConfig[], jwt?: typeof jwtAuthenticator): Configured {
  const members = schemes.map((config): Configured =>
    config.type === 'apiKey'
      ? preloadableApiKeys(() => loadApiKeys(config))
      : { authenticator: authenticatorOf(config, jwt), preload: async () => {} },
  );
  return {
    authenticator: anyAuthenticator(...members.map(({ authenticator }) => authenticator)),
    preload: () => Promise.all(members.map((member) => member.preload())),
  };
}

function authenticatorOf(
  config: Exclude<AuthConfig, ApiKeyConfig>,
  jwt?: typeof jwtAuthenticator,
): Authenticator {
  switch (config.type) {
    case 'jwt':
      if (!jwt) throw new Error("A2A_AUTH names JWTs, but the stack's 'auth' does not.");
      return jwt(config);
    case 'iam':
      return iamAuthenticator();
    case 'mutualTls':
      return mutualTlsAuthenticator();
    case 'authorizer':
      return authorizerAuthenticator(config.securityScheme, config.scopes);
    case 'none':
      return openAuthenticator();
    default:
      throw new Error(`A2A_AUTH names an unknown scheme, '${(config as AuthConfig).type}'.`);
  }
}
