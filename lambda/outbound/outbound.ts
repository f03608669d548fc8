import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import type { OptionNames } from '../core/known-options.ts';
import { type AddressKind, kindOfAddress } from './addresses.ts';
import { exchange, OutboundRefused, type OutboundRequest, type OutboundResponse } from './exchange.ts';

export { OutboundRefused, type OutboundRequest, type OutboundResponse };

/** Which URLs the agent may call when a caller or a model chose them. By default, any public HTTPS address. */
export interface OutboundPolicy {
  /** Host names, where `*.example.com` matches subdomains. When given, no other host is called. */
  allowedHosts?: string[];
  /** Also allows loopback addresses, over plain HTTP too. For development. */
  allowLoopback?: boolean;
}

/** Gives a host name's IP addresses. */
export type Resolver = (hostname: string) => Promise<string[]>;

/** Calls URLs that a caller chose, and keeps those calls off private networks. */
export interface Outbound {
  /**
   * Throws `OutboundRefused` for what the URL alone rules out. It does no DNS.
   * `anyHost` leaves out the allow-list, for a URL that is only to be stored.
   */
  check(url: string, options?: { anyHost?: boolean }): void;
  /**
   * Resolves for any status. Only a GET follows redirects, each of them checked. Rejects with
   * `OutboundRefused`, or with the signal's reason.
   */
  fetch(url: string, request?: OutboundRequest): Promise<OutboundResponse>;
}

const MAX_URL_LENGTH = 8192;
const MAX_REDIRECTS = 5;
const TIMEOUT_SECONDS = 30;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export const systemResolver: Resolver = async (hostname) =>
  (await lookup(hostname, { all: true })).map(({ address }) => address);

export function createOutbound(policy: OutboundPolicy = {}, resolver = systemResolver): Outbound {
  function checkKind(url: URL, kind: AddressKind): void {
    if (kind === 'loopback' && policy.allowLoopback) return;
    if (kind !== 'public') throw new OutboundRefused(`${url.hostname} is not a public address.`);
    if (url.protocol !== 'https:') throw new OutboundRefused('The URL must start with https://.');
  }

  function checked(text: string, allowedHosts: string[] | undefined, base?: URL): URL {
    if (text.length > MAX_URL_LENGTH)
      throw new OutboundRefused(`The URL is over ${MAX_URL_LENGTH} characters.`);
    const url = URL.parse(text, base?.href);
    if (url?.protocol !== 'https:' && url?.protocol !== 'http:') {
      throw new OutboundRefused('The URL must start with https:// and name a host.');
    }
    if (url.username || url.password)
      throw new OutboundRefused('The URL must not hold a user name or password.');
    const host = url.hostname.replace(/^\[|[\].]$/g, '');
    if (allowedHosts && !allowedHosts.some((pattern) => matches(pattern, host))) {
      throw new OutboundRefused(`${host} is not among the hosts that this agent may call.`);
    }
    checkKind(url, isIP(host) ? kindOfAddress(host) : /(^|\.)localhost$/.test(host) ? 'loopback' : 'public');
    return url;
  }

  // The socket connects to these very addresses, so a name cannot change its answer after the check.
  async function addressesOf(url: URL): Promise<string[]> {
    const addresses = await resolver(url.hostname);
    for (const address of addresses) checkKind(url, kindOfAddress(address));
    return addresses;
  }

  async function follow(first: URL, request: OutboundRequest): Promise<OutboundResponse> {
    let url = first;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const headers = url.origin === first.origin ? request.headers : undefined;
      const response = await exchange(url, { ...request, headers }, addressesOf);
      const location = response.headers.get('location');
      if ((request.method ?? 'GET') !== 'GET' || !REDIRECTS.has(response.status) || !location)
        return response;
      url = checked(location, policy.allowedHosts, url);
    }
    throw new OutboundRefused(`${first.hostname} redirected more than ${MAX_REDIRECTS} times.`);
  }

  return {
    check: (url, options) => void checked(url, options?.anyHost ? undefined : policy.allowedHosts),
    async fetch(text, request = {}) {
      const url = checked(text, policy.allowedHosts);
      const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
      const signal = request.signal ? AbortSignal.any([request.signal, timeout]) : timeout;
      try {
        return await follow(url, { ...request, signal });
      } catch (cause) {
        request.signal?.throwIfAborted();
        if (cause instanceof OutboundRefused) throw cause;
        const problem = timeout.aborted
          ? `did not answer within ${TIMEOUT_SECONDS} seconds`
          : `could not be reached (${(cause as NodeJS.ErrnoException).code ?? 'connection failed'})`;
        throw new OutboundRefused(`${url.hostname} ${problem}.`, { cause });
      }
    },
  };
}

function matches(pattern: string, host: string): boolean {
  const name = pattern.trim().toLowerCase();
  return name.startsWith('*.') ? host.endsWith(name.slice(1)) : host === name;
}

/** Allows only what both allow. An `inner` that is silent on loopback takes `outer`'s word. */
export function narrowPolicy(outer: OutboundPolicy, inner: OutboundPolicy = {}): OutboundPolicy {
  const [first, second] = [outer.allowedHosts, inner.allowedHosts];
  const within = (hosts: string[], patterns: string[]): string[] =>
    hosts.filter((host) => patterns.some((pattern) => matches(pattern, host.trim().toLowerCase())));
  return {
    allowedHosts: first && second ? [...within(first, second), ...within(second, first)] : (first ?? second),
    allowLoopback: outer.allowLoopback && inner.allowLoopback !== false,
  };
}

export const OUTBOUND_OPTIONS: OptionNames<OutboundPolicy> = { allowedHosts: true, allowLoopback: true };
