import { AgentCard } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import type { A2ARequestHandler, ServerCallContext } from '@a2a-js/sdk/server';
import type { Card } from './card.ts';

type Schemes = Record<string, object> | undefined;

/** A card that clients of both versions can read, since one that names no version may be of either. */
export async function withLegacyFields(card: Card): Promise<Card> {
  const legacy = await toLegacyCard(card);
  const schemes = card.securitySchemes as Schemes;
  const legacySchemes = legacy.securitySchemes as Schemes;
  return {
    ...legacy,
    ...card,
    securitySchemes:
      schemes &&
      Object.fromEntries(
        Object.entries(schemes).map(([name, v1]) => [name, { ...legacySchemes?.[name], ...v1 }]),
      ),
  };
}

// The SDK exports its translation of a card only as this method.
async function toLegacyCard(card: Card): Promise<Card> {
  const source = { getAuthenticatedExtendedAgentCard: async () => AgentCard.fromJSON(card) };
  const response = (await new LegacyJsonRpcTransportHandler(source as unknown as A2ARequestHandler).handle(
    { jsonrpc: '2.0', method: 'agent/getAuthenticatedExtendedCard' },
    {} as ServerCallContext,
  )) as { result?: Card; error?: { message: string } };
  if (!response.result) throw new Error(`The card has no v0.3 form: ${response.error?.message}`);
  return response.result;
}
