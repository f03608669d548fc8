import { readRecord as parseRecord } from '../../core/record-format.ts';
import type { Workspace } from '../../core/contracts/turn.ts';

/** Reads a JSON file, and checks its `format`. Resolves to undefined when there is none. */
export async function readRecord<Shape>(workspace: Workspace, path: string): Promise<Shape | undefined> {
  const file = await workspace.read(path);
  return file && parseRecord<Shape>(path, file);
}
