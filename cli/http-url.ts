import { isLoopback } from '../lambda/hosts/node/origin-guard.ts';
import { usageError } from './exit.ts';

/** A URL as people type it: with no scheme, this machine is reached by HTTP and any other host by HTTPS. */
export function httpUrl(what: string, typed: string): string {
  const text = typed.trim();
  const withScheme = text.includes('://') ? text : `${isLocal(text) ? 'http' : 'https'}://${text}`;
  const url = URL.parse(withScheme);
  if (!url || !namesHost(text) || !['http:', 'https:'].includes(url.protocol) || /\s/.test(text)) {
    throw usageError(`${what} must be a URL, such as http://127.0.0.1:9000/.`);
  }
  if (url.username || url.password) throw usageError(`${what} must not hold a user name or password.`);
  return url.href;
}

export function namesHost(text: string): boolean {
  return text.includes('://') || /^[^/\s]*([.:]|localhost)/i.test(text);
}

function isLocal(text: string): boolean {
  return isLoopback(URL.parse(`http://${text}`)?.hostname ?? '');
}
