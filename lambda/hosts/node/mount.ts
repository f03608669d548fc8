import type { A2AAppOptions } from './options.ts';

/** Where an agent sits, as callers see it and as requests arrive. */
export interface Mount {
  /** The agent's address, ending in a slash, for a request that was sent to `origin`. */
  baseUrl(origin: string): string;
  /** The URL with the mount path removed, or undefined when it lies outside the mount. */
  relative(url: URL): URL | undefined;
}

type MountOptions = Pick<A2AAppOptions, 'publicUrl' | 'mountPath' | 'serveAtRoot' | 'scheme'>;

export function mountOf({ publicUrl, mountPath, serveAtRoot, scheme }: MountOptions): Mount {
  const published = publicUrl === undefined ? undefined : parsePublicUrl(publicUrl);
  if (scheme !== undefined && scheme !== 'http' && scheme !== 'https') {
    throw new TypeError(`scheme is ${JSON.stringify(scheme)}, but must be 'http' or 'https'.`);
  }
  const prefix = prefixOf(mountPath ?? published?.pathname ?? '');
  const publicPrefix = published ? prefixOf(published.pathname) : prefix;
  const strip = serveAtRoot ? '' : prefix;

  return {
    baseUrl(origin) {
      const { protocol, host } = published ?? new URL(origin);
      return `${scheme ? `${scheme}:` : protocol}//${host}${publicPrefix}/`;
    },
    relative(url) {
      if (url.pathname !== strip && !url.pathname.startsWith(`${strip}/`)) return undefined;
      const inner = new URL(url);
      inner.pathname = url.pathname.slice(strip.length);
      return inner;
    },
  };
}

function parsePublicUrl(text: string): URL {
  const url = URL.parse(text);
  if (
    !url ||
    !['http:', 'https:'].includes(url.protocol) ||
    url.username ||
    url.password ||
    url.search ||
    url.hash
  ) {
    throw new TypeError(
      'The public URL must start with https:// or http:// and have no credentials, query or fragment, as in https://example.com/agents/support/.',
    );
  }
  return url;
}

/** '' or '/a/b', encoded as it is in a request's URL. */
function prefixOf(path: string): string {
  const url = new URL('http://localhost');
  url.pathname = path.trim();
  return url.pathname.replace(/\/+$/, '');
}
