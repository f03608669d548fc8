import { randomUUID } from 'node:crypto';
import type { SessionStore, StoredObject } from '../../core/contracts/session-store.ts';

/** Sessions that last as long as the process. */
export function memorySessionStore(): SessionStore {
  const objects = new Map<string, StoredObject>();
  return {
    read: async (key) => objects.get(key),
    async write(key, body, expected) {
      if (objects.get(key)?.version !== expected) return undefined;
      const version = randomUUID();
      objects.set(key, { body: Uint8Array.from(body), version });
      return version;
    },
  };
}
