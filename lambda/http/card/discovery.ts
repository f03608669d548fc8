import { hash } from 'node:crypto';
import type { AgentOptions } from '../../agent/options.ts';
import type { Caller } from '../../core/contracts/turn.ts';
import { Refusal } from '../../tasks/refusal.ts';
import { log } from '../../telemetry/log.ts';
import type { Authenticator } from '../auth/authenticator.ts';
import { ANONYMOUS } from '../auth/open.ts';
import { jsonReply, type Reply } from '../reply.ts';
import { requestedVersion } from '../requests/negotiation.ts';
import type { Route } from '../route-table.ts';
import { buildCard, type Card, offersExtendedCard } from './card.ts';
import { type CardSigner, cardSigning, KEY_SET_PATH } from './signing.ts';

const CARD_PATH = '/.well-known/agent-card.json';
const LEGACY_CARD_PATH = '/.well-known/agent.json';
const MAX_AGE_SECONDS = 300;

export type PublicHandler = (request: Request, baseUrl: string) => Promise<Reply>;

interface Discovery {
  /** The card and the key set, which need no credential. */
  routes: Route<PublicHandler>[];
  extendedCard(caller: Caller, baseUrl: string): Promise<Card>;
}

export function createDiscovery(
  agent: AgentOptions,
  authenticator: Authenticator,
  signer?: CardSigner,
): Discovery {
  if (agent.extendedCard && !offersExtendedCard(agent, authenticator)) {
    log.warn(
      'extendedCard is not served, since this server authenticates nobody. Add authentication, or set publicExtendedCard.',
    );
  }
  const signing = signer && cardSigning(signer);
  const signed = async (card: Card, baseUrl: string): Promise<Card> => signing?.sign(card, baseUrl) ?? card;
  // A card changes only with the code or its settings, so never after the process started.
  const lastModified = new Date().toUTCString();

  async function cacheable(request: Request, content: unknown, body: () => Promise<unknown>): Promise<Reply> {
    // Weak, and taken before signing, since each instance's signature has different bytes.
    const tag = `"${hash('sha256', JSON.stringify(content), 'base64url')}"`;
    const headers = {
      'cache-control': `public, max-age=${MAX_AGE_SECONDS}`,
      etag: `W/${tag}`,
      'last-modified': lastModified,
      ...(agent.enableV03Compat && { vary: 'A2A-Version' }),
    };
    const held = request.headers.get('if-none-match');
    if (held === '*' || held?.includes(tag)) return { status: 304, headers };
    const reply = jsonReply(await body(), headers);
    return request.method === 'HEAD' ? { ...reply, body: undefined } : reply;
  }

  const serveCard: PublicHandler = async (request, baseUrl) => {
    let card = buildCard(agent, authenticator, baseUrl);
    if (agent.enableV03Compat && requestedVersion(request) !== '1.0') {
      card = await (await import('./legacy-fields.ts')).withLegacyFields(card);
    }
    return cacheable(request, [card, await signing?.keySet()], () => signed(card, baseUrl));
  };
  const serveKeySet: PublicHandler = async (request) => {
    const keySet = await signing?.keySet();
    return cacheable(request, keySet, async () => keySet);
  };
  const readable = (path: `/${string}`, handler: PublicHandler): Route<PublicHandler>[] => [
    [`GET ${path}`, handler],
    [`HEAD ${path}`, handler],
  ];

  return {
    routes: [
      ...readable(CARD_PATH, serveCard),
      ...(agent.enableV03Compat ? readable(LEGACY_CARD_PATH, serveCard) : []),
      ...(signing ? readable(`/${KEY_SET_PATH}`, serveKeySet) : []),
    ],

    async extendedCard(caller, baseUrl) {
      if (!agent.extendedCard) throw new Refusal('UNSUPPORTED_OPERATION', 'This agent has no extended card.');
      if (caller.id === ANONYMOUS && agent.publicExtendedCard !== true)
        throw new Refusal('UNSUPPORTED_OPERATION', 'Only an authenticated caller gets the extended card.');
      const fields =
        typeof agent.extendedCard === 'function' ? await agent.extendedCard(caller) : agent.extendedCard;
      if (!fields)
        throw new Refusal('EXTENDED_AGENT_CARD_NOT_CONFIGURED', 'There is no extended card for you.');
      const given = Object.entries(fields).filter(([, value]) => value !== undefined);
      return signed(buildCard({ ...agent, ...Object.fromEntries(given) }, authenticator, baseUrl), baseUrl);
    },
  };
}
