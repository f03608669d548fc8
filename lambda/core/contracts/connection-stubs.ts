/** Where a test has sent the calls of `A2AAgent.connected(name)`. */
export interface StubbedConnection {
  readonly name: string;
  readonly url: string;
}

/** Oldest first. Of those with one name, the newest is in force. */
export const stubbedConnections = new Set<StubbedConnection>();
