import { startOf } from '../lambda/core/text.ts';

/** The start of a long text, with a mark where it was cut. */
export function clip(text: string, characters: number): string {
  return text.length > characters ? `${startOf(text, characters)}…` : text;
}
