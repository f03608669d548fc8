import { unescape } from 'node:querystring';
import type { Part } from '../../core/content.ts';
import { TurnEnded } from '../../core/errors.ts';
import { createOutbound, type OutboundPolicy, OutboundRefused } from '../../outbound/outbound.ts';

export interface AttachedFile {
  /** As the caller gave it; else the last segment of its URL; else `attachment`. */
  name: string;
  mediaType: string;
  bytes: Uint8Array;
}

const UNNAMED = 'attachment';
/** For all the URL parts of one message together. */
const MAX_DOWNLOAD_BYTES = 25_000_000;

export function refuse(name: string, reason: string): never {
  throw new TurnEnded('rejected', [
    { text: `The attachment ${JSON.stringify(name)} cannot be used: ${reason}.` },
  ]);
}

/** Reads the parts of one message that are files. */
export class AttachmentReader {
  readonly #policy: OutboundPolicy;
  readonly #signal: AbortSignal;
  #downloadable = MAX_DOWNLOAD_BYTES;

  constructor(policy: OutboundPolicy, signal: AbortSignal) {
    this.#policy = policy;
    this.#signal = signal;
  }

  /** Undefined for data, and for text with no file name. */
  async read({ raw, url, text, filename, mediaType = '' }: Part): Promise<AttachedFile | undefined> {
    const name = filename?.trim();
    if (raw) return { name: name || UNNAMED, mediaType, bytes: raw };
    // The text is already decoded, whatever charset its media type names.
    if (text && name) return { name, mediaType: mediaType.split(';')[0] ?? '', bytes: Buffer.from(text) };
    if (url === undefined) return undefined;
    const file = await this.#download(url.trim(), name || nameIn(url));
    return { ...file, mediaType: mediaType || file.mediaType };
  }

  async #download(url: string, name: string): Promise<AttachedFile> {
    if (/^data:/i.test(url)) {
      const response = await fetch(url).catch(() => refuse(name, 'its data: URL is malformed'));
      return { name, mediaType: response.headers.get('content-type') ?? '', bytes: await response.bytes() };
    }
    try {
      const request = { signal: this.#signal, maxBytes: this.#downloadable };
      const { status, headers, body } = await createOutbound(this.#policy).fetch(url, request);
      if (status !== 200) refuse(name, `its URL answered with HTTP ${status}`);
      this.#downloadable -= body.length;
      return { name, mediaType: headers.get('content-type') ?? '', bytes: body };
    } catch (error) {
      if (error instanceof OutboundRefused) refuse(name, error.message.replace(/\.$/, ''));
      throw error;
    }
  }
}

function nameIn(url: string): string {
  const { protocol, pathname = '' } = URL.parse(url) ?? {};
  return (protocol !== 'data:' && unescape(pathname.split('/').at(-1) ?? '')) || UNNAMED;
}
