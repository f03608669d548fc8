import type { AgentOptions, Skill } from '../../agent/options.ts';
import { namedApart } from '../../agent/tools/named-apart.ts';
import type { Authenticator } from '../auth/authenticator.ts';
import { isOpen } from '../auth/open.ts';

/** An agent card as ProtoJSON. */
export type Card = Record<string, unknown>;

type Bindings = NonNullable<AgentOptions['bindings']>;
const BINDINGS: Bindings = ['JSONRPC', 'HTTP+JSON'];

export function bindingsOf(agent: AgentOptions): Bindings {
  return agent.bindings ?? BINDINGS;
}

export function checkBindings(agent: AgentOptions): void {
  const bindings = bindingsOf(agent);
  if (bindings.length === 0 || bindings.some((binding) => !BINDINGS.includes(binding))) {
    throw new TypeError(
      `bindings is ${JSON.stringify(bindings)}, but must list 'JSONRPC', 'HTTP+JSON' or both.`,
    );
  }
  if (agent.enableV03Compat && !bindings.includes('JSONRPC')) {
    throw new TypeError("enableV03Compat needs 'JSONRPC' among the bindings.");
  }
}

/** A2A gives the extended card to authenticated callers only, and an open server has none. */
export function offersExtendedCard(agent: AgentOptions, authenticator: Authenticator): boolean {
  return agent.extendedCard !== undefined && (agent.publicExtendedCard === true || !isOpen(authenticator));
}

/** Optional fields at their defaults are left undefined, so that the card as served is the card as signed. */
export function buildCard(agent: AgentOptions, authenticator: Authenticator, url: string): Card {
  const tenant = agent.tenant || undefined;
  return {
    name: agent.name,
    description: agent.description,
    version: agent.version ?? '1.0.0',
    provider: agent.provider && { organization: agent.provider.organization, url: agent.provider.url },
    documentationUrl: agent.documentationUrl,
    iconUrl: agent.iconUrl,
    supportedInterfaces: [
      ...bindingsOf(agent).map((protocolBinding) => ({
        url,
        protocolBinding,
        protocolVersion: '1.0',
        tenant,
      })),
      ...(agent.enableV03Compat ? [{ url, protocolBinding: 'JSONRPC', protocolVersion: '0.3' }] : []),
    ],
    capabilities: {
      streaming: agent.capabilities?.streaming ?? true,
      pushNotifications: agent.capabilities?.pushNotifications ?? true,
      extendedAgentCard: offersExtendedCard(agent, authenticator),
      extensions: unlessEmpty(agent.extensions)?.map(({ uri, description, required, params }) => ({
        uri,
        description: description || undefined,
        required: required || undefined,
        params,
      })),
    },
    securitySchemes: unlessEmpty(authenticator.securitySchemes),
    securityRequirements: unlessEmpty(authenticator.securityRequirements)?.map(({ schemes }) => ({
      schemes: Object.fromEntries(
        Object.entries(schemes).map(([name, { list }]) => [name, { list: unlessEmpty(list) }]),
      ),
    })),
    defaultInputModes: agent.defaultInputModes ?? ['text/plain', 'application/json', '*/*'],
    defaultOutputModes: agent.defaultOutputModes ?? [agent.output ? 'application/json' : 'text/plain'],
    skills: skillsOf(agent).map(({ id, name, description, tags, examples, inputModes, outputModes }) => ({
      id,
      name,
      description,
      // A required list needs at least one entry.
      tags: unlessEmpty(tags) ?? [id],
      examples: unlessEmpty(examples),
      inputModes: unlessEmpty(inputModes),
      outputModes: unlessEmpty(outputModes),
    })),
  };
}

/** With neither skills nor tools, the agent itself is its one skill. */
function skillsOf(agent: AgentOptions): Skill[] {
  return (
    unlessEmpty(agent.skills) ??
    (agent.skills ? [agent] : (unlessEmpty(namedApart(agent.tools)) ?? [agent])).map(
      ({ name, description }) => ({
        id: name,
        name,
        description,
      }),
    )
  );
}

function unlessEmpty<Collection extends object>(collection: Collection | undefined): Collection | undefined {
  return collection && Object.keys(collection).length > 0 ? collection : undefined;
}
