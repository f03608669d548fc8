import { isIP } from 'node:net';
import { kindOfAddress } from '../../outbound/addresses.ts';

const bare = (host: string): string => host.replace(/^\[|[\].]$/g, '').toLowerCase();

export function isLoopback(host: string): boolean {
  const name = bare(host);
  return isIP(name) ? kindOfAddress(name) === 'loopback' : /(^|\.)localhost$/.test(name);
}

/**
 * Keeps web pages from driving a server that trusts whoever can reach it. A page on another origin gives itself
 * away by its Origin, and one whose name was rebound to this machine by its Host.
 */
export function refuseOtherSites(request: Request, ...ownUrls: (string | undefined)[]): Response | undefined {
  const url = new URL(request.url);
  const own = ownUrls.flatMap((text) => (text === undefined ? [] : new URL(text)));
  const refuse = (reason: string): Response => new Response(`${reason}\n`, { status: 403 });

  const name = url.hostname;
  if (!isIP(bare(name)) && !isLoopback(name) && !own.some(({ hostname }) => hostname === name)) {
    return refuse('This server does not answer to that host name. Give the name as its public URL.');
  }
  const origin = request.headers.get('origin');
  const site = request.headers.get('sec-fetch-site') ?? 'none';
  // Following a link is harmless, and is how a user opens the card from another page.
  const followsLink = request.method === 'GET' && request.headers.get('sec-fetch-dest') === 'document';
  const foreign =
    origin === null
      ? site !== 'none' && site !== 'same-origin' && !followsLink
      : ![url, ...own].some(({ host }) => host === URL.parse(origin)?.host);
  return foreign ? refuse('Pages on other origins may not call this server.') : undefined;
}
