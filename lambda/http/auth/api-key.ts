import { createHash, timingSafeEqual } from 'node:crypto';
import { fromStore } from '../../core/errors.ts';
import { log } from '../../telemetry/log.ts';
import { AccessDenied, type Authenticator } from './authenticator.ts';
import { CALLER_NAME, CALLER_NAME_RULE } from './caller-id.ts';
import { declareSchemes } from './scheme.ts';

/** Each caller's name, with its key or keys. */
export type ApiKeys = Record<string, string | string[]>;

const HEADER = 'x-api-key';
const CHALLENGE = `ApiKey header="${HEADER}"`;
const FRESH_MS = 60_000;
/** An unknown key may be a new one. This bounds the reads that wrong keys can cause. */
const RECHECK_MS = 5_000;
/** How long the last keys stand in while their store is down. */
const STALE_MS = 15 * 60_000;

type KeyRing = { caller: string; digest: Buffer }[];
type RingSource = (maxAgeMs: number) => Promise<KeyRing>;

const digestOf = (key: string): Buffer => createHash('sha256').update(key.trim()).digest();

/** Reads the key from `x-api-key`. A loader is called again every minute, so keys can change while it runs. */
export function apiKeyAuthenticator(keys: ApiKeys | (() => Promise<ApiKeys>)): Authenticator {
  return authenticatorOver(typeof keys === 'function' ? reloading(keys).ringNoOlderThan : fixed(keys));
}

/** The same, for a host that can read the keys before its first request. `preload` never rejects. */
export function preloadableApiKeys(load: () => Promise<ApiKeys>): {
  authenticator: Authenticator;
  preload(): Promise<unknown>;
} {
  const { ringNoOlderThan, reload } = reloading(load);
  return { authenticator: authenticatorOver(ringNoOlderThan), preload: () => reload().catch(() => {}) };
}

function authenticatorOver(ringNoOlderThan: RingSource): Authenticator {
  return {
    ...declareSchemes({ apiKey: { apiKeySecurityScheme: { location: 'header', name: HEADER } } }),
    async authenticate(request) {
      const key = request.headers.get(HEADER);
      if (!key) throw new AccessDenied(401, `Send an API key in the ${HEADER} header.`, CHALLENGE);
      const digest = digestOf(key);
      const id =
        ownerOf(digest, await ringNoOlderThan(FRESH_MS)) ??
        ownerOf(digest, await ringNoOlderThan(RECHECK_MS));
      if (!id) throw new AccessDenied(401, 'The API key is not valid.', CHALLENGE);
      return { id, claims: {} };
    },
  };
}

/** Compares with every key, so that the time taken tells nothing. A key that two callers share is nobody's. */
function ownerOf(digest: Buffer, ring: KeyRing): string | undefined {
  const owners = new Set(ring.filter((key) => timingSafeEqual(key.digest, digest)).map((key) => key.caller));
  if (owners.size <= 1) return [...owners][0];
  log.error('Several callers have the same API key, so it is refused.', { callers: [...owners] });
  return undefined;
}

function toRing(keys: ApiKeys): KeyRing {
  return Object.entries(keys).flatMap(([caller, own]) => {
    if (!CALLER_NAME.test(caller)) throw new TypeError(`A caller's name is ${CALLER_NAME_RULE}.`);
    return [own].flat().map((key) => {
      if (typeof key !== 'string' || !key.trim())
        throw new TypeError(`The API key of '${caller}' must be text that is not blank.`);
      return { caller, digest: digestOf(key) };
    });
  });
}

function fixed(keys: ApiKeys): RingSource {
  const ring = toRing(keys);
  return async () => ring;
}

function reloading(load: () => Promise<ApiKeys>): {
  ringNoOlderThan: RingSource;
  reload: () => Promise<KeyRing>;
} {
  let ring: KeyRing = [];
  let loadedAt = -Infinity;
  let attempt: { at: number; result: Promise<KeyRing> } | undefined;

  async function reload(): Promise<KeyRing> {
    // Lambda may freeze the process, for any time, before the reply is read.
    const askedAt = Date.now();
    try {
      const read = await fromStore('read the API keys', async () => toRing(await load()));
      if (askedAt >= loadedAt) [ring, loadedAt] = [read, askedAt];
    } catch (error) {
      log.error('Could not read the API keys.', { error });
      if (Date.now() - loadedAt > STALE_MS) throw error;
    }
    return ring;
  }

  const ringNoOlderThan: RingSource = async (maxAgeMs) => {
    const now = Date.now();
    if (now - loadedAt < maxAgeMs) return ring;
    if (!attempt || now - attempt.at >= RECHECK_MS) attempt = { at: now, result: reload() };
    return attempt.result;
  };
  return { ringNoOlderThan, reload };
}
