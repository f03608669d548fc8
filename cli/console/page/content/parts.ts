import type { WirePart } from '../../../../lambda/core/wire.ts';
import { clip } from '../../../clip.ts';
import { withExtension } from '../../../file-name.ts';
import { isProse } from '../conversation.ts';
import { blobOf } from '../dev-api.ts';
import { type Block, button, h, show } from '../dom.ts';
import { formatSize } from '../format.ts';
import { showMarkdown } from './markdown.ts';
import { patch } from './patch.ts';
import { act } from '../notice.ts';

export const IMAGE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)(?=$|;)/i;
export const PREVIEW_CHARACTERS = 20_000;
/** Each read signs a stored file's URL afresh. Taking the new one this often keeps it from expiring. */
const URL_KEPT_MS = 600_000;

interface PartsOptions {
  /** The address on the card. */
  agentUrl: string;
  /** Whether text is Markdown unless its media type says so. */
  isMarkdown?: boolean;
  /** Joins chunks of text. */
  isStreamed?: boolean;
  /** For a file that has none. */
  name?: string;
}

function joined(parts: WirePart[]): WirePart[] {
  const runs: WirePart[] = [];
  for (const part of parts) {
    const last = runs.at(-1);
    if (last && isProse(last) && isProse(part)) last.text += part.text!;
    else runs.push({ ...part });
  }
  return runs;
}

export function partBlocks(parts: WirePart[], options: PartsOptions): Block[] {
  return (options.isStreamed ? joined(parts) : parts).map((part, index): Block => {
    const { url, ...steady } = part;
    if (isProse(part) && (options.isMarkdown || part.mediaType?.startsWith('text/markdown')))
      return [
        `${index}`,
        () => h('div', { className: 'markdown', dir: 'auto' }),
        (node) => showMarkdown(node, part.text!),
      ];
    if (isProse(part))
      return [
        `prose ${index}`,
        () => h('p', { className: 'prose', dir: 'auto' }),
        (node) => patch(node, [new Text(part.text)]),
      ];
    const key = JSON.stringify([
      index,
      steady,
      url?.split('?')[0],
      url && Math.floor(Date.now() / URL_KEPT_MS),
    ]);
    return [
      key,
      () => (part.data === undefined || part.filename ? renderFile(part, options) : renderJson(part.data)),
    ];
  });
}

export function renderParts(parts: WirePart[], options: PartsOptions): HTMLElement {
  const node = h('div', 'parts');
  show(node, partBlocks(parts, options));
  return node;
}

function renderJson(data: unknown): HTMLElement {
  return h('pre', { tabIndex: 0 }, JSON.stringify(data, null, 2));
}

/** Resolves to undefined for what cannot be read, such as a folder. */
export async function dataUrlOf(content: Blob): Promise<string | undefined> {
  const reader = new FileReader();
  await new Promise((done) => {
    reader.onloadend = done;
    reader.readAsDataURL(content);
  });
  return typeof reader.result === 'string' ? reader.result : undefined;
}

/** In an <img>, even an SVG runs no script and loads nothing. */
export function renderImage(src: string, alt: string): HTMLElement {
  return h('img', { src, alt, onerror: (event) => ((event as Event).target as HTMLElement).remove() });
}

function renderFile(part: WirePart, { agentUrl, name = 'file' }: PartsOptions): HTMLElement {
  const { mediaType = '', raw, url } = part;
  const impliedType =
    part.text !== undefined ? 'text/plain' : part.data !== undefined ? 'application/json' : '';
  const filename = withExtension(part.filename || name, mediaType || impliedType);
  const imageType = IMAGE.exec(mediaType)?.[0];
  const file = (size: string, action: HTMLElement, preview?: HTMLElement | false): HTMLElement =>
    h(
      'figure',
      'file',
      h('figcaption', {}, h('bdi', 'name', filename), h('span', 'quiet', `${mediaType} ${size}`), action),
      preview,
    );

  if (url === undefined) {
    const text = raw === undefined ? (part.text ?? JSON.stringify(part.data, null, 2)) : undefined;
    const content = new Blob([text ?? Uint8Array.from(atob(raw ?? ''), (byte) => byte.charCodeAt(0))]);
    return file(
      formatSize(content.size),
      downloadButton(filename, () => content),
      text === undefined
        ? imageType !== undefined && renderImage(`data:${imageType};base64,${raw}`, filename)
        : h('pre', { tabIndex: 0 }, clip(text, PREVIEW_CHARACTERS)),
    );
  }

  const link = URL.parse(url);
  const stored = new URL('files/', agentUrl).href;
  if (link?.href.startsWith(stored)) {
    // Through this page's own origin, whatever address the card gives.
    const href = `files/${link.href.slice(stored.length)}`;
    const action = downloadButton(filename, () => blobOf(fetch(href)));
    return file('', action, imageType !== undefined && renderImage(href, filename));
  }
  return file(
    '',
    link && /^https?:$/.test(link.protocol)
      ? h('a', { href: link.href, target: '_blank', rel: 'noreferrer' }, `Open at ${link.host}`)
      : h('code', {}, url),
  );
}

export function downloadButton(filename: string, content: () => Blob | Promise<Blob>): HTMLElement {
  const save = (): void => void act(async () => download(await content(), filename));
  return button('Download', save, { ariaLabel: `Download ${filename}` });
}

export function download(content: Blob, filename: string): void {
  // With its own type, an HTML file could open as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  h('a', { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
