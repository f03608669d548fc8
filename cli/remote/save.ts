import { mkdir, writeFile } from 'node:fs/promises';
import { join, parse } from 'node:path';
import type { Artifact, Part } from '../../lambda/core/content.ts';
import { isLoopback } from '../../lambda/hosts/node/origin-guard.ts';
import { createOutbound } from '../../lambda/outbound/outbound.ts';
import { CliError, messageOf } from '../exit.ts';
import { withExtension } from '../file-name.ts';

const MAX_DOWNLOAD_BYTES = 512 * 1024 * 1024;
/** Keeps a name within 255 bytes whatever its script. */
const MAX_STEM_LENGTH = 60;

export function isFile({ raw, url, filename }: Part): boolean {
  return raw !== undefined || url !== undefined || Boolean(filename);
}

/** Writes the artifacts' files into a folder, and resolves to their paths. It replaces nothing. */
export async function saveFiles(artifacts: Artifact[], folder: string, endpoint: string): Promise<string[]> {
  // The agent chose these URLs, so only one on this machine may point at this machine.
  const outbound = createOutbound({ allowLoopback: isLoopback(new URL(endpoint).hostname) });
  async function contentOf({ raw, url, text, data }: Part): Promise<Uint8Array | string> {
    if (url === undefined) return raw ?? text ?? JSON.stringify(data);
    const { status, body } = await outbound.fetch(url, { maxBytes: MAX_DOWNLOAD_BYTES });
    if (status !== 200) throw new Error(`its link answered HTTP ${status}.`);
    return body;
  }

  const paths = [];
  for (const artifact of artifacts) {
    for (const part of artifact.parts.filter(isFile)) {
      const name = safeName(
        withExtension(part.filename || artifact.name || artifact.artifactId, part.mediaType),
      );
      try {
        await mkdir(folder, { recursive: true });
        paths.push(await writeNew(folder, name, await contentOf(part)));
      } catch (cause) {
        throw new CliError(`Could not save ${name}: ${messageOf(cause)}`, { cause });
      }
    }
  }
  return paths;
}

/** One visible name in the folder: never a path, a dotfile or an option. */
function safeName(given: string): string {
  const last = given.split(/[/\\]/).at(-1) ?? '';
  const { name, ext } = parse(last.replace(/[\p{C}<>:"|?*]/gu, '_').replace(/^[\s.-]+/, ''));
  return (Array.from(name).slice(0, MAX_STEM_LENGTH).join('') || 'file') + ext.slice(0, 12);
}

async function writeNew(folder: string, filename: string, content: Uint8Array | string): Promise<string> {
  const { name, ext } = parse(filename);
  for (let copy = 1; ; copy++) {
    const path = join(folder, copy === 1 ? filename : `${name}-${copy}${ext}`);
    try {
      await writeFile(path, content, { flag: 'wx' });
      return path;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
  }
}
