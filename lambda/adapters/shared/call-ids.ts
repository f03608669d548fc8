import { createHash } from 'node:crypto';

/** Nine letters and digits are all that Mistral takes, and every other provider takes them too. */
const PORTABLE_LENGTH = 9;

/** The ids of one prompt's tool calls. Earlier ones never change, which keeps the provider's cache warm. */
export class CallIds {
  readonly #taken = new Set<string>();

  /** The id itself if it may be kept, and otherwise one that any provider takes. Some servers repeat their ids. */
  claim(id: string, mayKeep: boolean): string {
    let claimed = mayKeep ? id : portable(id);
    for (let count = this.#taken.size; this.#taken.has(claimed); count++)
      claimed = portable(`${count} ${id}`);
    this.#taken.add(claimed);
    return claimed;
  }
}

export function portable(id: string): string {
  return createHash('sha256').update(id).digest('hex').slice(0, PORTABLE_LENGTH);
}
