import type { ContextPool } from '../../agent/pool.ts';
import type { OptionNames } from '../../core/known-options.ts';
import type { Authenticator } from '../../http/auth/authenticator.ts';
import type { CardSigner } from '../../http/card/signing.ts';
import type { CorsOptions } from '../../http/cors.ts';
import type { OutboundPolicy } from '../../outbound/outbound.ts';
import type { AwsStores } from '../../stores/aws/aws-stores.ts';
import type { Backend } from '../../tasks/ports.ts';

/** Who may call an agent's server, where it is reached and where it keeps its data. */
export interface A2AAppOptions {
  /** Decides who is calling. `openAuthenticator()` lets anyone in. */
  auth: Authenticator;
  /** Where callers reach the agent. The card names it, and callbacks need it off loopback.
   * @default the address that each request was sent to */
  publicUrl?: string;
  /** The path that the agent is served under. @default the path of `publicUrl`, else the root */
  mountPath?: string;
  /** Requests arrive with the mount path already removed, as by a proxy. @default false */
  serveAtRoot?: boolean;
  /** The scheme on the card, for a proxy that ends TLS. @default that of `publicUrl`, else the request's */
  scheme?: 'http' | 'https';
  /** Holds the embedded stores. One process uses it at a time. @default '.a2a' */
  dataDir?: string;
  /** Uses DynamoDB, S3 and SQS, so that any number of instances can serve. @default the embedded stores */
  aws?: AwsStores;
  /** Replaces any of the stores, the queue or the push sender. Pass a replaced queue's messages to `wake`. */
  backend?: Partial<Backend>;
  /** Instances share tasks only when they share this. @default the agent's name */
  serverId?: string;
  /** How long tasks, sessions, files and workspaces are kept. @default 30 */
  retentionDays?: number;
  /** Replaces the agent's policy on where webhooks and URL parts may point. */
  outbound?: OutboundPolicy;
  /** Keeps contexts warm. Closing the server empties it. @default a new one, of the agent's `maxActiveContexts` */
  pool?: ContextPool;
  /** Signs the card. It needs `publicUrl`. @default the card is not signed */
  signer?: CardSigner;
  /** Lets web pages of other origins call. @default none may */
  cors?: CorsOptions;
}

export const APP_OPTIONS: OptionNames<A2AAppOptions> = {
  auth: true,
  publicUrl: true,
  mountPath: true,
  serveAtRoot: true,
  scheme: true,
  dataDir: true,
  aws: true,
  backend: true,
  serverId: true,
  retentionDays: true,
  outbound: true,
  pool: true,
  signer: true,
  cors: true,
};

/** The options of `createA2AApp`, and where to listen. */
export interface ServeOptions extends Omit<A2AAppOptions, 'auth'> {
  /** Decides who is calling. @default anyone may call, which only a loopback `host` allows */
  auth?: Authenticator;
  /** The address to listen on. Any but loopback needs `auth`. @default '127.0.0.1' */
  host?: string;
  /** The port to listen on. 0 takes any free one. @default 9000 */
  port?: number;
  /** Closes the server on SIGINT and SIGTERM. @default true */
  handleSignals?: boolean;
}
