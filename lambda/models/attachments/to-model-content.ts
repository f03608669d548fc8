import { type Part, textOf } from '../../core/content.ts';
import type { MediaBlock, TextBlock } from '../../core/contracts/model.ts';
import type { Workspace } from '../../core/contracts/workspace.ts';
import { TurnEnded } from '../../core/errors.ts';
import { startOf } from '../../core/text.ts';
import type { OutboundPolicy } from '../../outbound/outbound.ts';
import type { LeftOutFile } from '../../turn/notes.ts';
import { type AttachedFile, AttachmentReader, refuse } from './attached-file.ts';
import { AttachmentFolder } from './attachment-folder.ts';
import type { Identified } from './identify.ts';
import { MediaAllowance } from './media-limits.ts';

interface AttachmentOptions {
  /** Takes the files that the model cannot. */
  workspace?: Workspace;
  /** Saves every file there, for the agent's tools. */
  saveAll?: boolean;
  /** Whether a tool can read a saved file, so that the model needs only the start of a long one. */
  readable?: boolean;
  /** Hears of each saved file that the model is not shown. */
  onHidden?(file: LeftOutFile): void;
  /** Puts the reason in the place of a file that has nowhere to go, and does not reject the task. */
  lenient?: boolean;
  outbound: OutboundPolicy;
  signal: AbortSignal;
}

type Block = TextBlock | (MediaBlock & { preview?: string });

/** For the text files of one message together: some 300,000 tokens. */
const MAX_TEXT_BYTES = 1_000_000;
/** The same where a tool can read them. What is shown is paid for again in every later call. */
const MAX_READABLE_TEXT_BYTES = 100_000;
const PREVIEW_LENGTH = 2000;

/** Turns a message's parts into what a model takes. Rejects the task for a file that has nowhere to go. */
export async function toModelContent(parts: Part[], options: AttachmentOptions): Promise<Block[]> {
  const reader = new AttachmentReader(options.outbound, options.signal);
  const folder = options.workspace && new AttachmentFolder(options.workspace);
  const room = new Room();
  const blocks: Block[] = [];
  for (const part of parts) {
    options.signal.throwIfAborted();
    try {
      const file = await reader.read(folder && options.readable ? asFileIfLarge(part) : part);
      if (file) blocks.push(...(await place(file, room, folder, options)));
      else if (part.data !== undefined) blocks.push(note(JSON.stringify(part.data)));
      else if (part.text?.trim()) blocks.push(note(part.text));
    } catch (error) {
      if (!(options.lenient && error instanceof TurnEnded)) throw error;
      blocks.push(note(textOf(error.parts)));
    }
  }
  return blocks;
}

/** A table also comes as a data part. */
function asFileIfLarge(part: Part): Part {
  const raw = Buffer.from(JSON.stringify(part.data) ?? '');
  if (raw.length <= MAX_READABLE_TEXT_BYTES) return part;
  return { raw, filename: part.filename?.trim() || 'data.json', mediaType: 'application/json' };
}

export function hasFiles(parts: Part[]): boolean {
  return parts.map(asFileIfLarge).some((part) => part.raw ?? part.url ?? part.filename);
}

/** Ends with a line where it can, since half a row reads as a whole one with other values. */
function previewOf(text: string): string {
  const start = startOf(text, PREVIEW_LENGTH);
  const end = text.length > start.length ? Math.max(start.lastIndexOf('\n'), start.lastIndexOf('\r')) : -1;
  return end > PREVIEW_LENGTH / 2 ? start.slice(0, end) : start;
}

async function place(
  file: AttachedFile,
  room: Room,
  folder: AttachmentFolder | undefined,
  options: AttachmentOptions,
): Promise<Block[]> {
  const identified = (await import('./identify.ts')).identify(file);
  const { media, text } = 'media' in identified ? identified : {};
  const preview = text && previewOf(text);
  let saved = options.saveAll ? await folder?.save(file, media?.format) : undefined;
  const shown = room.take(identified, Boolean(options.readable && saved && 'path' in saved));
  if (typeof shown === 'string') saved ??= await folder?.save(file, media?.format);
  const label = `Attached file ${JSON.stringify(file.name)}`;

  if (typeof shown !== 'string') {
    const where = saved && ('path' in saved ? `, saved at ${saved.path}` : `, not saved: ${saved.problem}`);
    return [note(`[${label}${where ?? ''}]`), shown === media && preview ? { ...shown, preview } : shown];
  }
  if (!saved) refuse(file.name, shown);
  if ('problem' in saved) refuse(file.name, `${shown}, and it could not be saved: ${saved.problem}`);
  options.onHidden?.({ name: file.name, why: shown });
  const start = preview ? ` It begins:\n${preview}` : '';
  return [
    note(`[${label} (${file.bytes.length} bytes), saved at ${saved.path}, is not shown: ${shown}.]${start}`),
  ];
}

/** What is left of the room that one message has in a request. */
class Room {
  readonly #media = new MediaAllowance();
  #textBytes = 0;

  /** The block that shows the file, or why there is none. */
  take(file: Identified, readable: boolean): Block | string {
    if ('problem' in file) return file.problem;
    const { media, text } = file;
    if (text === undefined) return this.#media.take(media) ?? media;
    const textBytes = this.#textBytes + media.bytes.length;
    if (readable && textBytes > MAX_READABLE_TEXT_BYTES) return 'it is long, so read it with a tool';
    if (textBytes > MAX_TEXT_BYTES)
      return `the model takes ${MAX_TEXT_BYTES / 1e6} MB of text files at a time`;
    this.#textBytes = textBytes;
    // Text needs no document block, so it can go past the cap on those.
    return this.#media.take(media) ? note(text) : media;
  }
}

function note(text: string): TextBlock {
  return { type: 'text', text };
}
