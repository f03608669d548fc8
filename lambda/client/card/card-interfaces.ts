// What a call needs from a card: where to send, in which binding and version, and whether it streams.
import { fieldsOf, listOf, textOf } from '../loose-json.ts';

export interface Offer {
  url: string;
  /** `JSONRPC`, `HTTP+JSON`, or what the card says. */
  binding: string;
  /** `1.0`, `0.3`, or what the card says. Where the card leaves a doubt there are two, the likelier first. */
  versions: string[];
  tenant: string;
}

/** A card's interfaces, in either version's form. With `signed`, only from the fields that every signature covers. */
export function offersOf(served: unknown, signed = false): Offer[] {
  const card = fieldsOf(served);
  const listed = listOf(card.supportedInterfaces).map((entry) => offerOf(entry, card.protocolVersion, '1.0'));
  if (signed && listed.length > 0) return listed;
  const main = { url: card.url, transport: card.preferredTransport };
  const older = [main, ...listOf(card.additionalInterfaces)]
    .map((entry) => offerOf(entry, card.protocolVersion, '0.3'))
    .filter(({ url }) => !listed.some((offer) => offer.url === url));
  return [...listed, ...older].filter(({ url }) => url);
}

export function offersStreaming(served: unknown): boolean {
  return fieldsOf(fieldsOf(served).capabilities).streaming === true;
}

/** `form` is the version whose cards have this entry. Cards written by hand often claim the other. */
function offerOf(entry: unknown, cardVersion: unknown, form: string): Offer {
  const { url, protocolBinding, transport, protocol, protocolVersion, tenant } = fieldsOf(entry);
  const stated = versionOf(protocolVersion);
  const claimed = versionOf(cardVersion);
  const likely = claimed === '1.0' || claimed === '0.3' ? claimed : form;
  const doubted = likely === '1.0' ? ['1.0', '0.3'] : form === '1.0' ? ['0.3', '1.0'] : ['0.3'];
  return {
    url: textOf(url).trim(),
    binding: bindingOf(textOf(protocolBinding ?? transport ?? protocol)),
    versions: stated ? [stated] : doubted,
    tenant: textOf(tenant),
  };
}

function bindingOf(spelling: string): string {
  const letters = spelling.toUpperCase().replaceAll(/[^A-Z]/g, '');
  if (letters === '' || letters.startsWith('JSONRPC')) return 'JSONRPC';
  return ['HTTPJSON', 'REST'].includes(letters) ? 'HTTP+JSON' : spelling;
}

/** v0.2 has the same requests as v0.3. */
function versionOf(spelling: unknown): string {
  const version = textOf(spelling).trim().replace(/^v/i, '');
  if (/^1(\.|$)/.test(version)) return '1.0';
  return version.startsWith('0.') ? '0.3' : version;
}
