import { isDeepStrictEqual } from 'node:util';
import type { Turn } from '../../core/contracts/turn.ts';
import { isObject } from '../../core/json-shape.ts';
import { identify } from '../../models/attachments/identify.ts';
import { MediaAllowance } from '../../models/attachments/media-limits.ts';
import { shortened } from '../common/result-text.ts';
import { type JsonObject, textOf } from './json.ts';

/** Below this, a text is cheaper to repeat than to refer to. */
const LONG_TEXT = 200;

type ShowFile = (base64: string, mediaType: unknown) => string;

/** What the model reads of a tool's result, whatever its shape. Images and documents are shown beside it. */
export function resultText(result: JsonObject, turn: Turn): string {
  const { content, structuredContent, isError, resultType: _type, _meta, ...others } = result;
  const blocks: unknown[] = [content ?? []].flat();
  const showFile = fileShower(turn, isError === true);
  const lines = blocks.map((block) => blockText(block, showFile));
  // Some servers write null for a field that they leave out, and some put their data in fields of their own.
  const data =
    structuredContent ?? (blocks.length === 0 && Object.keys(others).length > 0 ? others : undefined);
  if (data !== undefined && !repeats(data, blocks, lines)) lines.push(withoutCopies(data, blocks));
  return shortened(lines.join('\n').trim()).toWellFormed();
}

function blockText(block: unknown, showFile: ShowFile): string {
  if (typeof block === 'string') return block;
  if (!isObject(block)) return JSON.stringify(block);
  const { type, resource, name, uri, description } = block;
  if (type === 'resource_link' && textOf(uri)) {
    return [textOf(name), uri, textOf(description)].filter(Boolean).join(': ');
  }
  const source = isObject(resource) ? resource : block;
  const heading = textOf(source.uri) ? `[${textOf(source.uri)}]\n` : '';
  if (typeof source.text === 'string') return heading + source.text;
  const base64 =
    source.blob ?? (type === 'image' || type === 'audio' || source.mimeType ? source.data : undefined);
  return typeof base64 === 'string' ? heading + showFile(base64, source.mimeType) : JSON.stringify(block);
}

/** Each file is judged alone, so that one which the model cannot take does not cost it the others. */
function fileShower(turn: Turn, isError: boolean): ShowFile {
  const allowance = new MediaAllowance();
  return (base64, mimeType) => {
    const mediaType = textOf(mimeType) ?? 'application/octet-stream';
    const bytes = Buffer.from(base64.replace(/^data:[^,]*,/, ''), 'base64');
    const notShown = (reason: string): string =>
      `[${mediaType} of ${bytes.length} bytes, not shown: ${reason}]`;
    if (mediaType.startsWith('audio/')) return notShown('the model takes no audio');
    const file = identify({ name: 'result', bytes, mediaType });
    if ('problem' in file) return notShown(file.problem);
    if (file.text !== undefined) return file.text;
    const problem = isError ? 'an error holds only text' : allowance.take(file.media);
    if (problem) return notShown(problem);
    turn.show({ raw: bytes, mediaType });
    return `[${mediaType}]`;
  };
}

/** Whether the blocks already say it. A server that must give an object wraps any other value in one field. */
function repeats(data: unknown, blocks: unknown[], lines: string[]): boolean {
  const parsed = lines.map(parsedOrSame);
  const said = [...lines, ...parsed, lines, parsed, ...blocks, blocks];
  const values = isObject(data) ? Object.values(data) : [];
  const forms = values.length === 1 ? [data, values[0]] : [data];
  return blocks.length > 0 && forms.some((form) => said.some((each) => isDeepStrictEqual(each, form)));
}

function parsedOrSame(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function withoutCopies(data: unknown, blocks: unknown[]): string {
  const given = new Set(
    blocks
      .filter(isObject)
      .map((block) => (isObject(block.resource) ? block.resource : block))
      .flatMap(({ text, data: base64, blob }) => [text, base64, blob]),
  );
  return JSON.stringify(data, (_key, value: unknown) =>
    typeof value === 'string' && value.length > LONG_TEXT && given.has(value) ? '[as above]' : value,
  );
}
