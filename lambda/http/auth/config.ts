import type { Metadata } from '../../core/content.ts';
import type { JwtOptions } from './jwt-options.ts';

export interface ApiKeyConfig {
  type: 'apiKey';
  /** Each caller's name, with the ARN of a secret whose whole value is its key. */
  callers: Record<string, string>;
  /** The ARN of a secret that holds a JSON object of more callers and keys. */
  directory?: string;
  /** How long a caller's previous key outlives a rotation. */
  graceSeconds: number;
}

/** One of the schemes that the construct lists, as JSON, in A2A_AUTH. */
export type AuthConfig =
  | ApiKeyConfig
  | ({ type: 'jwt' } & JwtOptions)
  | { type: 'iam' | 'mutualTls' | 'none' }
  | { type: 'authorizer'; securityScheme: Metadata; scopes?: string[] };
