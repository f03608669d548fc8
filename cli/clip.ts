/** The start of a long text, with a mark where it was cut. It never ends in half an emoji. */
export function clip(text: string, characters: number): string {
  return text.length > characters ? `${text.slice(0, characters).replace(/\p{Surrogate}$/u, '')}…` : text;
}
