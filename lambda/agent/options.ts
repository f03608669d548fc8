import type { Content, Metadata } from '../core/content.ts';
import type { Awaitable, Behavior } from '../core/contracts/behavior.ts';
import type { AgentContext, DownstreamAgent } from '../core/contracts/tool.ts';
import type { Caller, Incoming } from '../core/contracts/turn.ts';
import type { OutboundPolicy } from '../outbound/outbound.ts';

export interface Skill {
  id: string;
  name: string;
  description: string;
  tags?: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
}

export interface Extension {
  uri: string;
  description?: string;
  required?: boolean;
  params?: Metadata;
}

export interface CardOptions {
  name: string;
  description: string;
  /** @default '1.0.0' */
  version?: string;
  provider?: { organization: string; url: string };
  documentationUrl?: string;
  iconUrl?: string;
  /** When given, a part of any other media type is refused. @default any */
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  /** @default one for each tool */
  skills?: Skill[];
}

export interface AgentOptions extends CardOptions, Behavior {
  /** Builds each context's behavior, over the fields given here. */
  factory?: (context: AgentContext) => Awaitable<Behavior>;
  /** Answers with a message and no task, or returns nothing to start one. Not called for a task's later messages. */
  directReply?(message: Incoming): Awaitable<Content | void>;
  /** Each is on by default. */
  capabilities?: { streaming?: boolean; pushNotifications?: boolean };
  extensions?: Extension[];
  /** Fields that replace the public card's for an authenticated caller. */
  extendedCard?: Partial<CardOptions> | ((caller: Caller) => Awaitable<Partial<CardOptions>>);
  /** Also gives `extendedCard` to callers who have not authenticated, which A2A does not allow. @default false */
  publicExtendedCard?: boolean;
  /** The card's interfaces, the preferred one first. @default ['JSONRPC', 'HTTP+JSON'] */
  bindings?: ('JSONRPC' | 'HTTP+JSON')[];
  /** A routing value for the card's interfaces. It never identifies a caller. */
  tenant?: string;
  /** Also serves A2A v0.3 JSON-RPC clients. @default false */
  enableV03Compat?: boolean;
  /** Whether a repeated message meets its own task. @default true */
  deduplicateMessages?: boolean;
  /** `status` suits clients that ignore artifact updates. @default 'artifact' */
  streamTextAs?: 'artifact' | 'status';
  /** Where webhooks and URL parts may point. @default any public HTTPS address */
  outbound?: OutboundPolicy;
  /**
   * `true` refuses a shared tool with the name of a stateful built-in one. `'explicit'` also refuses any tool that
   * does not state its scope. @default false
   */
  strictToolPolicy?: boolean | 'explicit';
  /** How many contexts stay warm in one process; `Infinity` for no limit. @default 100 */
  maxActiveContexts?: number;
  /** Agents to list at `GET /v1/agents`, besides those that the tools call. */
  downstream?(): Promise<DownstreamAgent[]>;
  /** Where `invoke` and `stream` keep workspaces. @default A2A_SESSION_DIR, else a temporary folder */
  workspaceDir?: string;
}
