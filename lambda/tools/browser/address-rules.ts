import { isIP, isIPv6 } from 'node:net';
import {
  createOutbound,
  type OutboundPolicy,
  OutboundRefused,
  systemResolver,
} from '../../outbound/outbound.ts';

export interface AddressRules {
  /** Resolves to the addresses of the URL's host, or rejects with `OutboundRefused`. */
  admit: (url: string) => Promise<string[]>;
  /** Why requests were refused. */
  readonly refusals: ReadonlySet<string>;
}

const MAX_REFUSALS = 5;

/** The agent's outbound rules, but for one: much of the web still links to plain HTTP, so that is allowed. */
export function addressRules(policy: OutboundPolicy, resolver = systemResolver): AddressRules {
  const hosts = createOutbound(policy);
  const addresses = createOutbound({ allowLoopback: policy.allowLoopback });
  const resolved = new Map<string, Promise<string[]>>();
  const refusals = new Set<string>();

  async function resolve(hostname: string): Promise<string[]> {
    const bare = hostname.replace(/^\[|]$/g, '');
    if (isIP(bare)) return [bare];
    const found = await resolver(hostname).catch((cause: unknown) => {
      throw new OutboundRefused(`${hostname} has no address.`, { cause });
    });
    try {
      for (const address of found) addresses.check(`https://${isIPv6(address) ? `[${address}]` : address}`);
    } catch (cause) {
      throw new OutboundRefused(`${hostname} is not a public address.`, { cause });
    }
    return found;
  }

  return {
    refusals,
    async admit(text) {
      try {
        const url = URL.parse(text);
        if (url?.protocol !== 'https:' && url?.protocol !== 'http:')
          throw new OutboundRefused('Only https:// and http:// addresses can be opened.');
        hosts.check(`https://${url.host}`);
        if (!resolved.has(url.hostname)) resolved.set(url.hostname, resolve(url.hostname));
        return await resolved.get(url.hostname)!;
      } catch (error) {
        if (refusals.size < MAX_REFUSALS) refusals.add((error as Error).message);
        throw error;
      }
    },
  };
}
