import type { Authenticator } from './authenticator.ts';

export const ANONYMOUS = 'none:anonymous';

const open = new WeakSet<Authenticator>();

/** Whether all of its callers are anonymous. One of the user's own may know its callers and yet declare no scheme. */
export const isOpen = (authenticator: Authenticator): boolean => open.has(authenticator);

/** Lets everyone in as one and the same caller, so each can see the others' tasks. */
export function openAuthenticator(): Authenticator {
  const authenticator: Authenticator = {
    securitySchemes: {},
    securityRequirements: [],
    authenticate: async () => ({ id: ANONYMOUS, claims: {} }),
  };
  open.add(authenticator);
  return authenticator;
}
