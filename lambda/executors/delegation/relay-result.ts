import { isFile, isOwnAnswer, isProse, isReasoning, isToolStep, proseOf } from '../../core/answer-parts.ts';
import type { Part } from '../../core/content.ts';
import type { AgentResult } from '../../core/contracts/invokable.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { TurnEnded } from '../../core/errors.ts';
import { idOf } from '../../core/keys.ts';
import { AttachmentReader } from '../../models/attachments/attached-file.ts';
import { internalsOf } from '../../turn/turn-internals.ts';

/** The answer's parts and those of every other artifact. Our servers keep earlier turns' answers there too. */
function partsOf({ parts, artifacts }: AgentResult): Part[] {
  const others = artifacts.filter((artifact) => !isOwnAnswer(artifact));
  return [...new Set([...parts, ...others.flatMap((artifact) => artifact.parts)])];
}

/** All of a result's text, whether in its answer or in an artifact beside it. */
export function allProseOf(result: AgentResult): string {
  return proseOf(partsOf(result));
}

/** A result's data and files. Its tools' results count only where it gave no answer in words. */
export function attachmentsOf(result: AgentResult): Part[] {
  const attached = partsOf(result).filter((part) => !isProse(part) && (isFile(part) || !isReasoning(part)));
  return result.text ? attached.filter((part) => !isToolStep(part)) : attached;
}

/** Publishes another agent's files as this task's own. Relaying a file again replaces it. */
export async function relayFiles(result: AgentResult, turn: Turn, callId: string): Promise<void> {
  const reader = new AttachmentReader(internalsOf(turn).outbound, turn.signal);
  for (const [index, file] of partsOf(result).filter(isFile).entries()) {
    const source = result.artifacts.find(({ parts }) => parts.includes(file));
    const artifactId = idOf(callId, source?.artifactId ?? '', source?.parts.indexOf(file) ?? index);
    await turn.publish({
      artifactId,
      name: source?.name ?? file.filename,
      description: source?.description,
      parts: [await lasting(file, reader)],
    });
  }
}

const SIGNED_LINK = /[?&](x-amz-|x-goog-)?sig(nature)?=/i;

/** A signed link expires long before our task does, so the file is copied where that is allowed. */
async function lasting(part: Part, reader: AttachmentReader): Promise<Part> {
  const { url = '', ...fields } = part;
  if (!SIGNED_LINK.test(url)) return part;
  try {
    const file = await reader.read(part);
    return { mediaType: file?.mediaType, ...fields, raw: file?.bytes };
  } catch (error) {
    if (error instanceof TurnEnded) return part;
    throw error;
  }
}

/** A result as a model reads it: its text, its data as JSON, and the names of its files. */
export function forModel(text: string, attachments: Part[]): string {
  const described = attachments.map((part) =>
    isFile(part)
      ? `[File given to the caller: ${part.filename ?? part.mediaType ?? 'unnamed'}]`
      : (part.text ?? JSON.stringify(part.data)),
  );
  return [text, ...described].filter(Boolean).join('\n');
}

const ENDINGS: Record<string, string> = { rejected: 'rejected the request', canceled: 'was canceled' };

export function failureOf(name: string, { state, text }: AgentResult): string {
  return `${name} ${ENDINGS[state] ?? 'failed'}${text ? `: ${text}` : '.'}`;
}
