const MAX_NAME_LENGTH = 64;
const MAX_DOCUMENT_NAME_LENGTH = 200;

/** A tool name or call id that Bedrock takes. A model can invent one that it then refuses in history. */
export function legalIdentifier(text: string): string {
  return text.replace(/[^\w-]/g, '_').slice(0, MAX_NAME_LENGTH) || 'unnamed';
}

/** Gives out legal names that are unique in one request. Earlier ones never change, which keeps the cache warm. */
export class RequestNames {
  readonly #documents = new Set<string>();
  readonly #calls = new Set<string>();
  readonly #unanswered = new Map<string, string[]>();

  document(filename: string): string {
    const legal = filename
      .normalize('NFKD')
      .replace(/\p{Mark}/gu, '')
      .replace(/[^A-Za-z0-9()[\]-]+/g, ' ')
      .trim();
    return claim(this.#documents, legal || 'document', MAX_DOCUMENT_NAME_LENGTH);
  }

  call(id: string): string {
    const unique = claim(this.#calls, legalIdentifier(id), MAX_NAME_LENGTH);
    this.#unanswered.set(id, [...(this.#unanswered.get(id) ?? []), unique]);
    return unique;
  }

  /** The id that was given to the call that this result answers. */
  result(id: string): string {
    return this.#unanswered.get(id)?.shift() ?? legalIdentifier(id);
  }
}

export function claim(taken: Set<string>, wanted: string, maxLength = MAX_NAME_LENGTH): string {
  for (let count = 1; ; count++) {
    const suffix = count === 1 ? '' : `-${count}`;
    const name = wanted.slice(0, maxLength - suffix.length).trimEnd() + suffix;
    if (taken.has(name)) continue;
    taken.add(name);
    return name;
  }
}
