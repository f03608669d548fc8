import { AgentCard as CardCodec } from '@a2a-js/sdk';
import {
  type Client,
  ClientFactory,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { startOf } from '../core/text.ts';
import { type Offer, offersOf, offersStreaming } from './card/card-interfaces.ts';
import type { FoundCard } from './card/find-card.ts';
import { A2AClientError } from './errors.ts';
import type { A2AAgentOptions } from './options.ts';
import type { AgentCoreSessions } from './transport/agentcore.ts';
import { addressesOf, webUrl } from './transport/card-address.ts';
import { guardedFetch, type Route, untrusted } from './transport/guarded-fetch.ts';
import { lenientFetch } from './transport/lenient-fetch.ts';

export interface Connection {
  client: Client;
  /** A client of the same interface, for one user's route. */
  clientOver: (route: Route) => Promise<Client>;
  streaming: boolean;
  /** The user chose streaming, so a server that lacks it is not polled instead. */
  mustStream: boolean;
  /** v0.3's HTTP+JSON has no field for `referenceTaskIds`, and the SDK would drop them. */
  takesReferences: boolean;
  /** Empty where the server names a new context itself. */
  newContext: (messageId: string) => string;
}

/** The ways in which a card may be meant, the likeliest first. One that proves right moves to the front. */
export type Connections = [Connection, ...Connection[]];

/** Takes the card's first interface that we speak, that the options allow and that may get credentials, v1.0 first. */
export async function connect(
  { card, base }: FoundCard,
  route: Route,
  options: A2AAgentOptions,
  sessions: AgentCoreSessions,
): Promise<Connections> {
  const signed = options.cardKeys !== undefined;
  const offers = offersOf(card, signed);
  const addresses = ({ url }: Offer): URL[] => {
    const stated = webUrl(url);
    const trusted = options.trustedOrigins?.some((other) => webUrl(other)?.origin === stated?.origin);
    // A signature vouches for the URL as written. Corrected, a copy of the card would vouch for any host.
    return signed || trusted ? [stated ?? []].flat() : addressesOf(url, base);
  };
  const speaking = (version: string, ...bindings: string[]): Offer[] =>
    offers.filter(({ versions, binding }) => versions[0] === version && bindings.includes(binding));
  // v0.3's HTTP+JSON has no metadata on parts, so reasoning would look like the answer.
  const spoken = [
    ...speaking('1.0', 'JSONRPC', 'HTTP+JSON'),
    ...speaking('0.3', 'JSONRPC'),
    ...speaking('0.3', 'HTTP+JSON'),
  ]
    .map((offer) => ({ ...offer, urls: addresses(offer) }))
    .filter(({ urls }) => urls.length > 0);
  const wanted = options.transport ?? {};
  const candidates = spoken.filter(({ binding }) => binding === (wanted.binding ?? binding));
  const chosen = candidates.find(({ urls }) => route.allows(urls[0]!));
  if (!chosen) throw candidates[0] ? untrusted(candidates[0].urls[0]!) : notOffered(offers, wanted.binding);

  const { binding: protocolBinding, tenant, urls, versions } = chosen;
  const modes = streamingModes(card, wanted.streaming);
  const ways = urls.flatMap((url) =>
    versions.flatMap((protocolVersion) =>
      modes.map(async (streaming): Promise<Connection> => {
        // The SDK is shown no other field, so that it can refuse none.
        const supportedInterfaces = [{ url: url.href, protocolBinding, protocolVersion, tenant }];
        const needed = CardCodec.fromJSON({ supportedInterfaces, capabilities: { streaming } });
        const clientOver = (over: Route): Promise<Client> => {
          // A fetch of the user's own may name the session itself.
          const send = options.fetch ? guardedFetch(over) : sessions.around(guardedFetch(over), base);
          const fetchImpl = lenientFetch(send, protocolBinding, protocolVersion, sessions.note);
          const transport = { fetchImpl, legacyCompat: { enabled: true } };
          const factory = new ClientFactory({
            transports: [new JsonRpcTransportFactory(transport), new RestTransportFactory(transport)],
          });
          return factory.createFromAgentCard(needed);
        };
        return {
          client: await clientOver(route),
          clientOver,
          streaming,
          mustStream: wanted.streaming === true,
          takesReferences: protocolBinding === 'JSONRPC' || protocolVersion !== '0.3',
          newContext: sessions.newContext,
        };
      }),
    ),
  );
  return (await Promise.all(ways)) as Connections;
}

function streamingModes(card: unknown, wanted: boolean | undefined): boolean[] {
  if (offersStreaming(card)) return wanted === undefined ? [true, false] : [wanted];
  if (!wanted) return [false];
  throw new A2AClientError(
    'invalid-card',
    'transport.streaming is true, but the card does not offer streaming (it offers: polling).',
  );
}

function notOffered(offers: Offer[], wanted: string | undefined): A2AClientError {
  const offered = offers.map(
    ({ binding, versions, url }) => `${binding} ${versions[0]}${webUrl(url) ? '' : ' with no web address'}`,
  );
  const lacking = wanted
    ? `transport.binding is ${wanted}, but the card offers no URL for it`
    : 'The card offers no URL for JSONRPC or HTTP+JSON';
  return new A2AClientError(
    'invalid-card',
    `${lacking} in A2A 1.0 or 0.3 (it offers: ${startOf(offered.join(', '), 300) || 'nothing'}).`,
  );
}
