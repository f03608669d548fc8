import type { MediaBlock, ModelMessage } from '../core/contracts/model.ts';
import type { Session } from '../turn/session/session.ts';
import type { SavedMedia, SavedMessage } from '../turn/session/session-data.ts';
import { isMedia, mapBlocks, mediaIn, textBlock } from './history.ts';

const MAX_MEDIA_BYTES = 32 * 1024 * 1024;

/** Reads the newest attachments. Those that have expired or do not fit become a note. */
export async function loadMedia(session: Session, messages: SavedMessage[]): Promise<ModelMessage[]> {
  let room = MAX_MEDIA_BYTES;
  const wanted = mediaIn(messages)
    .reverse()
    .filter(({ size }) => (room -= size) >= 0);
  const loaded = new Map<SavedMedia, Uint8Array | undefined>();
  await Promise.all(wanted.map(async (media) => loaded.set(media, await session.readMedia(media))));
  return mapBlocks<MediaBlock>(messages, (block) => {
    if (!isMedia(block)) return [block];
    const { type, format, name } = block;
    const bytes = loaded.get(block);
    return [
      bytes
        ? { type, format, name, bytes }
        : textBlock(`[The file ${JSON.stringify(name)} is no longer available.]`),
    ];
  });
}
