import { anyAuthenticator } from '../../../http/auth/any-of.ts';
import { apiKeyAuthenticator } from '../../../http/auth/api-key.ts';
import type { Authenticator } from '../../../http/auth/authenticator.ts';
import type { AuthConfig } from '../../../http/auth/config.ts';
import {
  authorizerAuthenticator,
  iamAuthenticator,
  mutualTlsAuthenticator,
} from '../../../http/auth/gateway.ts';
import type { jwtAuthenticator } from '../../../http/auth/jwt.ts';
import { openAuthenticator } from '../../../http/auth/open.ts';
import { loadApiKeys } from './stored-api-keys.ts';

export function configuredAuthenticator(schemes: AuthConfig[], jwt?: typeof jwtAuthenticator): Authenticator {
  return anyAuthenticator(...schemes.map((config) => authenticatorOf(config, jwt)));
}

function authenticatorOf(config: AuthConfig, jwt?: typeof jwtAuthenticator): Authenticator {
  switch (config.type) {
    case 'apiKey':
      return apiKeyAuthenticator(() => loadApiKeys(config));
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
