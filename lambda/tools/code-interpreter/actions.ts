import { posix } from 'node:path';
import type { CodeInterpreterResult, ContentBlock } from '@aws-sdk/client-bedrock-agentcore';
import mime from 'mime';
import type { Part } from '../../core/content.ts';
import type { Turn } from '../../core/contracts/turn.ts';
import { needed } from '../common/arguments.ts';
import { shortened } from '../common/result-text.ts';
import type { InterpreterInput } from './input.ts';
import type { CodeInterpreterOptions } from './options.ts';
import { InterpreterSession } from './session.ts';

const MAX_FILE_BYTES = 25 * 1024 * 1024;

export async function perform(
  input: InterpreterInput,
  options: CodeInterpreterOptions,
  turn: Turn,
  notes: Set<string>,
): Promise<string> {
  const session = new InterpreterSession(options, turn, notes);
  const run = async (...call: Parameters<InterpreterSession['invoke']>): Promise<string> =>
    report(await session.invoke(...call), turn);

  switch (input.action) {
    case 'run_code':
      return run('executeCode', { code: needed(input, 'code'), language: input.language ?? 'python' });
    case 'run_command':
      return run('executeCommand', { command: needed(input, 'command') });
    case 'list_files':
      return run('listFiles', { directoryPath: input.path ?? '' });
    case 'write_file':
      return run('writeFiles', { content: [{ path: needed(input, 'path'), text: needed(input, 'text') }] });
    case 'remove_file':
      return run('removeFiles', { paths: [needed(input, 'path')] });
    case 'upload_file': {
      const source = needed(input, 'source');
      const blob = withinLimit(await uploadable(source, turn), source);
      const path = input.path ?? posix.basename(source);
      await run('writeFiles', { content: [{ path, blob }] });
      return `The file is at ${path} in the session.`;
    }
    case 'read_file':
      return run('readFiles', { paths: [needed(input, 'path')] });
    case 'publish_file': {
      const path = needed(input, 'path');
      const file = fileIn(await session.invoke('readFiles', { paths: [path] }), path);
      await turn.publish({ name: file.filename, parts: [file] });
      return `Sent ${file.filename} to the caller.`;
    }
    case 'reset':
      await session.stop();
      return 'The session has ended. The next call starts an empty one.';
  }
}

// Only shell/ is the model's to read: the rest of the workspace holds things like the browser's cookies.
async function uploadable(source: string, turn: Turn): Promise<Uint8Array> {
  const path = posix.join('shell', posix.join('/', source).replace(/^\/(shell|work)\//, ''));
  const bytes = turn.parts.find((part) => part.filename === source)?.raw ?? (await turn.workspace.read(path));
  if (!bytes)
    throw new Error(
      `${source} is neither attached to this message nor among the shell's files. Give the path that it was saved at, such as attachments/data.csv.`,
    );
  return bytes;
}

function withinLimit(bytes: Uint8Array, name: string): Uint8Array {
  if (bytes.length > MAX_FILE_BYTES)
    throw new Error(`${name} has ${bytes.length} bytes, and the limit is ${MAX_FILE_BYTES}.`);
  return bytes;
}

function fileIn(results: CodeInterpreterResult[], path: string): Part {
  const blocks = results.flatMap((result) => result.content ?? []);
  const resource = blocks.find((block) => block.resource)?.resource;
  if (!resource) throw new Error(`Could not read ${path}. ${blocks.map((block) => block.text).join('\n')}`);
  return {
    raw: withinLimit(resource.blob ?? new TextEncoder().encode(resource.text), path),
    filename: posix.basename(path),
    mediaType: mime.getType(path) ?? resource.mimeType ?? 'application/octet-stream',
  };
}

function report(results: CodeInterpreterResult[], turn: Turn): string {
  const text = results.map((result) => textOfResult(result, turn)).join('');
  const exitCode = results.at(-1)?.structuredContent?.exitCode;
  const output = shortened(text.trim() ? text : '(no output)') + (exitCode ? `\nExit code ${exitCode}.` : '');
  if (results.some((result) => result.isError)) throw new Error(output);
  return output;
}

// The text blocks of a run repeat one of its two streams, so the streams are preferred.
function textOfResult({ content = [], structuredContent }: CodeInterpreterResult, turn: Turn): string {
  const streams = [structuredContent?.stdout, structuredContent?.stderr].filter(Boolean);
  const blocks = streams.length > 0 ? content.filter((block) => block.type !== 'text') : content;
  return [...streams, ...blocks.map((block) => textOfBlock(block, turn))].join('\n');
}

function textOfBlock(
  { text, data, mimeType, name, description, resource }: ContentBlock,
  turn: Turn,
): string {
  const raw = data ?? resource?.blob;
  if (!raw) return text ?? resource?.text ?? `${name} (${description ?? mimeType ?? 'file'})`;
  const filename = posix.basename(resource?.uri ?? name ?? 'output');
  turn.show({ raw, filename, mediaType: mime.getType(filename) ?? mimeType ?? resource?.mimeType });
  return `${filename}, ${raw.length} bytes`;
}
