import type { JWTPayload, JWTVerifyGetKey } from 'jose';
import * as errors from 'jose/errors';
import { createRemoteJWKSet } from 'jose/jwks/remote';
import { decodeJwt } from 'jose/jwt/decode';
import { jwtVerify } from 'jose/jwt/verify';
import { StoreUnavailable } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { AccessDenied } from './authenticator.ts';
import { issuerNames } from './caller-id.ts';
import type { JwtOptions } from './jwt-options.ts';
import { isSecureUrl } from './scheme.ts';

export type TokenVerifier = (token: string) => Promise<JWTPayload & { sub: string }>;

// Public-key algorithms only: with HMAC, anyone could sign with the published key.
const ALGORITHMS = 'RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519'.split(' ');
const CLOCK_TOLERANCE_SECONDS = 30;
const TIMEOUT_MS = 5_000;

const invalid = (reason: string): AccessDenied =>
  new AccessDenied(401, `The bearer token ${reason}.`, 'Bearer error="invalid_token"');

/** The caller can read its own token, and the operator needs the value to correct an option. */
const quoted = (claim: unknown): string =>
  claim === undefined ? 'none' : JSON.stringify(claim).slice(0, 200);

export function tokenVerifier(options: JwtOptions): TokenVerifier {
  const { issuer, issuerAliases = [], jwksUrl, audience, clientIds = [], claims: required = {} } = options;
  const names = [...issuerNames(issuer), ...issuerAliases];
  const keysByIssuer = new Map<unknown, JWTVerifyGetKey>(
    names.map((name) => [name, issuerKeys(name, jwksUrl)]),
  );

  async function verify(token: string): Promise<JWTPayload> {
    // Checked first, so that another issuer's token causes no call to this one.
    const { iss } = decodeJwt(token);
    const keys = keysByIssuer.get(iss);
    if (!keys) throw invalid(`is from another issuer (${quoted(iss)})`);
    const { payload } = await jwtVerify(token, keys, {
      algorithms: ALGORITHMS,
      audience: audience?.length ? audience : undefined,
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
    });
    return payload;
  }

  return async (token) => {
    const claims = await verify(token).catch(refuse);
    const { sub } = claims;
    if (typeof sub !== 'string' || !sub) throw invalid('names no subject');
    const client = claims.client_id ?? claims.azp ?? claims.cid ?? claims.appid;
    if (clientIds.length > 0 && !clientIds.some((id) => id === client))
      throw invalid(`is for another client (${quoted(client)})`);
    for (const [name, value] of Object.entries(required)) {
      if (!Array.isArray(value) && claims[name] !== value)
        throw invalid(`has a missing or wrong '${name}' claim`);
    }
    return { ...claims, sub };
  };
}

function refuse(error: unknown): never {
  if (error instanceof AccessDenied || error instanceof StoreUnavailable) throw error;
  if (error instanceof errors.JWTExpired) throw invalid('has expired');
  if (error instanceof errors.JWTClaimValidationFailed)
    throw invalid(`has a missing or wrong '${error.claim}' claim (${quoted(error.payload[error.claim])})`);
  throw invalid('is malformed, or not signed by its issuer');
}

/** The key set is read again after ten minutes, and for an unknown key at most every 30 seconds. */
function issuerKeys(issuer: string, jwksUrl: string | undefined): JWTVerifyGetKey {
  let keySet: JWTVerifyGetKey | undefined;
  return async (header, token) => {
    try {
      keySet ??= createRemoteJWKSet(new URL(jwksUrl ?? (await discoverKeySet(issuer))), {
        timeoutDuration: TIMEOUT_MS,
      });
      return await keySet(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys)
        throw error;
      log.error("Could not read the issuer's signing keys.", { issuer, reason: (error as Error).message });
      throw new StoreUnavailable("Could not read the issuer's signing keys.", { cause: error });
    }
  };
}

async function discoverKeySet(issuer: string): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const response = await fetch(url, { redirect: 'error', signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok)
    throw new Error(`${url} answered ${response.status}. If there is no such page, set jwksUrl.`);
  const found = (await response.json()) as { issuer?: string; jwks_uri?: string };
  if (found.issuer !== issuer) throw new Error(`${url} describes another issuer, ${found.issuer}.`);
  if (!found.jwks_uri || !isSecureUrl(found.jwks_uri)) throw new Error(`${url} names no https jwks_uri.`);
  return found.jwks_uri;
}
