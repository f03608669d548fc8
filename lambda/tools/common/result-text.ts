import { isControlFlow } from '../../core/errors.ts';

const MAX_CHARACTERS = 50_000;

/** Keeps both ends of a long output, since errors and totals come last. */
export function shortened(text: string): string {
  if (text.length <= MAX_CHARACTERS) return text;
  const half = MAX_CHARACTERS / 2;
  const gap = `\n[${text.length - MAX_CHARACTERS} characters left out]\n`;
  return (text.slice(0, half) + gap + text.slice(-half)).toWellFormed();
}

/** Puts the notes that `work` adds, such as "the session expired", ahead of its result or its error. */
export async function withNotes(work: (notes: Set<string>) => Promise<string>): Promise<string> {
  const notes = new Set<string>();
  try {
    const result = await work(notes);
    return [...notes, result].join('\n');
  } catch (cause) {
    if (notes.size === 0 || isControlFlow(cause) || !(cause instanceof Error)) throw cause;
    throw new Error([...notes, cause.message].join('\n'), { cause });
  }
}
