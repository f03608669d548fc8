import type { MediaBlock, ModelMessage, TextBlock } from '../../core/contracts/model.ts';
import { MediaAllowance } from '../attachments/media-limits.ts';

type Block = ModelMessage['content'][number];

export function isMedia(block: Block): block is MediaBlock {
  return block.type === 'image' || block.type === 'document';
}

export function mediaOf({ content }: ModelMessage): MediaBlock[] {
  return content.flatMap((block) => (block.type === 'tool-result' ? block.content : [block])).filter(isMedia);
}

/** Keeps the newest files that fit in one request, and puts a note in the place of each other one. */
export function fitMedia(messages: ModelMessage[]): ModelMessage[] {
  const allowance = new MediaAllowance();
  const fit = <Other extends Block>(block: Other): Other | TextBlock => {
    const reason = isMedia(block) && allowance.take(block);
    if (!reason || !isMedia(block)) return block;
    return { type: 'text', text: `[The file ${JSON.stringify(block.name)} is not shown: ${reason}.]` };
  };
  const fitBlock = (block: Block): Block =>
    block.type === 'tool-result' ? { ...block, content: mapFromLast(block.content, fit) } : fit(block);
  return mapFromLast(messages, ({ role, content }) => ({ role, content: mapFromLast(content, fitBlock) }));
}

function mapFromLast<Item, Result>(items: Item[], change: (item: Item) => Result): Result[] {
  return items.toReversed().map(change).reverse();
}
