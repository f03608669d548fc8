import type { MediaBlock } from '../../core/contracts/model.ts';

/** What Bedrock takes. The image limit is 5 MiB once in base64. */
const MAX_BYTES = { image: 3_750_000, document: 4_500_000 } as const;
export const MAX_IMAGE_SIDE = 8000;

const MAX_DOCUMENTS = 5;
/** Claude counts images and documents together. */
const MAX_FILES = 20;
/** In base64 this leaves room for the text in a request of 20 MB. */
const MAX_TOTAL_BYTES = 14_000_000;

/** The room for images and documents in one request. */
export class MediaAllowance {
  #documents = 0;
  #files = 0;
  #bytes = 0;

  /** Takes room for the file, or says why there is none. */
  take({ type, bytes }: MediaBlock): string | undefined {
    if (bytes.length === 0) return 'it is empty';
    if (bytes.length > MAX_BYTES[type])
      return `the model takes ${type}s of up to ${MAX_BYTES[type] / 1e6} MB`;
    if (type === 'document' && this.#documents === MAX_DOCUMENTS)
      return `the model takes ${MAX_DOCUMENTS} documents at a time`;
    if (this.#files === MAX_FILES) return `the model takes ${MAX_FILES} files at a time`;
    if (this.#bytes + bytes.length > MAX_TOTAL_BYTES)
      return `the model takes ${MAX_TOTAL_BYTES / 1e6} MB of files at a time`;
    if (type === 'document') this.#documents++;
    this.#files++;
    this.#bytes += bytes.length;
    return undefined;
  }
}
