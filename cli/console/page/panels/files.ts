import mime from 'mime';
import type { WorkspaceEntry } from '../../../../lambda/core/contracts/workspace.ts';
import { clip } from '../../../clip.ts';
import { explain } from '../client.ts';
import { type Block, byId, h, setText, show } from '../dom.ts';
import { formatSize } from '../format.ts';
import { dataUrlOf, downloadButton, IMAGE, PREVIEW_CHARACTERS, renderImage } from '../content/parts.ts';

const MAX_PREVIEW_BYTES = 5 * 1024 ** 2;

type Read = (path: string) => Promise<Blob>;

export function renderFiles(contextId: string | undefined, files: WorkspaceEntry[], read: Read): void {
  byId('workspace').hidden = files.length === 0;
  setText(byId('file-count'), files.length > 0 ? String(files.length) : '');
  show(
    byId('workspace-files'),
    files.map((file): Block => [JSON.stringify([contextId, file]), () => row(file, read)]),
  );
}

function row({ path, size }: WorkspaceEntry, read: Read): HTMLElement {
  const preview = h('div', 'file');
  const download = downloadButton(path.slice(path.lastIndexOf('/') + 1), () => read(path));
  // It is read each time, since a file can change and keep its size.
  const ontoggle = async (event: ToggleEvent): Promise<void> => {
    if (event.newState !== 'open') return;
    const content =
      size > MAX_PREVIEW_BYTES ? 'It is too large to preview.' : await read(path).catch(explain);
    preview.replaceChildren(
      typeof content === 'string' ? h('p', 'quiet', content) : await previewOf(content, path),
    );
  };
  const summary = h('summary', {}, h('bdi', {}, path), ' ', h('span', 'quiet', formatSize(size)));
  return h('div', 'workspace-file', h('details', { ontoggle }, summary, preview), download);
}

async function previewOf(content: Blob, path: string): Promise<HTMLElement> {
  const type = mime.getType(path) ?? '';
  if (IMAGE.test(type)) return renderImage((await dataUrlOf(new Blob([content], { type }))) ?? '', path);
  const text = clip(await content.text(), PREVIEW_CHARACTERS);
  return text.includes('\0') ? h('p', 'quiet', 'It is no text or image.') : h('pre', { tabIndex: 0 }, text);
}
