import type { BrowserContext } from 'playwright-core';
import type { OutboundPolicy } from '../../outbound/outbound.ts';
import type { AgentCoreOptions } from '../agentcore/client.ts';
import type { AddressRules } from './address-rules.ts';

/** The options of `browser` and `useComputer`. */
export interface BrowserOptions extends AgentCoreOptions {
  /** Where the browser runs. @default 'agentcore' on Lambda, else 'local' */
  runOn?: 'agentcore' | 'local';
  /** In pixels, from 800 to 1920. @default 1280 */
  width?: number;
  /** In pixels, from 600 to 1080. @default 800 */
  height?: number;
  /** Where pages may be loaded from. @default the agent's `outbound` */
  outbound?: OutboundPolicy;
  /** Local only: false opens a window. @default true */
  headless?: boolean;
  /** Local only: the browser to start. @default Chromium or Chrome from PATH */
  executablePath?: string;
  /** Local only: further command-line flags. */
  chromiumArgs?: string[];
}

/** Enough to find a session again. It is stored, so that `browser` and `use_computer` meet in one session. */
export interface SessionAddress {
  runOn: 'agentcore' | 'local';
  sessionId: string;
  region?: string;
  identifier?: string;
}

export interface Attachment {
  context: BrowserContext;
  /** Leaves the session running. */
  detach: () => Promise<void>;
}

/** Somewhere that browsers run. */
export interface BrowserHost {
  start(options: BrowserOptions, contextKey: string, signal: AbortSignal): Promise<SessionAddress>;
  /** Resolves to undefined when the session has ended. Until `detach`, every request must pass `rules`. */
  attach(address: SessionAddress, rules: AddressRules, signal: AbortSignal): Promise<Attachment | undefined>;
  /** A session that has ended is no error. */
  stop(address: SessionAddress, signal: AbortSignal): Promise<void>;
}

export function viewportOf({ width = 1280, height = 800 }: BrowserOptions): {
  width: number;
  height: number;
} {
  return { width, height };
}
