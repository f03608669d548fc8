// A server in a container or behind a proxy often puts on its card the address that it knows itself by.

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const ANY_ADDRESS = /^(0\.0\.0\.0|\[::\])$/;

export function webUrl(text: unknown): URL | undefined {
  // A pasted address can bring a space or a byte order mark that the URL parser would keep.
  const url = URL.parse(String(text).trim());
  return url?.protocol === 'https:' || url?.protocol === 'http:' ? url : undefined;
}

/**
 * Where a card's URL leads from here, the likelier place first. `base` is the agent's URL that gave the card.
 * The result has the card's origin or `base`'s, and never a third.
 */
export function addressesOf(stated: string, base: URL): URL[] {
  const url = stated.startsWith('/') ? webUrl(URL.parse(stated, base.href)) : webUrl(stated);
  if (!url) return [];
  const atBase = (path: string): URL => new URL(base.origin + path + url.search);
  // A proxy that ends TLS hides the scheme from the server.
  if (url.protocol === 'http:' && base.protocol === 'https:' && url.host === base.host)
    return [atBase(url.pathname)];
  if (url.origin === base.origin || !isOwnView(url, base)) return [url];

  // A proxy may also hide a prefix. Under the prefix comes first, since outside it may be another agent.
  const [prefix = '', path = ''] = [base, url].map(({ pathname }) => pathname.replace(/\/+$/, ''));
  if (`${path}/`.startsWith(`${prefix}/`)) return [atBase(url.pathname)];
  const under = prefix.endsWith(path) ? prefix + url.pathname.slice(path.length) : prefix + url.pathname;
  return [atBase(under), atBase(url.pathname)];
}

/** Between two programs on one machine, another port is another server. */
function isOwnView({ hostname, port }: URL, base: URL): boolean {
  if (ANY_ADDRESS.test(hostname)) return true;
  return LOOPBACK.test(hostname) && (!LOOPBACK.test(base.hostname) || port === base.port);
}
