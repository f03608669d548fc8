import type { OptionNames } from '../../core/known-options.ts';
import { isSecureUrl } from './scheme.ts';

/** How callers get a token. These are only declared on the card. */
export interface OAuthFlows {
  /** For programs that have a client id and a secret. */
  readonly clientCredentials?: { tokenUrl: string };
  /** For people who sign in with a browser. `pkceRequired` is true unless given. */
  readonly authorizationCode?: {
    authorizationUrl: string;
    tokenUrl: string;
    refreshUrl?: string;
    pkceRequired?: boolean;
  };
  /** For people who sign in on another device, as from a command line. */
  readonly deviceCode?: { deviceAuthorizationUrl: string; tokenUrl: string; refreshUrl?: string };
}

/** Which bearer tokens are accepted. */
export interface JwtOptions {
  /**
   * The tokens' `iss` claim, exactly. Auth0's ends in a slash.
   *
   * On a deployed stack, changing it gives callers new ids, which cuts them off from their tasks. Add a new name
   * to `issuerAliases` instead. See docs/operations.md#callers-and-keys.
   */
  readonly issuer: string;
  /** Other `iss` values of the same issuer, such as Entra ID's for v1.0 tokens. A subject is one caller under all of them. @default none */
  readonly issuerAliases?: string[];
  /** The `aud` claim must hold one of these. Give this, `clientIds`, or both. */
  readonly audience?: string[];
  /** The `client_id` claim (or `azp`, `cid` or `appid`) must be one of these. */
  readonly clientIds?: string[];
  /** A token needs all of these. @default none */
  readonly scopes?: string[];
  /** The `roles` claim, where Entra ID lists what an application was granted, must hold all of these. @default none */
  readonly roles?: string[];
  /** Further claims that must have exactly these values or, where you give a list, hold all of them. @default none */
  readonly claims?: Record<string, string | number | boolean | string[]>;
  /** Where the issuer's signing keys are. @default the `jwks_uri` of the issuer's OpenID configuration */
  readonly jwksUrl?: string;
  /**
   * How callers get a token, for the card.
   * @default the card names the OpenID configuration or, with `jwksUrl`, a plain bearer scheme
   */
  readonly flows?: OAuthFlows;
}

const JWT_OPTIONS: OptionNames<JwtOptions> = {
  issuer: true,
  issuerAliases: true,
  audience: true,
  clientIds: true,
  scopes: true,
  roles: true,
  claims: true,
  jwksUrl: true,
  flows: true,
};

/** `isKnown` is false for a value that is only settled at deployment. */
export function jwtProblems(options: JwtOptions, isKnown = (_value: string): boolean => true): string[] {
  const {
    issuer,
    issuerAliases = [],
    jwksUrl,
    audience,
    clientIds,
    scopes = [],
    roles,
    flows = {},
  } = options;
  // A misspelt `scopes` or `claims` would let in tokens that it was meant to keep out. A stack adds `type`.
  const problems = Object.keys(options)
    .filter((name) => name !== 'type' && !Object.hasOwn(JWT_OPTIONS, name))
    .map((name) => `'${name}' is no option; use ${Object.keys(JWT_OPTIONS).join(', ')}.`);
  if (!issuer) problems.push("'issuer' is missing; give the tokens' iss claim.");
  const urls: [string, unknown][] = [jwksUrl ? ['jwksUrl', jwksUrl] : ['issuer', issuer]];
  if (!jwksUrl) for (const alias of [issuerAliases].flat()) urls.push(['issuerAliases', alias]);
  for (const [name, flow] of Object.entries(flows)) {
    for (const [field, url] of Object.entries(flow ?? {})) urls.push([`flows.${name}.${field}`, url]);
  }
  for (const [name, url] of urls) {
    if (url && typeof url === 'string' && isKnown(url) && !isSecureUrl(url))
      problems.push(`'${name}' is '${url}'; give an https:// URL.`);
  }
  if (!audience?.length && !clientIds?.length)
    problems.push(
      "Give 'audience' or 'clientIds', or a token meant for any other service would be accepted.",
    );
  for (const [name, list] of Object.entries({ issuerAliases, audience, clientIds, scopes, roles })) {
    if (list !== undefined && !Array.isArray(list)) problems.push(`'${name}' must be a list.`);
  }
  for (const [name, value] of Object.entries(options.claims ?? {})) {
    if (Array.isArray(value) && value.length === 0)
      problems.push(`'claims.${name}' is an empty list, which every token would meet.`);
  }
  for (const scope of [scopes].flat()) {
    if (isKnown(scope) && !/^[!#-[\]-~]+$/.test(scope))
      problems.push(`'scopes' holds '${scope}'; list each scope apart, with no space or quote.`);
  }
  return problems;
}
