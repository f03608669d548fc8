import type { Part } from '../../core/content.ts';
import type { TextBlock } from '../../core/contracts/model.ts';
import { hasFiles, toModelContent } from '../../models/attachments/to-model-content.ts';
import { tellOfLeftOut } from '../../turn/notes.ts';
import type { SavedMedia } from '../../turn/session/session-data.ts';
import type { TurnRun } from '../../turn/turn-run.ts';

/** Turns parts into history blocks, with images and documents stored beside the session. */
export async function saveContent(
  run: TurnRun,
  parts: Part[],
  from: 'caller' | 'tool',
): Promise<(TextBlock | SavedMedia)[]> {
  if (parts.length === 0) return [];
  const readable = run.instance.tools.some((tool) => tool.readsAttachments);
  const blocks = await toModelContent(parts, {
    workspace: from === 'caller' && hasFiles(parts) ? run.workspace() : undefined,
    saveAll: Boolean(run.instance.behavior.tools?.length),
    readable,
    onHidden: readable ? undefined : (file) => tellOfLeftOut(run.checkpoint, [file]),
    // The tool has done its work, so what it cannot show is no reason to end the task.
    lenient: from === 'tool',
    outbound: run.outbound,
    signal: run.signal,
  });
  return Promise.all(
    blocks.map(async (block) => (block.type === 'text' ? block : run.session.saveMedia(block))),
  );
}
