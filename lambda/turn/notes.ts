import { shorten } from '../core/text.ts';
import { log } from '../telemetry/log.ts';
import type { TurnCheckpoint } from './session/session-data.ts';

const MAX_NOTES = 20;
const MAX_NOTE_CHARACTERS = 1000;

/** Adds to the status message that ends the turn. For what the answer lacks, which a model may not mention. */
export function tellCaller(checkpoint: TurnCheckpoint, note: string): void {
  const notes = (checkpoint.notes ??= []);
  const text = notes.length < MAX_NOTES ? shorten(note, MAX_NOTE_CHARACTERS) : 'More was left out.';
  if (!notes.includes(text)) notes.push(text);
}

export interface LeftOutFile {
  name: string;
  why: string;
}

export function tellOfLeftOut(checkpoint: TurnCheckpoint, files: LeftOutFile[]): void {
  for (const { name, why } of files) {
    tellCaller(checkpoint, `The model was not shown all of the file ${JSON.stringify(name)}: ${why}.`);
    // A file's name is the caller's, and stays out of the log.
    log.warn('An attachment was left out, and the caller was told', { reason: why });
  }
}
