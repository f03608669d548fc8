import type { WirePart } from '../../../lambda/core/wire.ts';
import { isProse } from './conversation.ts';
import { button, h } from './dom.ts';

const IMAGE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)(?=$|;)/i;
const PREVIEW_CHARACTERS = 20_000;

/** `agentUrl` is the address on the card. Chunks of text are joined when `streamed`. */
export function renderParts(parts: WirePart[], agentUrl: string, streamed = false): HTMLElement[] {
  const nodes: HTMLElement[] = [];
  let prose: HTMLElement | undefined;
  for (const part of parts) {
    if (!isProse(part)) {
      prose = undefined;
      nodes.push(
        part.data === undefined || part.filename ? renderFile(part, agentUrl) : renderJson(part.data),
      );
    } else if (prose && streamed) prose.append(part.text ?? '');
    else nodes.push((prose = h('p', { className: 'prose', dir: 'auto' }, part.text)));
  }
  return nodes;
}

export function renderJson(data: unknown): HTMLElement {
  return h('pre', { tabIndex: 0 }, JSON.stringify(data, null, 2));
}

function renderFile(part: WirePart, agentUrl: string): HTMLElement {
  const { filename = 'file', mediaType = '', raw, url } = part;
  const imageType = IMAGE.exec(mediaType)?.[0];
  // In an <img>, even an SVG runs no script and loads nothing.
  const image = (src: string): HTMLElement =>
    h('img', { src, alt: filename, onerror: (event) => ((event as Event).target as HTMLElement).remove() });
  const file = (size: string, action: HTMLElement, preview?: HTMLElement | false): HTMLElement =>
    h(
      'figure',
      'file',
      h('figcaption', {}, h('bdi', 'name', filename), h('span', 'quiet', `${mediaType} ${size}`), action),
      preview,
    );
  const ariaLabel = `Download ${filename}`;

  if (url === undefined) {
    const text = raw === undefined ? (part.text ?? JSON.stringify(part.data, null, 2)) : undefined;
    const content = new Blob([text ?? Uint8Array.from(atob(raw ?? ''), (byte) => byte.charCodeAt(0))]);
    return file(
      formatSize(content.size),
      button('Download', () => download(content, filename), { ariaLabel }),
      text === undefined
        ? imageType !== undefined && image(`data:${imageType};base64,${raw}`)
        : h(
            'pre',
            { tabIndex: 0 },
            text.length > PREVIEW_CHARACTERS ? `${text.slice(0, PREVIEW_CHARACTERS)}…` : text,
          ),
    );
  }

  const link = URL.parse(url);
  const stored = new URL('files/', agentUrl).href;
  if (link?.href.startsWith(stored)) {
    // Through this page's own origin, whatever address the card gives.
    const href = `files/${link.href.slice(stored.length)}`;
    const action = h('a', { className: 'button', href, download: filename, ariaLabel }, 'Download');
    return file('', action, imageType !== undefined && image(href));
  }
  return file(
    '',
    link && /^https?:$/.test(link.protocol)
      ? h('a', { href: link.href, target: '_blank', rel: 'noreferrer' }, `Open at ${link.host}`)
      : h('code', {}, url),
  );
}

export function download(content: Blob, filename: string): void {
  // With its own type, an HTML file could open as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  h('a', { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function formatSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}
