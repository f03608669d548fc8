import canonicalize from 'canonicalize';
import { fromStore } from '../../core/errors.ts';
import type { Card } from './card.ts';

export const KEY_SET_PATH = '.well-known/jwks.json';
const CACHED_CARDS = 100;

/** A key that signs the agent's card. */
export interface SigningKey {
  /** The public key as a JWK. It is published as it is. */
  readonly jwk: { kid: string; alg: string } & Record<string, unknown>;
  /** Gives the signature in the form that JWS defines for `jwk.alg`. */
  sign(input: Uint8Array): Promise<Uint8Array>;
}

/**
 * Gives the keys that sign the card. Each signs, and each is published. To rotate, add the new key, and later
 * remove the old one.
 */
export interface CardSigner {
  /** Called once for each process, and again after a failure. */
  keys(): Promise<SigningKey[]>;
}

interface CardSigning {
  keySet(): Promise<{ keys: SigningKey['jwk'][] }>;
  sign(card: Card, baseUrl: string): Promise<Card>;
}

export function cardSigning(signer: CardSigner): CardSigning {
  const loadKeys = remembering<SigningKey[]>(1);
  const keys = (): Promise<SigningKey[]> =>
    loadKeys('', () => fromStore('read the keys that sign the card', () => signer.keys()));
  // The card is public, so without this anyone could run up calls to the key service.
  const signatures = remembering<object[]>(CACHED_CARDS);

  async function signAll(payload: string, jku: string): Promise<object[]> {
    // The official SDKs also drop empty values that the specification keeps, such as a requirement with no scopes.
    const { canonicalizeAgentCard } = await import('./sdk-canonical-form.ts');
    const payloads = [...new Set([payload, canonicalizeAgentCard(JSON.parse(payload))])];
    return Promise.all((await keys()).flatMap((key) => payloads.map((each) => signature(key, each, jku))));
  }

  return {
    keySet: async () => ({ keys: (await keys()).map(({ jwk }) => jwk) }),
    async sign(card, baseUrl) {
      const payload = canonicalize(card) as string;
      return {
        ...card,
        signatures: await signatures(payload, () => signAll(payload, baseUrl + KEY_SET_PATH)),
      };
    },
  };
}

async function signature(key: SigningKey, payload: string, jku: string): Promise<object> {
  const header = base64url(JSON.stringify({ alg: key.jwk.alg, typ: 'JOSE', kid: key.jwk.kid, jku }));
  const bytes = await fromStore('sign the card', () =>
    key.sign(Buffer.from(`${header}.${base64url(payload)}`)),
  );
  return { protected: header, signature: base64url(bytes) };
}

function base64url(content: string | Uint8Array): string {
  return Buffer.from(content).toString('base64url');
}

/** Shares one result among all calls with a key. A failure is forgotten, and so is the oldest entry when full. */
function remembering<Value>(size: number): (key: string, load: () => Promise<Value>) => Promise<Value> {
  const entries = new Map<string, Promise<Value>>();
  return (key, load) => {
    let entry = entries.get(key);
    if (!entry) {
      if (entries.size >= size) entries.delete(entries.keys().next().value as string);
      entries.set(key, (entry = load()));
      entry.catch(() => entries.delete(key));
    }
    return entry;
  };
}
