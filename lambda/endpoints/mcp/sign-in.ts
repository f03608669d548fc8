// Tells a client where to sign in: RFC 9728 metadata, and the challenge that points to it.
import type { Authenticator, DescribedAuthenticator } from '../../http/auth/authenticator.ts';
import type { JwtOptions } from '../../http/auth/jwt-options.ts';
import type { PublicHandler } from '../../http/card/discovery.ts';
import { RESOURCE_METADATA_PATH } from '../../http/endpoint.ts';
import { Failure } from '../../http/failures.ts';
import { jsonReply, type Reply } from '../../http/reply.ts';
import type { Route } from '../../http/route-table.ts';

const ENTRA_ISSUER = /^https:\/\/(login\.microsoftonline\.(com|us)|[\w-]+\.ciamlogin\.com)\/[^/]+\/v2\.0$/;
/** One of a header's challenges, with its parameters. */
const BEARER_CHALLENGE = /(?:^|, )Bearer\b((?:,? \w+="[^"]*")*)/g;

interface SignIn {
  routes: Route<PublicHandler>[];
  /** Adds the metadata's address to a refusal of a credential. */
  pointTo(refusal: Reply, baseUrl: string): Reply;
}

function issuersOf({ jwt, members = [] }: DescribedAuthenticator): JwtOptions[] {
  return jwt ? [jwt] : members.flatMap(issuersOf);
}

/**
 * What a client asks the issuer to make its token for. Clients accept only the endpoint's URL or one above it, so
 * no other audience can be named.
 */
function resourceOf({ audience = [] }: JwtOptions, baseUrl: string): string {
  const endpoint = `${baseUrl}mcp`;
  return [endpoint, baseUrl.slice(0, -1), baseUrl].find((url) => audience.includes(url)) ?? endpoint;
}

/** Entra ID's tokens hold a scope's bare name, but it takes a request for that as one for Microsoft Graph. */
function scopesToAsk(jwt: JwtOptions, baseUrl: string): string[] {
  const { issuer, scopes = [] } = jwt;
  if (!ENTRA_ISSUER.test(issuer)) return scopes;
  const api = resourceOf(jwt, baseUrl).replace(/\/$/, '');
  return (scopes.length > 0 ? scopes : ['.default']).map((scope) => `${api}/${scope}`);
}

/** Undefined unless JWTs are accepted. Clients use the first issuer, so the resource and the scopes are its own. */
export function signInFor(authenticator: Authenticator, agentName: string): SignIn | undefined {
  const issuers = issuersOf(authenticator);
  const [first] = issuers;
  if (!first) return undefined;

  const serve: PublicHandler = async ({ url }, baseUrl) => {
    const [, suffix = ''] = new URL(url).pathname.split(RESOURCE_METADATA_PATH);
    // Another agent may lie under the same host.
    if (!new URL('mcp', baseUrl).pathname.endsWith(suffix.replace(/\/$/, '')))
      throw new Failure('METHOD_NOT_FOUND', 'This agent has no MCP endpoint at that path.');
    const scopes = scopesToAsk(first, baseUrl);
    return jsonReply({
      resource: resourceOf(first, baseUrl),
      resource_name: agentName,
      authorization_servers: [...new Set(issuers.map(({ issuer }) => issuer))],
      ...(scopes.length > 0 && { scopes_supported: scopes }),
      bearer_methods_supported: ['header'],
    });
  };

  const pointTo: SignIn['pointTo'] = (refusal, baseUrl) => {
    const challenges = refusal.headers['www-authenticate'] ?? '';
    const given = [...challenges.matchAll(BEARER_CHALLENGE)].map(([, parameters]) => parameters).join('');
    // No token would cure any other 403.
    if (refusal.status !== 401 && !given) return refusal;
    const lacked = /\bscope="([^"]*)"/.exec(given)?.[1];
    const refuser = issuers.find(({ scopes }) => lacked && scopes?.join(' ') === lacked);
    const asked = refusal.status === 401 ? first : refuser;
    const parameters = Object.entries({
      error: /\berror="([^"]*)"/.exec(given)?.[1],
      resource_metadata: `${baseUrl}${RESOURCE_METADATA_PATH.slice(1)}/mcp`,
      scope: asked ? scopesToAsk(asked, baseUrl).join(' ') : lacked,
    }).flatMap(([name, value]) => (value ? `${name}="${value.replaceAll('"', '%22')}"` : []));
    const others = challenges.replace(BEARER_CHALLENGE, '').replace(/^, /, '');
    // Stock clients read the header only if it starts with Bearer.
    const header = [`Bearer ${parameters.join(', ')}`, others].filter(Boolean).join(', ');
    return { ...refusal, headers: { ...refusal.headers, 'www-authenticate': header } };
  };

  return {
    routes: [
      [`GET ${RESOURCE_METADATA_PATH}`, serve],
      [`GET ${RESOURCE_METADATA_PATH}/*`, serve],
    ],
    pointTo,
  };
}
