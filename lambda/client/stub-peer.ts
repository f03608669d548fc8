import { type StubbedConnection, stubbedConnections } from '../core/contracts/connection-stubs.ts';
import type { A2AAgentOptions } from './options.ts';
import { Peer } from './peer.ts';

/** Finds the server that stands in for a connection just now. Each stub gets its own peer, so no card outlives it. */
export function stubPeerFinder(
  connection: string,
  options: Omit<A2AAgentOptions, 'endpoint' | 'auth'>,
): () => Peer | undefined {
  const peers = new WeakMap<StubbedConnection, Peer>();
  // These belong to the real agent: a stub must not get its credentials, and cannot sign its card.
  const withheld = { auth: undefined, fetch: undefined, cardKeys: undefined };
  return () => {
    const stub = [...stubbedConnections].findLast(({ name }) => name === connection);
    if (stub && !peers.has(stub)) peers.set(stub, new Peer({ ...options, ...withheld, endpoint: stub.url }));
    return stub && peers.get(stub);
  };
}
