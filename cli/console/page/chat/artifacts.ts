import type { WireArtifact, WirePart, WireTask } from '../../../../lambda/core/wire.ts';
import { withExtension } from '../../../file-name.ts';
import { isProse } from '../conversation.ts';
import { type Block, h, show } from '../dom.ts';
import { downloadButton, partBlocks } from '../content/parts.ts';
import type { ChatOptions } from './options.ts';

/** `place` stays the same while the answer streams, though its artifact's id may not. */
export function answerBlock({ parts }: WireArtifact, place: string, { agentUrl }: ChatOptions): Block {
  return [
    `answer ${place}`,
    () => h('article', { className: 'message agent', ariaLabel: 'Agent' }),
    (node) => show(node, partBlocks(parts, { agentUrl, isMarkdown: true, isStreamed: true })),
  ];
}

function filenameOf(name: string, inline: WirePart[]): string {
  const prose = inline.find(isProse);
  if (prose) return withExtension(withExtension(name, prose.mediaType), 'text/plain');
  const asJson = withExtension(name, 'application/json');
  return inline.length > 1 && asJson !== name ? `${name}.jsonl` : asJson;
}

export function artifactBlock(artifact: WireArtifact, task: WireTask, { agentUrl }: ChatOptions): Block {
  const { artifactId, name = artifactId, description, parts } = artifact;
  const inline = parts.filter((part) => isProse(part) || (part.data !== undefined && !part.filename));
  const texts = inline.map((part) => part.text ?? `${JSON.stringify(part.data)}\n`);
  const heading = (): HTMLElement =>
    h(
      'div',
      'row',
      h('h3', {}, name),
      h('span', 'quiet', description),
      inline.length > 0 && downloadButton(filenameOf(name, inline), () => new Blob(texts)),
    );
  return [
    JSON.stringify([task.id, artifactId, name]),
    () => h('article', { className: 'message artifact', ariaLabel: `Artifact ${name}` }),
    (node) =>
      show(node, [
        [JSON.stringify([description, texts]), heading],
        ...partBlocks(parts, { agentUrl, name, isStreamed: true }),
      ]),
  ];
}
