import type { AgentOptions } from '../../agent/options.ts';
import { Refusal } from '../../tasks/refusal.ts';

export type Version = '1.0' | '0.3';

/** The Major.Minor that the request names, by header or query. */
export function requestedVersion(request: Request): string | undefined {
  const named =
    request.headers.get('a2a-version') ||
    [...new URL(request.url).searchParams].find(([name]) => name.toLowerCase() === 'a2a-version')?.[1];
  return named?.replace(/^(\d+\.\d+)\.\d+$/, '$1') || undefined;
}

export function negotiateVersion(request: Request, served: Version[]): Version {
  const requested = requestedVersion(request);
  const version = served.find((candidate) => candidate === (requested ?? '0.3'));
  if (version) return version;
  const problem = requested
    ? `A2A version ${requested.slice(0, 20)} is not served here. Send`
    : 'A request that names no version is read as A2A 0.3, which is not served here. Add';
  throw new Refusal('VERSION_NOT_SUPPORTED', `${problem} the header "A2A-Version: 1.0".`);
}

/** The card's extensions that the request lists. Others are ignored. */
export function activeExtensions(
  request: Request,
  header: string,
  { extensions = [] }: AgentOptions,
): string[] {
  const listed = (request.headers.get(header) ?? '').split(',').map((uri) => uri.trim());
  return extensions.map(({ uri }) => uri).filter((uri) => listed.includes(uri));
}

export function checkRequiredExtensions(
  active: string[],
  header: string,
  { extensions = [] }: AgentOptions,
): void {
  const missing = extensions.filter(({ uri, required }) => required && !active.includes(uri));
  if (missing.length === 0) return;
  const uris = missing.map(({ uri }) => uri).join(', ');
  throw new Refusal('EXTENSION_SUPPORT_REQUIRED', `This agent requires the header "${header}: ${uris}".`);
}

/** A tenant only routes. One that names another agent shows that the request was misrouted. */
export function checkTenant(tenant: string | undefined, agent: AgentOptions): void {
  if (tenant && agent.tenant && tenant !== agent.tenant) {
    throw new Refusal(
      'INVALID_PARAMS',
      `tenant must be "${agent.tenant}", as on the agent's card.`,
      'tenant',
    );
  }
}
